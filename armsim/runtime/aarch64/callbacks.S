// The library functions that call the kernel back. Python does their work, and this loop makes each call that
// it asks for: it leaves the callback in x2 and the arguments in x0 and x1, or 0 in x2 and the result in x0.
// After a change, run `python -m devtools.encode_runtime`.

        .text

        .irp    name, pthread_once, call_once, __once_proxy, qsort, bsearch
        .global \name
        .type   \name, %function
\name:
        stp     x29, x30, [sp, #-16]!
        mov     x29, sp
        bl      armsim_start_\name
1:      cbz     x2, 2f
        blr     x2
        bl      armsim_resume
        b       1b
2:      ldp     x29, x30, [sp], #16
        ret
        .endr
