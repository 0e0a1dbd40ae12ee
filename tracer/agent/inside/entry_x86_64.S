/* The way from a stub into the agent's C and back, which changes no register but the flags and a
 * result, and the agent's two system call instructions. */
#include "tracer/agent/inside/protocol.h"

    .macro scratch_registers do
    \do %rax, 0; \do %rdx, 1; \do %rcx, 2; \do %rsi, 4; \do %rdi, 5
    \do %r8, 8; \do %r9, 9; \do %r10, 10; \do %r11, 11
    .endm
    .macro save register, number
    mov \register, 8 * \number(%rsp)
    .endm
    .macro restore register, number
    mov 8 * \number(%rsp), \register
    .endm

    .text
    .globl agent_exports, agent_entry, agent_landing, agent_entry_end, call_gate, ask_gate

/* A stub calls this through its Hook's first word, and then goes on if the zero flag is set. The
 * unwind table leaves the stub out, as it has none. */
agent_entry:
    .cfi_startproc
    .cfi_def_cfa_offset 16
    lea -ENTRY_FRAME_BYTES(%rsp), %rsp
    .cfi_adjust_cfa_offset ENTRY_FRAME_BYTES
    scratch_registers save
    save %rbx, 3; save %rbp, 6; save %r12, 12; save %r13, 13; save %r14, 14; save %r15, 15
    lea ENTRY_FRAME_BYTES + 8(%rsp), %rax
    save %rax, 7
    mov ENTRY_FRAME_BYTES(%rsp), %rax
    movslq -4(%rax), %rdx
    add %rdx, %rax
    save %rax, 16
    mov 8(%rax), %rax
    save %rax, 23
    mov %rsp, %rdi
    call agent_enter
    cmp $2, %eax
    jne 1f
    scratch_registers restore
    call *8 * 23(%rsp)
agent_landing:
    scratch_registers save
    mov %rsp, %rdi
    call agent_leave
    mov $1, %eax
1:  test %eax, %eax
    scratch_registers restore
    lea ENTRY_FRAME_BYTES(%rsp), %rsp
    .cfi_adjust_cfa_offset -ENTRY_FRAME_BYTES
    ret
    .cfi_endproc
agent_entry_end:

    .macro gate name
    .balign 32
\name:
    .cfi_startproc
    mov %rcx, %r10
    mov 8(%rsp), %rax
\name\()_instruction:
    syscall
    ret
    nop
    mov $-4095, %rax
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
    jmp . + 4
    ret
    nop

    .balign 4
agent_exports:
    .long agent_entry - agent_exports, leaf - agent_exports, config - . + 8
    .long call_gate_instruction - agent_exports, ask_gate_instruction - agent_exports
    .long closed_gate - agent_exports

    .section .note.GNU-stack, "", %progbits
