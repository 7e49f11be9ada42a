// Calls the functions that armsim supplies, and writes down what each gave. The same text must come out when
// this is linked with glibc and run by qemu.
#define _GNU_SOURCE
#include <complex.h>
#include <ctype.h>
#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static char *out;
#define SAY(format, ...) (out += sprintf(out, "%d: " format "\n", __LINE__, __VA_ARGS__))
// The compiler must not work these out itself.
#define HIDE(value) ({ volatile __typeof__(value) hidden = (value); hidden; })
#define SIGN(value) (((value) > 0) - ((value) < 0))
#define EACH(name, ...) \
    for (const volatile double values[] = {__VA_ARGS__}, *name = values; name < values + sizeof values / 8; name++)

static void strings(void) {
    const char *words[] = {"", "a", "abc", "ABd", "ab\xe9", "cabcab"};
    char b[40], *rest;
    for (int i = 0; i < 6; i++)
        for (int j = 0; j < 6; j++) {
            const char *x = words[i], *y = words[j];
            SAY("%d %d %d %d", SIGN(strcmp(x, y)), SIGN(strncmp(x, y, 2)), SIGN(strcasecmp(x, y)),
                SIGN(strncasecmp(x, y, 2)));
            SAY("%zu %zu %zu %s %s", strspn(x, y), strcspn(x, y), strnlen(x, j), strstr(x, y), strpbrk(x, y));
            SAY("%s %s %s %s", strchr(x, *y), strrchr(x, *y), strchrnul(x, *y), (char *)memchr(x, *y, strlen(x)));
            memset(b, '#', 39), b[39] = 0;
            SAY("%d", (int)(stpncpy(b, x, j) - b));
            SAY("%s %s", b, b + j);
            SAY("%s", strncat(strcat(strcpy(b, x), y), x, 2));
            SAY("%s %s", strdup(x), strndup(y, i));
        }
    for (char *p = strtok(strcpy(b, ",a,,bc; d,"), ",;"); p; p = strtok(NULL, ",;"))
        SAY("[%s]", p);
    const char *numbers[] = {"", " -12x", "0x1Fg", "0x", "017", "99999999999999999999", "-1", "1.5e3z", "-inf", "0x1.8p1"};
    for (int i = 0; i < 10; i++) {
        errno = 0;
        long value = strtol(numbers[i], &rest, 0);
        SAY("%ld %s %d", value, rest, errno);
        SAY("%llu %d", strtoull(numbers[i], NULL, 16), atoi(numbers[i]));
        float real = strtof(numbers[i], &rest);
        SAY("%a %s", real, rest);
    }
    for (int c = 0; c < 140; c += 5)
        SAY("%d%d%d%d %d %d", !!isalpha(c), !!isspace(c), !!ispunct(c), !!(isxdigit)(c), toupper(c), (tolower)(c));
}

static void listed(const char *format, ...) {
    va_list list;
    va_start(list, format);
    out += vsnprintf(out, 200, format, list);
    va_end(list);
}

static void printing(void) {
    char b[8];
    SAY("%5d|%-5d|%05d|%+d|% d|%.3d|%.0d|%#x|%#o|%X|%hhd|%hu|%c|%%", 1, 2, -3, 4, 5, 6, 0, 255, 8, 255, 200, -1, 'q');
    SAY("%*d|%.*s|%-*s|%p|%p|%lld|%zu", -4, 1, 2, "abc", 4, "x", NULL, (void *)16, -1LL << 40, (size_t)7);
    EACH(x, 0, -0.0, 1.5, 1e-7, 123456789.125, INFINITY, NAN)
        SAY("%f %.2e %g %#G %08.2f %a %.1A %d %Lf", *x, *x, *x, *x, *x, *x, *x, 1, (long double)*x);
    SAY("%d %s", snprintf(b, HIDE(4), "%d", 123456), b);
    listed("%d %f %lld %s %d %d %d %d %d %g %g %g %g %g %g %g %g %d\n", 1, 2., 3LL, "4", 5, 6, 7, 8, 9, 1., 2., 3., 4., 5., 6., 7., 8., 9);
}

static void mathematics(void) {
    EACH(x, 0, -0.0, 0.3, -2.5, 7, 1e-40, 1e30, INFINITY) {
        int exponent;
        float f = *x, whole, part = modff(f, &whole);
        SAY("%a %d %a %a %a %a", logbf(f), ilogb(*x), part, whole, nextafterf(f, 1), fdim(*x, 1));
        SAY("%a %a %a %a", fmaf(f, f, HIDE(-0.09f)), fma(*x, *x, HIDE(-0.09)), frexp(*x, &exponent), scalblnf(f, 3));
        SAY("%.5g %.5g %.5g %.9g", fabsf(exp10f(f)), fabsf(tgammaf(f)), lgammaf(f), fabs(remainder(*x, 2)));
        SAY("%a %a", __builtin_powif(f, HIDE(5)), __builtin_powi(*x, HIDE(-3)));
    }
    float complex z = HIDE(1.5f) + 2 * I, w = cexpf(z), q = z / w, p = z * (HIDE(INFINITY) + HIDE(1.f) * I);
    double complex r = csqrt(z) / HIDE(3. + I);
    SAY("%.5g %.5g %.5g %.5g %g %g", crealf(w), cimagf(w), crealf(q), cabsf(q), crealf(p), cimagf(p));
    SAY("%.12g %.12g", creal(r), cimag(r));
}

