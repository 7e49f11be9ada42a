#include "isa/lanes.h"

#include <limits.h>
#include <string.h>

#include "invariant.h"
#include "isa/address.h"

// Returns what one lane of a gather's or scatter's index vector adds to the base.
static uint64_t lane_offset(const MemoryOperand *operand, const Lanes *lanes, const RegisterFile *file,
                            unsigned lane) {
    uint64_t index = 0;
    INVARIANT(lanes->width <= sizeof index);
    memcpy(&index, register_bytes(file, operand->index) + lane * lanes->width, lanes->width);
    if (operand->extend == EXTEND_UXTW)
        index = (uint32_t)index;
    else if (operand->extend == EXTEND_SXTW)
        index = (uint64_t)(int32_t)index;
    return index << operand->shift;
}

// A predicate has a bit for each byte of a vector, and a lane is governed by the bit of its first byte.
bool lane_is_active(const Lanes *lanes, const RegisterFile *file, unsigned lane) {
    unsigned bit = lane * lanes->width;
    return lanes->predicate == REGISTER_NONE ||
           register_bytes(file, lanes->predicate)[bit / CHAR_BIT] >> bit % CHAR_BIT & 1;
}

uint64_t lanes_start(const MemoryOperand *operand, const Lanes *lanes, const RegisterFile *file) {
    uint64_t start = operand->base == REGISTER_NONE ? 0 : register_integer(file, operand->base);
    if (lanes->pattern != PATTERN_GATHER && operand->index != REGISTER_NONE)
        start += register_integer(file, operand->index) << operand->shift;
    // The offset of a contiguous access ("mul vl") is in units of the bytes that one register transfers. Only
    // ldr and str have no predicate, and each of their lanes is one byte in memory.
    unsigned unit =
        file->vector_bytes / lanes->width * (lanes->predicate == REGISTER_NONE ? 1 : operand->element);
    return start + (uint64_t)operand->offset * (lanes->pattern == PATTERN_CONTIGUOUS ? unit : 1);
}

unsigned active_runs(const MemoryOperand *operand, const Lanes *lanes, const RegisterFile *file,
                     Access *runs) {
    unsigned pattern = lanes->pattern, size = operand->size, count = 0;
    unsigned total = (pattern == PATTERN_QUADWORD ? QUADWORD_BYTES : file->vector_bytes) / lanes->width;
    uint64_t start = lanes_start(operand, lanes, file);
    for (unsigned lane = 0; lane < total; lane++) {
        if (!lane_is_active(lanes, file, lane))
            continue;
        uint64_t address = start;
        if (pattern != PATTERN_REPLICATE)
            address += pattern == PATTERN_GATHER ? lane_offset(operand, lanes, file, lane) : lane * size;
        address = untagged_address(address);
        // The first run of a first-fault load must stay one lane long, since only that lane may fault.
        bool may_grow = count > (lanes->faulting == FAULTING_FIRST);
        if (may_grow && runs[count - 1].address + runs[count - 1].size == address)
            runs[count - 1].size += size;
        else
            runs[count++] =
                (Access){address, size, operand->transfer, 0, operand->level, operand->non_temporal};
        if (pattern == PATTERN_REPLICATE)
            break;
    }
    INVARIANT(count <= MAX_RUNS);
    return count;
}
