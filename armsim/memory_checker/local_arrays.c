#include "memory_checker/local_arrays.h"

#include <string.h>

// A value computed from pointers in some other way, such as the distance between two arrays. Adding it to a
// pointer may lead anywhere.
static const PointerTag TAG_MIXED = {.owner = UINT32_MAX};
static const PointerTag TAG_NONE = {0};
enum { ARGUMENT_REGISTERS = 8, HALF_HASH_BITS = 32 };
// An access that is further than this from its array is not reported as an overrun of it.
enum { FARTHEST_OVERRUN_BYTES = 1 << 20 };

static uint64_t mix_hash(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> HALF_HASH_BITS;
}

void tracker_reset(PointerTracker *tracker) {
    uint8_t pointer_bytes = tracker->pointer_bytes;
    memset(tracker, 0, sizeof *tracker);
    tracker->pointer_bytes = pointer_bytes;
}

void tracker_forget(PointerTracker *tracker, uint32_t registers) {
    tracker->undecided &= ~registers;
    for (; registers; registers &= registers - 1)
        tracker->tags[__builtin_ctz(registers)] = TAG_NONE;
}

static PointerTag tag_of(const PointerTracker *tracker, unsigned id) {
    return id < REGISTER_V0 ? tracker->tags[id] : TAG_NONE;
}

// Returns the owner with this serial number, or null if there is none or a later one has taken its slot.
static ArrayOwner *owner_of(PointerTracker *tracker, uint32_t serial) {
    ArrayOwner *owner = &tracker->owners[serial % MAX_OWNERS];
    return serial && owner->serial == serial ? owner : NULL;
}

// Says whether the instruction runs in the very call into whose frame `tag` points.
static bool runs_in_owner(const TrackedStep *step, PointerTag tag) {
    return tag.owner && step->serial && *step->serial == tag.owner;
}

// Records where the owner is and the registers that place its variables, since a callee may change those.
static void note_owner_state(ArrayOwner *owner, const TrackedStep *step) {
    owner->pc = step->pc;
    for (uint32_t left = owner->layout->bases; left; left &= left - 1)
        owner->registers[__builtin_ctz(left)] = register_integer(step->registers, __builtin_ctz(left));
}

// The tracker sees an instruction before it runs, and so cannot know the result of a load or a select. It
// notes two candidates with `defer_tag`, and at its next step this picks the one whose value the register
// holds.
static void decide_tags(PointerTracker *tracker, const RegisterFile *registers) {
    for (; tracker->undecided; tracker->undecided &= tracker->undecided - 1) {
        unsigned id = __builtin_ctz(tracker->undecided);
        const TaggedValue *pair = tracker->candidates[id];
        uint64_t value = register_integer(registers, id);
        if (value == pair[0].value && value == pair[1].value)
            tracker->tags[id] = TAG_MIXED;
        else
            tracker->tags[id] = value == pair[0].value   ? pair[0].tag
                                : value == pair[1].value ? pair[1].tag
                                                         : TAG_NONE;
    }
}

static void defer_tag(PointerTracker *tracker, unsigned id, TaggedValue first, TaggedValue second) {
    tracker->undecided |= 1u << id;
    tracker->candidates[id][0] = first;
    tracker->candidates[id][1] = second;
}

// The tag of an operand. An address that is made from sp or the frame pointer starts a new one.
static PointerTag operand_tag(PointerTracker *tracker, const TrackedStep *step, unsigned id) {
    const FrameLayout *layout = step->flow->layout;
    PointerTag tag = tag_of(tracker, id);
    if (tag.owner || id != step->flow->frame_register || !layout || !step->serial)
        return tag;
    uint64_t value = register_integer(step->registers, id);
    if (value > step->entry_sp || value < register_integer(step->registers, REGISTER_SP))
        return tag; // This function does not use the register as a frame pointer.
    ArrayOwner *owner = owner_of(tracker, *step->serial);
    if (!owner || owner->layout != layout) {
        *step->serial = ++tracker->serial;
        tracker->owners[*step->serial % MAX_OWNERS] =
            (ArrayOwner){*step->serial, step->depth, layout, .entry_sp = step->entry_sp};
    }
    return (PointerTag){.owner = *step->serial, .origin = step->pc, .last = step->pc};
}

static uint64_t start_of(const ArrayOwner *owner, const LocalSlot *slot) {
    return (slot->base == REGISTER_NONE ? owner->entry_sp : owner->registers[slot->base]) + slot->offset;
}

