/* The agent's ELF image, for tracer/agent/place.c. */
    .section .rodata
    .globl agent_image_start, agent_image_end
    .hidden agent_image_start, agent_image_end
    .balign 8
agent_image_start:
    .incbin IMAGE
agent_image_end:

    .section .note.GNU-stack, "", %progbits
