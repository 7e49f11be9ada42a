// asm-clobber: doubles four floats. The result is right, because this build keeps nothing in v16. Once
// the function is inlined into a loop that does, that value is lost.
//
//   armsim check kernels/bugs/undeclared_clobber.c --proto 'void f(float x[4])'

void double_four(float *x) {
    __asm__ volatile("ldr  q16, [%0]\n" // the bug: "v16" is not among the clobbers
                     "fadd v16.4s, v16.4s, v16.4s\n"
                     "str  q16, [%0]"
                     :
                     : "r"(x)
                     : "memory");
}
