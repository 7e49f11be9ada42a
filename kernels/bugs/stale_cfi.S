// unwind-info: the frame grew to hold d10 and d11, and its CFI still gives the old size.
//
//   armsim run kernels/bugs/stale_cfi.S --proto 'void f(void)'

    .text
    .p2align 2
    .global stale_cfi
    .type   stale_cfi, %function
stale_cfi:
    .cfi_startproc
    stp     d8, d9, [sp, #-32]!
    .cfi_def_cfa_offset 16
    stp     d10, d11, [sp, #16]     // the bug shows from here on
    ldp     d10, d11, [sp, #16]
    ldp     d8, d9, [sp], #32
    .cfi_def_cfa_offset 0
    ret
    .cfi_endproc
    .size   stale_cfi, . - stale_cfi

    .section .note.GNU-stack, "", %progbits