// A larger temporary, which DWARF does not describe, may share an array's slot. So a slot is taken to reach
// from its `end` to the next variable, the saved registers or the top of the frame.
static uint64_t limit_after(const ArrayOwner *owner, uint64_t end) {
    uint64_t saves = owner->entry_sp + owner->layout->lowest_save,
             limit = end <= saves ? saves : owner->entry_sp;
    for (uint32_t index = 0; index < owner->layout->count; index++) {
        uint64_t start = start_of(owner, &owner->layout->slots[index]);
        limit = start >= end && start < limit ? start : limit;
    }
    return limit > end ? limit : end;
}

// Finds the array that is in scope and in which the access starts. With `whole`, it must end there too.
static Tie tie_to_array(const ArrayOwner *owner, uint64_t key, const Access *access, bool whole) {
    for (uint32_t index = 0; index < owner->layout->count; index++) {
        const LocalSlot *slot = &owner->layout->slots[index];
        uint64_t start = start_of(owner, slot), offset = access->address - start;
        if (owner->pc >= slot->scope_start && owner->pc < slot->scope_end && offset < slot->size &&
            (!whole || offset + access->size <= slot->size))
            return (Tie){key, start, limit_after(owner, start + slot->size) - start, slot->number};
    }
    return (Tie){.key = key};
}

// Logs an access through a tagged pointer that is outside the array to which the pointer is tied. The first
// access makes the tie. In the owner there is a tie for each instruction, and elsewhere one for each loan.
static void check_extent(PointerTracker *tracker, const TrackedStep *step, PointerTag tag,
                         const Access *access) {
    ArrayOwner *owner = owner_of(tracker, tag.owner);
    bool in_owner = runs_in_owner(step, tag);
    if (!owner || access->transfer == TRANSFER_PREFETCH ||
        !(in_owner || (tag.loan && step->depth > owner->depth)))
        return;
    uint64_t key =
        in_owner ? mix_hash(mix_hash(tag.owner, (uint64_t)tag.origin << HALF_HASH_BITS), step->pc) : tag.loan;
    Tie *tie = &tracker->ties[key % TIE_SLOTS];
    if (tie->key != key) {
        if (in_owner)
            note_owner_state(owner, step);
        // A compiler may merge the owner's accesses to two adjacent variables into one. There, an access that
        // runs off the end of an array therefore ties the pointer to nothing.
        *tie = tie_to_array(owner, key, access, in_owner);
    }
    int64_t offset = (int64_t)(access->address - tie->start);
    bool writes = access->transfer != TRANSFER_LOAD;
    // Compilers widen loads beyond an array's end, so their reads count only if wholly outside.
    bool outside = writes || step->caller ? offset < 0 || offset + access->size > tie->size
                                          : offset + access->size <= 0 || offset >= tie->size;
    if (tie->size && outside && offset > -FARTHEST_OVERRUN_BYTES &&
        offset < (int64_t)tie->size + FARTHEST_OVERRUN_BYTES) {
        uint64_t extra = (uint64_t)offset << ARRAY_OFFSET_SHIFT | access->size | (writes ? ACCESS_WRITES : 0);
        event_record(step->log, (Event){step->pc, step->caller, owner->layout->entry, extra,
                                        .kind = EVENT_LOCAL_ARRAY, .subject = tie->number});
    }
}

// A pointer plus an integer keeps the pointer's tag. The sum of two pointers means nothing.
static PointerTag tag_of_sum(PointerTag first, PointerTag second) {
    return first.owner && second.owner ? TAG_MIXED : first.owner ? first : second;
}

// Returns the tag for a pointer that is stored or passed to a callee. If the owner does so, a new loan
// begins, since the code that receives the pointer may use it for one object only.
static PointerTag lent(PointerTracker *tracker, const TrackedStep *step, PointerTag tag) {
    tag.loan = runs_in_owner(step, tag) ? ++tracker->serial : tag.loan;
    return tag;
}

static TaggedValue *spill_at(PointerTracker *tracker, uint64_t address) {
    return &tracker->spills[address / tracker->pointer_bytes % SPILL_SLOTS];
}

