/* The bytes of the preloaded library, for tracer/agent/heap_preload.c. */
    .section .rodata
    .globl heap_library_start, heap_library_end
    .hidden heap_library_start, heap_library_end
heap_library_start:
    .incbin LIBRARY
heap_library_end:
    .section .note.GNU-stack, "", %progbits
