// Checks the procedure call standard at each entry to and return from the function under test.
#pragma once

#include "findings/events.h"
#include "isa/register_file.h"

enum { ABI_REGISTERS = REGISTER_FFR + 1, MAX_ACTIVATIONS = 32 };
enum { WATCH_PRESERVED = 1, WATCH_RESERVED = 2, WATCH_SHADOW_STACK = 4 };

// A bit for each x and v register. The bit of sp stands for the flags.
typedef uint64_t RegisterMask;

typedef struct {
    uint32_t frame; // its depth in the shadow call stack
    uint64_t outer_caller_frame;
    RegisterValue expected[ABI_REGISTERS];
    RegisterValue callers[ABI_REGISTERS]; // what the seeds replaced
    uint64_t first_write[ABI_REGISTERS], last_write[ABI_REGISTERS];
    uint8_t scalable[ABI_REGISTERS][MAX_VECTOR_BYTES]; // what is expected of a whole Z register or predicate
} Activation;

typedef struct {
    uint8_t watch[REGISTER_COUNT];
    uint8_t preserved[ABI_REGISTERS]; // the CHANGED_* parts that must survive
    RegisterMask unspecified;         // at entry: all but the arguments
    RegisterMask narrow_arguments;    // only their low bits are specified
    RegisterMask short_vectors;       // arguments that do not fill their Z register
    RegisterMask preserved_whole;     // what an ordinary callee does not keep for a vector function
    RegisterMask call_clobbered, call_clobbered_high;
    bool sve;
    uint32_t unspecified_predicates, clobbered_predicates; // a bit for each from p0 to ffr
    RegisterValue at_entry[ABI_REGISTERS], after_call[ABI_REGISTERS];
    uint64_t fp_controls;     // the bits of fpcr that must survive
    uint32_t stack_alignment; // at a call
    uint32_t fresh_shift;     // where in a seed the number of the call goes
} AbiRules;

typedef struct {
    AbiRules rules;
    RegisterMask poisoned, poisoned_high; // and neither read nor written since
    uint64_t poisoned_by, entries;
    uint32_t depth;
    Activation activations[MAX_ACTIVATIONS];
    const RegisterFile *registers;
    EventLog *log;
} Abi;

typedef struct {
    RegisterMask reads, wide_reads, writes;
} RegisterUse;

Activation *abi_enter(Abi *abi, uint32_t frame);
void abi_leave(Abi *abi, uint64_t pc);
void abi_abandon(Abi *abi); // control has left the function without a return
bool abi_watches(const Abi *abi, const Instruction *instruction); // any register that it writes
// These two see the registers as they are before the instruction at `pc` runs.
void abi_note_writes(Abi *abi, const Instruction *instruction, uint64_t pc);
void abi_note_poison(Abi *abi, const RegisterUse *use, uint64_t pc);
void abi_check_call(Abi *abi, uint64_t pc, uint64_t callee);
void abi_check_sp(Abi *abi, uint64_t pc); // under AAPCS32, after the instruction at `pc` has written it
// Does to the scratch registers what a callee may, sparing its `results`.
void abi_clobber(Abi *abi, RegisterMask results, uint64_t call);
