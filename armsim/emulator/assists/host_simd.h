// Multiply-accumulates on the host's vector unit, several times quicker than Unicorn's lane at a time.
#pragma once

#include "isa/register_file.h"

typedef enum { HOST_NONE, HOST_FMA_SINGLE, HOST_FMA_DOUBLE, HOST_DOT_SIGNED, HOST_DOT_UNSIGNED } HostKind;
enum { EVERY_LANE = -1 };

// v[d] = v[addend] + v[n] * v[m], in the low `bytes` of the register. The rest becomes zero.
typedef struct {
    uint8_t kind, d, n, m, addend, bytes;
    int8_t lane; // of v[m]
    bool subtracts;
    bool chain_goes_on; // the next instruction is such an operation too, and in the same page
    void *d_at, *n_at, *m_at, *addend_at; // these and `kept` are set by `host_simd_bind`
    uint8_t kept[16];
} HostOperation;

bool host_simd_available(void);
void host_simd_bind(HostOperation *operation, const RegisterFile *file);
// False, with nothing changed, if the result has a NaN: Arm and the host choose among NaNs differently.
// It assumes that FPCR is zero.
bool host_simd_execute(const HostOperation *operation, unsigned vector_bytes);