// Handles a load or store: checks its accesses, records the pointers that it stores, and tags those it
// reloads.
static void track_transfer(PointerTracker *tracker, const TrackedStep *step) {
    const Instruction *instruction = step->instruction;
    const MemoryOperand *operand = &instruction->memory;
    PointerTag base = operand_tag(tracker, step, operand->base), index = tag_of(tracker, operand->index);
    PointerTag pointer =
        index.owner && (operand->shift || operand->subtracts) ? TAG_MIXED : tag_of_sum(base, index);
    // A gather's vector of offsets could hold anything.
    bool gathers = operand->index >= REGISTER_V0 && operand->index < REGISTER_FLAGS;
    for (unsigned run = 0; run < step->access_count && !gathers; run++)
        check_extent(tracker, step, pointer, &step->accesses[run]);
    uint64_t first = step->access_count ? step->accesses[0].address : 0, address = first;
    unsigned word = tracker->pointer_bytes;
    for (unsigned at = 0; at < instruction->read_count; at++) {
        unsigned id = instruction->reads[at];
        PointerTag tag = tag_of(tracker, id);
        if (instruction->roles[at] != ROLE_STORE_DATA) {
            if (operand->writeback && id != operand->base && tag.owner && operand->base < REGISTER_SP)
                tracker->tags[operand->base] = TAG_MIXED;
        } else if (id < REGISTER_V0) {
            // Other data may share the slot, and leaves it alone unless it could be taken for the pointer.
            TaggedValue *spill = spill_at(tracker, address),
                        stored = {register_integer(step->registers, id), lent(tracker, step, tag)};
            if (tag.owner || spill->value == stored.value)
                *spill = stored;
            address += word;
        } else if (address == first && operand->size >= word) {
            for (; address < first + operand->size; address += word)
                spill_at(tracker, address)->tag = TAG_NONE;
        }
    }
    for (unsigned at = 0; at < instruction->write_count; at++) {
        unsigned id = instruction->writes[at];
        if (id >= REGISTER_SP)
            continue;
        TaggedValue spill = *spill_at(tracker, first + at * word);
        tracker->tags[id] = TAG_NONE;
        if (spill.tag.owner && operand->transfer == TRANSFER_LOAD)
            defer_tag(tracker, id, spill, (TaggedValue){.value = ~spill.value});
    }
}

// Returns the tag of a data-processing instruction's result. A pointer used in any way that its flow does not
// describe makes the result TAG_MIXED.
static PointerTag result_tag(PointerTracker *tracker, const TrackedStep *step) {
    const PointerFlow *flow = step->flow;
    for (unsigned at = 0; at < step->instruction->read_count; at++) {
        unsigned id = step->instruction->reads[at];
        if (id != flow->first && id != flow->second && tag_of(tracker, id).owner)
            return TAG_MIXED;
    }
    PointerTag first = operand_tag(tracker, step, flow->first),
               second = operand_tag(tracker, step, flow->second);
    if (flow->kind == FLOW_SUBTRACT && second.owner) {
        bool one_object = first.owner == second.owner && first.origin == second.origin && first.origin;
        return one_object ? TAG_NONE : TAG_MIXED;
    }
    // The owner may reach one object by adding a constant to the address of another.
    if (flow->kind == FLOW_CONSTANT && runs_in_owner(step, first) && first.last != (uint32_t)step->pc) {
        first.origin = mix_hash(first.origin, step->pc);
        first.last = step->pc;
    }
    return tag_of_sum(first, second);
}

static void track_result(PointerTracker *tracker, const TrackedStep *step) {
    const PointerFlow *flow = step->flow;
    PointerTag tag = result_tag(tracker, step);
    for (unsigned at = 0; at < step->instruction->write_count; at++) {
        unsigned id = step->instruction->writes[at];
        if (id >= REGISTER_SP)
            continue;
        if (flow->kind == FLOW_SELECT && tag.owner)
            defer_tag(
                tracker, id,
                (TaggedValue){register_integer(step->registers, flow->first), tracker->tags[flow->first]},
                (TaggedValue){register_integer(step->registers, flow->second), tracker->tags[flow->second]});
        tracker->tags[id] = tag;
    }
}

static void track_call(PointerTracker *tracker, const TrackedStep *step) {
    ArrayOwner *owner = step->serial ? owner_of(tracker, *step->serial) : NULL;
    if (owner)
        note_owner_state(owner, step);
    // A private helper, such as outlined code, treats the frame as its owner does. It is lent nothing.
    for (unsigned id = 0; id < ARGUMENT_REGISTERS && owner; id++) {
        PointerTag *tag = &tracker->tags[id];
        *tag = lent(tracker, step, *tag);
        tag->loan = step->flow->kind == FLOW_COPY ? tag->loan : 0;
    }
    tracker->tags[REGISTER_LINK] = TAG_NONE;
}

void tracker_step(PointerTracker *tracker, const TrackedStep *step) {
    decide_tags(tracker, step->registers);
    unsigned branch = step->instruction->branch;
    if (step->instruction->memory.transfer)
        track_transfer(tracker, step);
    else if (branch == BRANCH_CALL || branch == BRANCH_INDIRECT_CALL)
        track_call(tracker, step);
    else
        track_result(tracker, step);
}