static void environment(void) {
    fenv_t saved;
    fegetenv(&saved);
    for (int mode = 0; mode < 4; mode++) {
        fesetround(mode << 22);
        volatile float third = HIDE(1.f) / HIDE(3.f), whole = nearbyintf(HIDE(-2.5f));
        long rounded = lrint(HIDE(2.5)), now = fegetround();
        fesetenv(&saved);
        SAY("%a %g %ld %lx %x", third, whole, rounded, now, fegetround());
    }
    feclearexcept(FE_ALL_EXCEPT);
    int before = fetestexcept(FE_ALL_EXCEPT);
    volatile float infinite = HIDE(1.f) / HIDE(0.f);
    int after = fetestexcept(FE_ALL_EXCEPT);
    feholdexcept(&saved);
    int held = fetestexcept(FE_ALL_EXCEPT);
    feraiseexcept(FE_INVALID);
    feupdateenv(&saved);
    int merged = fetestexcept(FE_ALL_EXCEPT);
    SAY("%x %x %x %x %g", before, after, held, merged, infinite);
}

static void helpers(void) {
    uint64_t x = HIDE(0x0123456789abcdefULL);
    SAY("%d %d %a %lld", __builtin_popcountll(x), __builtin_parity(x), (float)x, (long long)HIDE(-3e15));
#ifdef __aarch64__
    __int128 wide = -((__int128)x << 50), divisor = HIDE(1000003);
    SAY("%lx %ld %lx", (long)(wide / divisor), (long)(wide % divisor), (long)((unsigned __int128)wide / divisor >> 64));
    SAY("%a %a %lx", (float)wide, (double)(unsigned __int128)wide, (long)((__int128)HIDE(-1e30) >> 40));
    EACH(y, 0, -0.0, 3, -1e-300, INFINITY) {
        long double q = (x / 7.0L * *y + 1e-3L) / HIDE(9.0L) - *y * 0.5L;
        uint64_t words[2];
        memcpy(words, &q, 16);
        if (q == q)
            SAY("%lx %lx %a %d %d %ld", words[0], words[1], (float)q, q < 1, q >= 0, (long)(q / 1e6L));
    }
#endif
    static uint32_t word = 5;
    static uint8_t byte = 250;
    uint32_t expected = 4, added = __atomic_fetch_add(&word, 2, __ATOMIC_SEQ_CST);
    int missed = __atomic_compare_exchange_n(&word, &expected, 9, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
    int hit = __atomic_compare_exchange_n(&word, &expected, 13, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    SAY("%u %d %d %u", added, missed, hit, __atomic_and_fetch(&word, 6, __ATOMIC_RELEASE));
    SAY("%u", __sync_add_and_fetch(&byte, 10));
}

static jmp_buf landing;
static int runs;
static void run_once(void) { runs++; }
static int by_tens(const void *x, const void *y) { return *(int *)x / 10 - *(int *)y / 10; }
__attribute__((noinline)) static double dive(int depth, double x) {
    if (!depth)
        longjmp(landing, runs++);
    return dive(depth - 1, x * 2) * x + depth;
}

static void control(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, nested = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    int landed = setjmp(landing);
    SAY("%d", landed);
    if (runs < 3)
        dive(20, 1.5);
    pthread_once(&once, run_once), pthread_once(&once, run_once);
    pthread_mutex_lock(&mutex), pthread_mutex_lock(&nested);
    SAY("%d %d %d", runs, pthread_mutex_trylock(&mutex), pthread_mutex_trylock(&nested));
    pthread_mutex_unlock(&mutex);
    SAY("%d", pthread_mutex_trylock(&mutex));
    int values[20];
    for (int i = 0; i < 20; i++)
        values[i] = rand() % 200;
    qsort(values, 20, sizeof *values, by_tens);
    for (int i = 0; i < 20; i++)
        SAY("%d %d", values[i], !(bsearch)(&(int){10 * i}, values, 20, sizeof *values, by_tens));
    srand(-7);
    SAY("%d %p %ld %lu", rand(), getenv("NO_SUCH_VARIABLE"), sysconf(_SC_PAGESIZE), getauxval(AT_PAGESZ));
}

long everything(char *text) {
    out = text;
    strings(), printing(), mathematics(), environment(), helpers(), control();
    return out - text;
}

#ifdef WITH_MAIN
int main(void) {
    static char text[1 << 16];
    return !fwrite(text, everything(text), 1, stdout);
}
#endif
