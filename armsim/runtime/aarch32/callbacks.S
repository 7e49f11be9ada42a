// The library functions that call the kernel back. Python does their work, and this loop makes each call that
// it asks for: it leaves the callback in r2 and the arguments in r0 and r1, or 0 in r2 and the result in r0.
// After a change, run `python -m devtools.encode_runtime`.

#include "thumb.inc"

        .irp    name, pthread_once, call_once, __once_proxy, qsort, bsearch
        function \name
        .ifc    \name, bsearch
        ldr     ip, [sp]                // its fifth argument must stay on top of the stack
        .endif
        push    {ip, lr}
        bl      armsim_start_\name
1:      cbz     r2, 2f
        blx     r2
        bl      armsim_resume
        b       1b
2:      pop     {r1, pc}
        .endr
