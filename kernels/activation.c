// ReLU, scalar and with NEON, and a softmax that cannot overflow. Each may write over its input.
//
//   armsim run activation.c --function relu_neon --shape n=4096
//   armsim run activation.c --workload softmax --shape rows=1,n=1000

#include <arm_neon.h>
#include <math.h>

enum { LANES = 4 };

void relu_scalar(int n, const float *input, float *output) {
#ifdef __clang__
#pragma clang loop vectorize(disable)
#endif
    for (int i = 0; i < n; i++)
        output[i] = input[i] > 0 ? input[i] : 0;
}

static inline void clamp(int n, const float *input, float *output, float limit) {
    float32x4_t low = vdupq_n_f32(0), high = vdupq_n_f32(limit);
    for (; n >= 2 * LANES; n -= 2 * LANES, input += 2 * LANES, output += 2 * LANES) {
        float32x4_t a = vmaxq_f32(vld1q_f32(input), low), b = vmaxq_f32(vld1q_f32(input + LANES), low);
        vst1q_f32(output, limit < INFINITY ? vminq_f32(a, high) : a);
        vst1q_f32(output + LANES, limit < INFINITY ? vminq_f32(b, high) : b);
    }
    // fmaxf would drop a NaN, which the loop above passes on.
    for (int i = 0; i < n; i++)
        output[i] = input[i] < 0 ? 0 : input[i] > limit ? limit : input[i];
}

void relu_neon(int n, const float *input, float *output) {
    clamp(n, input, output, INFINITY);
}

void relu6_neon(int n, const float *input, float *output) {
    clamp(n, input, output, 6);
}

// exp(x) for x <= 0, as 2^k * exp(r) with |r| <= ln(2) / 2, where a short Taylor series is enough.
static inline float32x4_t exponential(float32x4_t x) {
    x = vmaxq_f32(x, vdupq_n_f32(-87)); // below this, 2^k is not a normal number
    float32x4_t k = vrndnq_f32(vmulq_n_f32(x, 1.44269504f));
    float32x4_t r = vfmaq_n_f32(x, k, -0.693147181f);
    float32x4_t sum = vfmaq_n_f32(vdupq_n_f32(1.0f / 24), r, 1.0f / 120);
    sum = vfmaq_f32(vdupq_n_f32(1.0f / 6), sum, r);
    sum = vfmaq_f32(vdupq_n_f32(0.5f), sum, r);
    sum = vfmaq_f32(vdupq_n_f32(1), sum, r);
    sum = vfmaq_f32(vdupq_n_f32(1), sum, r);
    int32x4_t power = vshlq_n_s32(vaddq_s32(vcvtq_s32_f32(k), vdupq_n_s32(127)), 23);
    return vmulq_f32(sum, vreinterpretq_f32_s32(power));
}

// Subtracting a row's largest value leaves its softmax as it was, and keeps every exp at most 1.
void softmax_neon(int rows, int n, const float *input, float *output) {
    int whole = n - n % LANES;
    for (int row = 0; row < rows; row++, input += n, output += n) {
        float32x4_t peaks = vdupq_n_f32(-INFINITY), sums = vdupq_n_f32(0);
        for (int i = 0; i < whole; i += LANES)
            peaks = vmaxq_f32(peaks, vld1q_f32(input + i));
        float peak = vmaxvq_f32(peaks);
        for (int i = whole; i < n; i++)
            peak = fmaxf(peak, input[i]);

        for (int i = 0; i < whole; i += LANES) {
            float32x4_t powers = exponential(vsubq_f32(vld1q_f32(input + i), vdupq_n_f32(peak)));
            vst1q_f32(output + i, powers);
            sums = vaddq_f32(sums, powers);
        }
        float sum = vaddvq_f32(sums);
        for (int i = whole; i < n; i++) {
            output[i] = vgetq_lane_f32(exponential(vdupq_n_f32(input[i] - peak)), 0);
            sum += output[i];
        }

        float share = 1 / sum;
        for (int i = 0; i < whole; i += LANES)
            vst1q_f32(output + i, vmulq_n_f32(vld1q_f32(output + i), share));
        for (int i = whole; i < n; i++)
            output[i] *= share;
    }
}
