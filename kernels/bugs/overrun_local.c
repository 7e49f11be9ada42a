// out-of-bounds: pads a row from a local array of 16 zeros, however long the row is.
//
//   armsim run kernels/bugs/overrun_local.c --proto 'void f(int n, float y[n])' --set n=17

__attribute__((noinline)) static void copy_row(int n, const volatile float *from, float *to) {
    for (int i = 0; i < n; i++)
        to[i] = from[i]; // the bug
}

void overrun_local(int n, float *y) {
    float padding[16] = {0};
    copy_row(n, padding, y);
}
