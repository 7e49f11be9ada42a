// Checks every access, byte for byte, against the guest's buffers and its stack.
#pragma once

#include "findings/events.h"
#include "isa/register_file.h"

enum { BYTE_GAP = 1, BYTE_UNWRITTEN = 2, BYTE_CONST = 4 };

typedef struct {
    uint64_t start, end;                 // the bytes that belong to it
    uint64_t mapped_start, mapped_end;   // with its margins
    uint64_t written_start, written_end; // what must be restored for the next run
    uint8_t *states;                     // BYTE_* bits for each byte, or null if none has any
    uint32_t slack, id;
    uint8_t owner;
    uint8_t demand; // the greatest alignment that an access to it had to have, or 0
    bool read_only, is_stack;
    bool freed;      // a heap block, whose `end` is then its `start`
    bool joins_next; // an access may run on into the region that follows
} Region;

typedef struct {
    Region *regions; // sorted by address
    uint32_t region_count;
    bool strict_alignment;
    bool atomics_within_16; // FEAT_LSE2: an ordered access need only stay inside 16 aligned bytes
    uint8_t sp_mask;        // the bits of sp that must be clear when it is the base of an access
    EventLog *log;
} Bounds;

// The limits of one thread's stack. The stack is poisoned lazily, as the guest first reaches each part of it.
typedef struct {
    uint32_t red_zone;       // the bytes under sp that the platform lets a function use
    uint64_t caller_frame;   // the stack from here up is not the function's to write
    uint64_t entry_sp;       // the stack arguments start here
    uint64_t stack_poisoned; // the stack from here up has been poisoned
    uint64_t lowest_stack;   // the lowest address accessed, which gives the peak use
    uint8_t *stack_bytes;    // the host's view of the stack
    uint64_t stack_poison;   // the pattern that fills it
} StackBounds;

// The instruction that makes an access, and the thread that runs it. In armsim's own guest routines, `caller`
// is the user's call that led there; elsewhere it is 0. `region_hint` remembers the instruction's last
// region.
typedef struct {
    uint64_t pc, caller;
    const MemoryOperand *operand;
    const RegisterFile *registers;
    uint32_t *region_hint;
    StackBounds *stack;
} Accessor;

// Logs what is wrong with an access and sets its owner. False means that the run cannot go on.
bool bounds_check(Bounds *bounds, const Accessor *accessor, Access *access);
// A shortcut, for a load that need not be aligned: true, with its owner set, if it lies well inside that
// region.
bool bounds_pass_load(const Bounds *bounds, uint32_t region_hint, Access *access);
