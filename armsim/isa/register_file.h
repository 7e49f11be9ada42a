// The guest's registers. Reached through pointers where the emulator lends them, else through its calls.
#pragma once

#include "isa/instruction.h"

enum { QUADWORD_BYTES = 16, MAX_VECTOR_BYTES = 256, PREDICATE_STRIDE = MAX_VECTOR_BYTES / 8 };

typedef struct {
    uint64_t low, high;
} RegisterValue;

typedef int (*RegisterCall)(void *engine, int name, void *value);

typedef struct {
    uint64_t *x; // x0-x30, then sp; or null
    uint8_t *v;  // or null
    uint32_t v_stride;
    uint32_t vector_bytes; // 16, or the SVE vector length
    uint8_t *p;            // p0-p15, then ffr; or null, and then SVE does not run
    void *engine;
    RegisterCall read, write;
    int names[REGISTER_COUNT]; // the emulator's number for each register
} RegisterFile;

uint64_t register_integer(const RegisterFile *file, unsigned id);
RegisterValue register_read(const RegisterFile *file, unsigned id);
void register_write(const RegisterFile *file, unsigned id, RegisterValue value);
// The whole of a Z register, a predicate or ffr. These need `p`.
uint8_t *register_bytes(const RegisterFile *file, unsigned id);
unsigned register_size(const RegisterFile *file, unsigned id);
