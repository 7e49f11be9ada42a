#include "cycle_model/predictor.h"

#include "invariant.h"

// The top bits of a context choose an entry of a table, and those below them are the entry's tag.
enum { CONTEXT_INDEX_SHIFT = 48, CONTEXT_TAG_SHIFT = 32 };

// A hash of a branch's address and the history that led to it.
static uint64_t context_of(const Predictor *predictor, uint64_t pc) {
    uint64_t mixed = (predictor->history & predictor->history_mask) * 0x9e3779b97f4a7c15u;
    return (mixed ^ mixed >> 32 ^ pc) * 0xd6e8feb86659fd93u;
}

// The next value of a two-bit saturating counter, which runs -2, -1, 1, 2. Zero is kept for "never seen".
static int8_t trained(int8_t bias, bool taken) {
    return taken ? (bias > 0 ? 2 : bias == -2 ? -1 : 1) : (bias < 0 ? -2 : bias == 2 ? 1 : -1);
}

static bool predict_direction(Predictor *predictor, const Instruction *branch, uint64_t pc, bool taken) {
    uint64_t context = context_of(predictor, pc);
    Direction *entry = &predictor->by_history[(context >> CONTEXT_INDEX_SHIFT) % DIRECTION_ENTRIES];
    int8_t *plain = &predictor->by_address[pc / branch->size % DIRECTION_ENTRIES];
    uint16_t tag = context >> CONTEXT_TAG_SHIFT;
    if (entry->tag != tag)
        *entry = (Direction){tag, 0};
    // A branch that has never been seen is predicted taken if it goes backwards, as a loop's does.
    bool guess = entry->bias ? entry->bias > 0 : *plain ? *plain > 0 : branch->backward;
    entry->bias = trained(entry->bias, taken);
    *plain = trained(*plain, taken);
    predictor->history = predictor->history << 1 | taken;
    return guess == taken;
}

static bool predict_target(Predictor *predictor, uint64_t pc, uint64_t next) {
    uint64_t context = context_of(predictor, pc);
    IndirectTarget *entry = &predictor->targets[(context >> CONTEXT_INDEX_SHIFT) % TARGET_ENTRIES];
    uint64_t *last = &predictor->last_targets[pc / 4 % TARGET_ENTRIES];
    uint64_t guess = entry->key == context ? entry->target : *last;
    *entry = (IndirectTarget){context, next};
    *last = next;
    // An indirect branch adds two bits to the history, which are a hash of its target.
    predictor->history = predictor->history << 2 ^ (next >> 2 ^ next >> 4 ^ next >> 6) % 4;
    return guess == next;
}

void predictor_push_return(Predictor *predictor, uint64_t address) {
    INVARIANT(predictor->return_depth <= RETURN_ENTRIES);
    predictor->returns[++predictor->return_top % RETURN_ENTRIES] = address;
    predictor->return_count += predictor->return_count < predictor->return_depth;
}

bool predictor_update(Predictor *predictor, const Instruction *branch, uint64_t pc, uint64_t next) {
    uint64_t after = pc + branch->size;
    switch (branch->branch) {
    case BRANCH_CONDITIONAL:
        return predict_direction(predictor, branch, pc, next != after);
    case BRANCH_CALL:
        predictor_push_return(predictor, after);
        return true;
    case BRANCH_INDIRECT_CALL:
        predictor_push_return(predictor, after);
        return predict_target(predictor, pc, next);
    case BRANCH_INDIRECT_JUMP:
        return predict_target(predictor, pc, next);
    case BRANCH_RETURN:
        if (!predictor->return_count)
            return false;
        predictor->return_count--;
        return predictor->returns[predictor->return_top-- % RETURN_ENTRIES] == next;
    default:
        return true;
    }
}
