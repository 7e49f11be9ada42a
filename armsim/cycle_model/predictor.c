#include "cycle_model/predictor.h"

static uint64_t context_of(const Predictor *predictor, uint64_t pc) {
    uint64_t mixed = (predictor->history & predictor->history_mask) * 0x9e3779b97f4a7c15u;
    return (mixed ^ mixed >> 32 ^ pc) * 0xd6e8feb86659fd93u;
}

// A two-bit counter, with zero kept for "never seen".
static int8_t nudged(int8_t bias, bool taken) {
    return taken ? (bias > 0 ? 2 : bias == -2 ? -1 : 1) : (bias < 0 ? -2 : bias == 2 ? 1 : -1);
}

static bool predict_direction(Predictor *predictor, const Instruction *branch, uint64_t pc, bool taken) {
    uint64_t context = context_of(predictor, pc);
    Direction *entry = &predictor->by_history[(context >> 48) % DIRECTION_ENTRIES];
    int8_t *plain = &predictor->by_address[pc / branch->size % DIRECTION_ENTRIES];
    uint16_t tag = context >> 32;
    if (entry->tag != tag)
        *entry = (Direction){tag, 0};
    bool guess = entry->bias ? entry->bias > 0 : *plain ? *plain > 0 : branch->backward;
    entry->bias = nudged(entry->bias, taken);
    *plain = nudged(*plain, taken);
    predictor->history = predictor->history << 1 | taken;
    return guess == taken;
}

static bool predict_target(Predictor *predictor, uint64_t pc, uint64_t next) {
    uint64_t context = context_of(predictor, pc);
    IndirectTarget *entry = &predictor->targets[(context >> 48) % TARGET_ENTRIES];
    uint64_t *last = &predictor->last_targets[pc / 4 % TARGET_ENTRIES];
    uint64_t guess = entry->key == context ? entry->target : *last;
    *entry = (IndirectTarget){context, next};
    *last = next;
    predictor->history = predictor->history << 2 ^ (next >> 2 ^ next >> 4 ^ next >> 6) % 4;
    return guess == next;
}

void predictor_push_return(Predictor *predictor, uint64_t address) {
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
