/* One segment that starts with the ELF header, so the file is its own image in memory. */
ENTRY(agent_exports)
PHDRS { all PT_LOAD FILEHDR PHDRS FLAGS(5); }
SECTIONS
{
    . = SIZEOF_HEADERS;
    .text : { *(.text .text.*) *(.rodata .rodata.*) } :all
    .eh_frame : { agent_eh_frame = .; *(.eh_frame) LONG(0) }
    /* The supervisor writes this often, so it shares no page with code. */
    config = ALIGN(4096);
    .data : { *(.data .data.* .bss .bss.*) }
    ASSERT(SIZEOF(.data) == 0, "the agent's variables belong in State")
    /DISCARD/ : { *(.note.* .comment .interp) }
}
