// Follows pointers into stack frames, so that an access can be checked against the array that it is meant
// for. local_arrays.py explains the method. Here an owner is the call whose frame holds an array; it has
// nothing to do with `Access.owner`. A loan is one occasion on which an owner passes a pointer to other code.
#pragma once

#include "memory_checker/bounds.h"

// The lengths of the tracker's tables. Each is direct-mapped: a new entry replaces any other in its slot.
enum { MAX_OWNERS = 64, SPILL_SLOTS = 2048, TIE_SLOTS = 2048 };
// EVENT_LOCAL_ARRAY keeps the access's offset in the array in the bits of `extra` from this one up.
enum { ARRAY_OFFSET_SHIFT = 32 };

// Where one local variable lies in its frame. An array has one of these for each range of code in which it is
// in scope. Any other variable has one with an empty scope, which only marks where an array before it must
// end.
typedef struct {
    uint64_t scope_start, scope_end;
    int32_t offset;  // from `base`, or if that is REGISTER_NONE, from sp at entry
    uint32_t size;   // with `offset`, this takes in every variable that shares the slot
    uint32_t number; // among the function's variables
    uint8_t base;
} LocalSlot;

// The local variables of the function at `entry`, from its DWARF. Python makes one for each function that has
// an array, and keeps it alive.
typedef struct {
    uint64_t entry;
    uint32_t count;
    uint32_t bases;      // a bit for each register that a slot is placed by
    int32_t lowest_save; // of a register, as an offset from sp at entry
    const LocalSlot *slots;
} FrameLayout;

typedef enum {
    FLOW_OTHER,    // no pointer survives it
    FLOW_COPY,     // the result is `first`; or it is a call, whose arguments are what they seem
    FLOW_CONSTANT, // the result is `first` plus a constant
    FLOW_ADD,      // the result is `first` or `second`, plus an integer
    FLOW_SUBTRACT, // the result is `first` less `second`
    FLOW_SELECT    // the result is `first` or `second`
} FlowKind;

// How pointers pass through one instruction. Loads and stores are known by their memory operands.
typedef struct {
    uint8_t kind, first, second;
    uint8_t frame_register; // sp or the frame pointer, if this makes an address from it; else REGISTER_NONE
    const FrameLayout *layout; // of its function, if it has a `frame_register` and the function has arrays
} PointerFlow;

// Where the value in a register came from.
typedef struct {
    uint32_t owner;  // the serial number of the frame that it points into, 0 for none, or TAG_MIXED
    uint32_t origin; // a hash of the owner's instructions that made it
    uint32_t last;   // the last of those instructions
    uint32_t loan;   // a number for the occasion on which the owner passed it on, or 0
} PointerTag;

typedef struct {
    uint64_t value;
    PointerTag tag;
} TaggedValue;

// One call of a function that has arrays. Its serial number tells it from other calls, and `depth` is its
// place in the shadow call stack. It keeps what is needed to find its arrays while a callee is running.
typedef struct {
    uint32_t serial, depth;
    const FrameLayout *layout;
    uint64_t entry_sp, pc, registers[REGISTER_V0]; // the last two as of its latest call or first access
} ArrayOwner;

// The array that the first access through a pointer fell in. `size` is 0 if it fell in none.
typedef struct {
    uint64_t key, start;
    uint32_t size, number;
} Tie;

// One thread's record of which registers and memory words hold pointers into frames, and of the array to
// which each use has been tied. It must see every instruction that can move a pointer, through
// `tracker_step`.
typedef struct {
    PointerTag tags[REGISTER_V0];
    // A register that is loaded or selected gets the tag of the candidate whose value it turns out to hold.
    uint32_t undecided;
    TaggedValue candidates[REGISTER_V0][2];
    uint32_t serial; // the latest number given to an owner or a loan
    uint8_t pointer_bytes;
    ArrayOwner owners[MAX_OWNERS];
    TaggedValue spills[SPILL_SLOTS]; // the pointers that have been stored to memory, by address
    Tie ties[TIE_SLOTS];
} PointerTracker;

// One instruction that is about to run, and the call that it runs in.
typedef struct {
    uint64_t pc, caller, entry_sp;
    uint32_t depth;
    uint32_t *serial; // the call's own record of its number as an owner; null if `entry_sp` is in doubt
    const Instruction *instruction;
    const PointerFlow *flow;
    const Access *accesses;
    unsigned access_count;
    const RegisterFile *registers;
    EventLog *log;
} TrackedStep;

void tracker_reset(PointerTracker *tracker);
// Checks the instruction's accesses, and updates the tags of what it writes. Call it before the instruction
// runs.
void tracker_step(PointerTracker *tracker, const TrackedStep *step);
// Clears the tags of a mask of registers, when something that the tracker does not see has written them.
void tracker_forget(PointerTracker *tracker, uint32_t registers);
