// Each over_* function overruns `small` when n is more than 8. Each fine_* function is right for any n to 40.
#include <stddef.h>

void *memset(void *, int, size_t);
void *memcpy(void *, const void *, size_t);

#define APART __attribute__((noinline))
#define KEEP(p) __asm__ volatile("" : : "r"(p) : "memory")
// The array under test lies between two others, whichever way the compiler orders them.
#define ARRAYS                                                                                              \
    int before[64], small[8], after[64];                                                                    \
    fill(before, 64), fill(small, 8), fill(after, 64)

APART void fill(int *p, int n) { for (int i = 0; i < n; i++) p[i] = i; KEEP(p); }
APART int sum(const int *p, int n) { int s = 0; KEEP(p); for (int i = 0; i < n; i++) s += p[i]; return s; }
APART int sum_back(const int *end, int n) { int s = 0; KEEP(end); while (n--) s += *--end; return s; }
APART int sum_from_one(const int *p, int n) { int s = 0; KEEP(p); for (int i = 1; i <= n; i++) s += p[i]; return s; }
APART int sum_rows(int *const *rows, int count, int n) {
    int s = 0;
    for (int r = 0; r < count; r++)
        for (int i = 0; i < n; i++) s += rows[r][i];
    return s;
}
APART int sum_apart(const char *p, ptrdiff_t distance) { return *(const int *)p + *(const int *)(p + distance); }
APART int sum_both(const char *a, const char *b) { return sum_apart(a, b - a); }

int over_callee_read(int n) { ARRAYS; return sum(small, n); }
int over_callee_write(int n) { ARRAYS; fill(small, n); return sum(after, 1); }
int over_backwards(int n) { ARRAYS; return sum_back(small + 8, n); }
int over_selected(int n) { ARRAYS; return sum(n > 3 ? small : after, n); }
int over_in_table(int n) { ARRAYS; int *rows[3] = {before, small, after}; return sum_rows(rows, 3, n); }
int over_memset(int n) { ARRAYS; memset(small, 0, n * sizeof(int)); return sum(small, 8); }
int over_memcpy(int n) { ARRAYS; memcpy(after, small, n * sizeof(int)); return sum(after, 8); }
int over_owner_read(int n) {
    ARRAYS;
    int s = 0;
    for (int i = 0; i < n; i++) { KEEP(i); s += small[i]; }
    return s;
}
int over_owner_write(int n) {
    ARRAYS;
    for (int i = 0; i < n; i++) { KEEP(i); small[i] = n; }
    return sum(small, 8);
}

int fine_scopes(int n) {
    int s = 0;
    for (int turn = 0; turn < 2; turn++) {
        if (turn) { int large[40]; fill(large, n); s += sum(large, n); }
        else { int small[8]; fill(small, 8); s += sum(small, 8); }
    }
    return s;
}
int fine_struct_scope(int n) {
    int s;
    { struct { int v[40]; } large; fill(large.v, n); s = sum(large.v, n); }
    { int small[8]; fill(small, 8); s += sum(small, 8); }
    return s;
}
int fine_temporary(int n) {
    int small[8], s;
    { s = sum((int[40]){1, 2, 3}, n); }
    fill(small, 8);
    return s + sum(small, 8);
}
int fine_ends(int n) { ARRAYS; return sum_back(before + 64, n) + sum_back(small + 8, 8) + sum_back(after + 64, n); }
int fine_biased(int n) { ARRAYS; return sum_from_one(before - 1, n) + sum_from_one(small - 1, 8) + sum_from_one(after - 1, n); }
int fine_distance(int n) { ARRAYS; return sum_both((char *)small, (char *)(after + n)); }
int fine_merged(int n) {
    int a[2] = {0}, b[2] = {0}, c[3] = {0}, d[1] = {0};
    return sum(a, 2) + sum(b, 2) + sum(c, 3) + sum(d, 1) + n;
}
int fine_table(int n) {
    int a[8], b[8], c[8], *rows[3] = {a, b, c}, s = 0;
    for (int r = 0; r < 3; r++) { KEEP(r); for (int i = 0; i < 8; i++) rows[r][i] = n; }
    for (int r = 0; r < 3; r++) s += sum(rows[r], 8);
    return s + sum_rows(rows, 3, 8);
}
int fine_joined(int n) {
    int a[20], b[20], s = 0;
    fill(a, 20), fill(b, 20);
    for (int i = 0; i < n; i++) s += i < 20 ? a[i] : b[i - 20];
    for (int i = 0; i < n; i++) s += i < 20 ? b[i] : a[i - 20];
    return s;
}
int fine_swapped(int n) {
    int a[8], b[8], *from = a, *to = b;
    fill(a, 8);
    while (n--) {
        for (int i = 0; i < 8; i++) to[i] = from[7 - i] + n;
        int *old = from;
        from = to, to = old;
    }
    return sum(from, 8);
}
int fine_alternating(int n) {
    int a[8], b[8];
    fill(a, 8), fill(b, 8);
    for (int i = 0; i < n; i++) (i & 1 ? a : b)[i % 8] += i;
    return sum(a, 8) + sum(b, 8);
}
int fine_large_frame(int n) {
    int a[3000], b[3000], c[8];
    for (int i = 0; i < n; i++) a[i] = i, b[2999 - i] = n, c[i % 8] = i;
    return sum(a, n) + sum_back(b + 3000, n) + sum(c, 1);
}
int fine_variable_length(int n) { int small[8], rest[n]; fill(small, 8), fill(rest, n); return sum(small, 8) + sum(rest, n); }
int fine_recursive(int n) { int small[8]; fill(small, 8); return (n ? fine_recursive(n - 1) : 0) + sum(small, 8); }
int fine_gaps(int n) {
    int a[47], s = 0;
    fill(a, 47);
    for (int i = 0; i < 16; i++) s += a[3 * i] * a[3 * i + 1];
    return s + n;
}
