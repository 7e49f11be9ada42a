#include "aapcs_checker/unwind.h"

// The bits in which return addresses are compared. They leave out a pointer-authentication signature, which
// is above bit 47, and the Thumb bit.
static const uint64_t CODE_ADDRESS_BITS = 0xfffffffffffe;

void unwind_record(EntryRegisters *entry, const RegisterFile *registers, unsigned pointer_bytes) {
    // In 32-bit code only the return address is followed, and the shadow call stack has that.
    for (unsigned id = 0; id < UNWOUND_REGISTERS && pointer_bytes == 8; id++)
        entry->values[id] = register_read(registers, id).low;
    entry->reported = 0;
}

// Says whether `value` is what the caller had in this register. If that was not recorded, it is assumed to
// be.
static bool is_callers_value(const RealFrame *frame, unsigned id, uint64_t value) {
    if (id == REGISTER_LINK)
        return !((value ^ frame->return_address) & CODE_ADDRESS_BITS);
    return !frame->entry || value == frame->entry->values[id];
}

// Whether a wrong CFA could be due to a prologue that is described late, or an epilogue that is not
// described.
static bool is_in_transition(const UnwindRule *rule, const RealFrame *frame, uint64_t base) {
    if (rule->exact)
        return false;
    if (rule->cfa_register == REGISTER_SP)
        return (int64_t)(frame->sp - base) <= rule->largest_frame;
    // A 32-bit epilogue may move its frame pointer in several steps, and describe only the last.
    return rule->pointer_bytes == 4 || is_callers_value(frame, rule->cfa_register, base);
}

// Logs each register whose caller's value is not where the CFI says that it is saved.
static void check_saved(const UnwindRule *rule, const RealFrame *frame, EventLog *log, uint64_t pc) {
    for (const SavedRegister *saved = rule->saved; saved < rule->saved + rule->saved_count; saved++) {
        uint64_t value = 0;
        if (saved->holder != REGISTER_NONE)
            value = register_read(frame->registers, saved->holder).low;
        else
            frame->read_memory(frame->registers->engine, frame->sp + saved->offset, &value,
                               rule->pointer_bytes);
        if (!is_callers_value(frame, saved->subject, value))
            event_record(log, (Event){pc, .value = saved->offset, .extra = saved->holder,
                                      .kind = EVENT_UNWIND_SAVED, .subject = saved->subject});
    }
}

// Logs each register that has changed though the CFI gives no other place for the caller's value.
static void check_unchanged(const UnwindRule *rule, const RealFrame *frame, EventLog *log, uint64_t pc) {
    for (RegisterMask left = rule->unchanged & ~frame->entry->reported; left; left &= left - 1) {
        unsigned id = __builtin_ctzll(left);
        if (!is_callers_value(frame, id, register_read(frame->registers, id).low)) {
            frame->entry->reported |= (RegisterMask)1 << id;
            event_record(log, (Event){pc, .kind = EVENT_UNWIND_UNSAVED, .subject = id});
        }
    }
}

void unwind_check(const UnwindRule *rule, const RealFrame *frame, EventLog *log, uint64_t pc) {
    uint64_t base = register_integer(frame->registers, rule->cfa_register);
    if (base + rule->cfa_offset == frame->sp) {
        check_saved(rule, frame, log, pc);
        if (frame->entry)
            check_unchanged(rule, frame, log, pc);
    } else if (!is_in_transition(rule, frame, base)) {
        event_record(log, (Event){pc, .value = rule->cfa_offset, .extra = frame->sp - base,
                                  .kind = EVENT_UNWIND_CFA, .subject = rule->cfa_register});
    }
}
