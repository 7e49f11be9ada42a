// Executes an instruction in Unicorn's place, by calling the handler that its row of table.py names.
//
// A handler is any function written as `void assist_NAME(const AssistCall *call)`. The build finds it by that
// form, so it needs no declaration. It reads its operands and fills `call->result` with the lane helpers
// below. It need not know the instruction set, the vector length, or whether its destination is also a
// source.
#pragma once

#include "isa/lanes.h"

enum { MAX_ASSIST_OPERANDS = 6, NOT_INDEXED = -1, SCALABLE_SIZE = 0 };
// Options, by which several rows share one handler. TOP selects the odd elements, or the upper half.
enum { N_SIGNED = 1, M_SIGNED = 2, TOP = 4 };

typedef int (*MemoryCall)(void *engine, uint64_t address, void *bytes, uint64_t size);

// An operand's value, seen as a row of equal lanes. A scalar or an immediate is a vector with one lane.
typedef struct {
    uint8_t *bytes;
    uint16_t size;   // in bytes
    uint8_t element; // the size of a lane, in bytes
    int8_t index;    // the i of an operand such as v2.s[i], or NOT_INDEXED
} Vector;

// All that a handler is given for one execution of its instruction.
typedef struct {
    // In the order of the assembly text, with their values from before the instruction. They are read-only.
    Vector operands[MAX_ASSIST_OPERANDS];
    // The new value of the first operand. It starts undefined, so the handler must set every lane.
    Vector result;
    uint32_t options, encoding;
    // These reach what is not an operand, such as FPCR, the flags and memory.
    const RegisterFile *registers;
    const Instruction *instruction;
    const Lanes *lanes;
    MemoryCall read_memory;
} AssistCall;

typedef enum {
    OPERAND_IMMEDIATE, // also the zero register, and text that names no register
    OPERAND_GENERAL,
    OPERAND_VECTOR, // an AArch64 SIMD or SVE register
    OPERAND_PREDICATE,
    OPERAND_VECTOR_A32 // an s, d or q register, which is half of one d register, one, or two
} OperandKind;

// Where an operand's value is kept. `size`, `element` and `index` are those of its Vector.
typedef struct {
    uint8_t kind, id, size, element;
    uint8_t offset; // of an s register within its d register, in bytes
    int8_t index;
    int64_t immediate;
} AssistOperand;

// One assisted instruction, decoded once by binding.py and kept in its Site.
typedef struct {
    void (*handler)(const AssistCall *call);
    uint32_t options, encoding;
    uint8_t operand_count;
    bool writes_result; // false if the first operand is only read
    AssistOperand operands[MAX_ASSIST_OPERANDS];
} AssistOperation;

void execute_assist(const AssistOperation *operation, const Instruction *instruction, const Lanes *lanes,
                    const RegisterFile *registers, MemoryCall read_memory);

// The lane helpers. They work for lanes of 1, 2, 4 and 8 bytes.

// Returns the same bytes, divided into lanes of another size.
Vector as_lanes(Vector vector, unsigned element);
unsigned lane_count(Vector vector);
uint64_t lane_unsigned(Vector vector, unsigned lane);
int64_t lane_signed(Vector vector, unsigned lane);
// Stores the low bits of `value`.
void lane_set(Vector vector, unsigned lane, uint64_t value);
// Returns the lane of `vector` that pairs with `lane` of the other operands. That is `lane` itself, unless
// the operand is indexed: the index then chooses a lane within each 128 bits.
unsigned paired_lane(Vector vector, unsigned lane);
// Says whether an SVE predicate makes this lane of `vector` active.
bool lane_enabled(Vector predicate, Vector vector, unsigned lane);
