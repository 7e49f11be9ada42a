// Compares what the call frame information (CFI) says at an instruction with the real frame. CFI tells an
// unwinder where a function keeps its caller's registers. It gives their places relative to the canonical
// frame address (CFA), which on Arm is the value that sp had at the call.
#pragma once

#include "aapcs_checker/abi.h"

// The registers that are followed are x19-x30 and d8-d15. These limits are their number, and one more than
// the highest of their ids.
enum { MAX_SAVED_REGISTERS = 20, UNWOUND_REGISTERS = REGISTER_V0 + 16 };

// Where the CFI says that the caller's value of the register `subject` is. That is the register `holder` or,
// if `holder` is REGISTER_NONE, memory at `offset` bytes from the CFA.
typedef struct {
    uint8_t subject, holder;
    int32_t offset;
} SavedRegister;

// The claims of the CFI that must be true just before one instruction runs. The CFA should be `cfa_register`
// plus `cfa_offset`. Unless `exact` is set it may differ, in the ways that unwind.py explains.
typedef struct {
    uint64_t start, end; // of the function
    int64_t cfa_offset;
    int64_t largest_frame; // unless `exact`, the CFA may be this far above sp
    uint8_t cfa_register, pointer_bytes, saved_count;
    bool exact;
    RegisterMask unchanged; // these must still hold the caller's values
    SavedRegister saved[MAX_SAVED_REGISTERS];
} UnwindRule;

// The caller's values, as they were on entry to a function.
typedef struct {
    uint64_t values[UNWOUND_REGISTERS];
    RegisterMask reported; // those already logged in this call as changed but not described
} EntryRegisters;

// What really happened in one call, from the shadow call stack. `sp` is as it was at the call, so it is the
// true CFA. `entry` is null if the registers were not recorded.
typedef struct {
    uint64_t sp, return_address;
    EntryRegisters *entry;
    const RegisterFile *registers;
    int (*read_memory)(void *engine, uint64_t address, void *bytes, uint64_t size);
} RealFrame;

// Records the registers on entry to a function, for `unwind_check` to compare with.
void unwind_record(EntryRegisters *entry, const RegisterFile *registers, unsigned pointer_bytes);
// Logs each claim of `rule` that is false, just before the instruction at `pc` runs.
void unwind_check(const UnwindRule *rule, const RealFrame *frame, EventLog *log, uint64_t pc);
