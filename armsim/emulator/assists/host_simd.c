#include "emulator/assists/host_simd.h"

#include "inlining.h"

void host_simd_bind(HostOperation *operation, const RegisterFile *file) {
    unsigned element = operation->kind == HOST_FMA_DOUBLE ? 8 : 4;
    operation->d_at = register_bytes(file, REGISTER_V0 + operation->d);
    operation->n_at = register_bytes(file, REGISTER_V0 + operation->n);
    operation->addend_at = register_bytes(file, REGISTER_V0 + operation->addend);
    operation->m_at = register_bytes(file, REGISTER_V0 + operation->m) +
                      (operation->lane == EVERY_LANE ? 0 : element * operation->lane);
    for (unsigned byte = 0; byte < sizeof operation->kept; byte++)
        operation->kept[byte] = byte < operation->bytes ? 0xff : 0;
}

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>

__attribute__((target("xsave"))) bool host_simd_available(void) {
    unsigned a, b, c, d, needed = bit_FMA | bit_AVX | bit_OSXSAVE;
    // XCR0 shows whether the operating system saves the vector registers. MXCSR holds the controls.
    enum { SAVES_VECTORS = 6, CONTROLS = 0xffc0, IEEE_CONTROLS = 0x1f80 };
    return __get_cpuid(1, &a, &b, &c, &d) && (c & needed) == needed &&
           (_xgetbv(0) & SAVES_VECTORS) == SAVES_VECTORS &&
           (_mm_getcsr() & CONTROLS) == IEEE_CONTROLS; // a library built with -ffast-math flushes denormals
}

WITH_FMA static __m128i dot_products(__m128i n, __m128i m, bool is_signed) {
    // The even and the odd bytes are widened in place, so that the sums need no shuffling.
    __m128i n_even = _mm_slli_epi16(n, 8), m_even = _mm_slli_epi16(m, 8);
    if (is_signed)
        return _mm_add_epi32(_mm_madd_epi16(_mm_srai_epi16(n_even, 8), _mm_srai_epi16(m_even, 8)),
                             _mm_madd_epi16(_mm_srai_epi16(n, 8), _mm_srai_epi16(m, 8)));
    return _mm_add_epi32(_mm_madd_epi16(_mm_srli_epi16(n_even, 8), _mm_srli_epi16(m_even, 8)),
                         _mm_madd_epi16(_mm_srli_epi16(n, 8), _mm_srli_epi16(m, 8)));
}

WITH_FMA bool host_simd_execute(const HostOperation *operation, unsigned vector_bytes) {
    __m128 kept = _mm_loadu_ps((const float *)operation->kept);
    __m128 n = _mm_loadu_ps(operation->n_at), sum = _mm_loadu_ps(operation->addend_at);
    __m128 m = operation->lane == EVERY_LANE        ? _mm_loadu_ps(operation->m_at)
               : operation->kind == HOST_FMA_DOUBLE ? (__m128)_mm_loaddup_pd(operation->m_at)
                                                    : _mm_broadcast_ss(operation->m_at);
    if (operation->kind == HOST_FMA_SINGLE) {
        sum = _mm_and_ps(kept, operation->subtracts ? _mm_fnmadd_ps(n, m, sum) : _mm_fmadd_ps(n, m, sum));
        if (_mm_movemask_ps(_mm_cmpunord_ps(sum, sum)))
            return false;
    } else if (operation->kind == HOST_FMA_DOUBLE) {
        __m128d x = (__m128d)n, y = (__m128d)m, z = (__m128d)sum;
        sum =
            _mm_and_ps(kept, (__m128)(operation->subtracts ? _mm_fnmadd_pd(x, y, z) : _mm_fmadd_pd(x, y, z)));
        if (_mm_movemask_pd(_mm_cmpunord_pd((__m128d)sum, (__m128d)sum)))
            return false;
    } else {
        __m128i products = dot_products((__m128i)n, (__m128i)m, operation->kind == HOST_DOT_SIGNED);
        sum = _mm_and_ps(kept, (__m128)_mm_add_epi32((__m128i)sum, products));
    }
    float *d = operation->d_at;
    _mm_storeu_ps(d, sum);
    // Under SVE, a NEON instruction also zeroes the rest of the Z register.
    for (unsigned lane = 4; lane < vector_bytes / 4; lane += 4)
        _mm_storeu_ps(d + lane, _mm_setzero_ps());
    return true;
}

#else

bool host_simd_available(void) {
    return false;
}

bool host_simd_execute(const HostOperation *operation, unsigned vector_bytes) {
    (void)operation, (void)vector_bytes;
    return false;
}

#endif
