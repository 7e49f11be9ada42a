// branch-target: claims BTI, and jumps into a table of tails whose entries have no landing pads.
//
//   armsim run kernels/bugs/no_landing_pad.S --proto 'void f(long n, float x[n])' --set n=1

    .text
    .p2align 2
    .global no_landing_pad
    .type   no_landing_pad, %function
no_landing_pad:                     // Clears n floats, where n is 0, 1 or 2.
    hint    #34                     // bti c
    adr     x9, 1f
    sub     x9, x9, x0, lsl #2
    br      x9
    str     wzr, [x1, #4]
    str     wzr, [x1]               // the bug
1:  ret
    .size   no_landing_pad, . - no_landing_pad

    .section .note.gnu.property, "a"
    .p2align 3
    .word   4, 16, 5                // the sizes of the name and the property, and NT_GNU_PROPERTY_TYPE_0
    .asciz  "GNU"
    .word   0xc0000000, 4, 1, 0     // GNU_PROPERTY_AARCH64_FEATURE_1_AND, with the bit for BTI

    .section .note.GNU-stack, "", %progbits
