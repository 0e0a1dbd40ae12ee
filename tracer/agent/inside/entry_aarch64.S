/* The way from a stub into the agent's C and back, which changes no register but a result, and the
 * agent's two system call instructions. */
#include "tracer/agent/inside/protocol.h"

#define FLAGS 256
#define HOOK 272

    .macro scratch_registers do
    \do x0, x1, [sp]; \do x2, x3, [sp, 16]; \do x4, x5, [sp, 32]; \do x6, x7, [sp, 48]
    \do x8, x9, [sp, 64]; \do x10, x11, [sp, 80]; \do x12, x13, [sp, 96]; \do x14, x15, [sp, 112]
    \do x18, x19, [sp, 144]
    .endm

    .text
    .globl agent_exports, agent_entry, agent_landing, agent_entry_end, call_gate, ask_gate

/* A stub pushes x16 and x17, and jumps here with its Hook in x16. The Hook's `resume` and `done`
 * each begin by popping those. */
agent_entry:
    .cfi_startproc
    .cfi_def_cfa_offset 16
    sub sp, sp, ENTRY_FRAME_BYTES
    .cfi_adjust_cfa_offset ENTRY_FRAME_BYTES
    scratch_registers stp
    stp x20, x21, [sp, 160]; stp x22, x23, [sp, 176]; stp x24, x25, [sp, 192]
    stp x26, x27, [sp, 208]; stp x28, x29, [sp, 224]
    add x17, sp, ENTRY_FRAME_BYTES + 16
    stp x30, x17, [sp, 240]
    .cfi_rel_offset x30, 240
    mrs x17, nzcv
    str x17, [sp, FLAGS]
    str x16, [sp, HOOK]
    mov x0, sp
    bl agent_enter
    cmp w0, 2
    b.ne 1f
    scratch_registers ldp
    ldr x16, [sp, HOOK]
    ldr x16, [x16, 8]
    add x16, x16, 4
    blr x16
agent_landing:
    scratch_registers stp
    mov x0, sp
    bl agent_leave
    mov w0, 1
1:  ldr x16, [sp, HOOK]
    add x16, x16, w0, uxtw 3
    ldr x16, [x16, 8]
    ldr x17, [sp, FLAGS]
    msr nzcv, x17
    scratch_registers ldp
    ldr x30, [sp, 240]
    .cfi_restore x30
    add sp, sp, ENTRY_FRAME_BYTES
    .cfi_adjust_cfa_offset -ENTRY_FRAME_BYTES
    br x16
    .cfi_endproc
agent_entry_end:

    .macro gate name
\name:
    .cfi_startproc
    mov x8, x6
\name\()_instruction:
    svc 0
    ret
    mov x0, -4095
    ret
    .cfi_endproc
    .endm
    gate call_gate
    gate ask_gate

leaf:
    .cfi_startproc
    ret
    .cfi_endproc

closed_gate:
    b . + 8

agent_exports:
    .long agent_entry - agent_exports, leaf - agent_exports, config - . + 8
    .long call_gate_instruction - agent_exports, ask_gate_instruction - agent_exports
    .long closed_gate - agent_exports

    .section .note.GNU-stack, "", %progbits
