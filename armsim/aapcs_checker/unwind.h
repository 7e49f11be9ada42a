// Compares what the call frame information says at an instruction with the real frame.
#pragma once

#include "aapcs_checker/abi.h"

enum { MAX_SAVED_REGISTERS = 20, UNWOUND_REGISTERS = REGISTER_V0 + 16 };

// The caller's value of `subject` is in the register `holder`, or if that is REGISTER_NONE, at CFA +
// `offset`.
typedef struct {
    uint8_t subject, holder;
    int32_t offset;
} SavedRegister;

// What may be demanded of one instruction's frame. unwind.py explains the allowances.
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
    RegisterMask reported;
} EntryRegisters;

// The truth about one call. `entry` is null if the registers were not recorded.
typedef struct {
    uint64_t sp, return_address;
    EntryRegisters *entry;
    const RegisterFile *registers;
    int (*read_memory)(void *engine, uint64_t address, void *bytes, uint64_t size);
} RealFrame;

void unwind_record(EntryRegisters *entry, const RegisterFile *registers, unsigned pointer_bytes);
void unwind_check(const UnwindRule *rule, const RealFrame *frame, EventLog *log, uint64_t pc);
