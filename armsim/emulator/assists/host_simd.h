// Multiply-accumulates on the host's vector unit, several times quicker than Unicorn's lane at a time.
#pragma once

#include "isa/register_file.h"

typedef enum { HOST_NONE, HOST_FMA_SINGLE, HOST_FMA_DOUBLE, HOST_DOT_SIGNED, HOST_DOT_UNSIGNED } HostKind;
enum { EVERY_LANE = -1 };

// One multiply-accumulate or dot product: v[d] = v[addend] + v[n] * v[m], in the low `bytes` of the register.
// The rest of v[d] becomes zero. host_simd.py decodes it, and it must be bound before it is executed.
typedef struct {
    uint8_t kind, d, n, m, addend, bytes;
    int8_t lane; // the lane of v[m] that multiplies all of v[n], or EVERY_LANE
    bool subtracts;
    bool chain_goes_on; // the next instruction is such an operation too, and in the same page
    void *d_at, *n_at, *m_at, *addend_at; // these and `kept` are set by `host_simd_bind`
    uint8_t kept[QUADWORD_BYTES];         // a mask that selects the low `bytes`
} HostOperation;

// Says whether the host has x86's FMA instructions, and is set to round as IEEE 754 does by default.
bool host_simd_available(void);
// Points an operation at its registers, which must be directly reachable through `file->v`.
void host_simd_bind(HostOperation *operation, const RegisterFile *file);
// Executes a bound operation, assuming that FPCR is zero. If the result has a NaN it changes nothing and
// returns false, since Arm and the host choose among NaNs differently.
bool host_simd_execute(const HostOperation *operation, unsigned vector_bytes);
