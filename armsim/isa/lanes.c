#include "isa/lanes.h"

#include <string.h>

#include "isa/address.h"

// The address that a gather's or scatter's lane adds to the base.
static uint64_t lane_offset(const MemoryOperand *operand, const Lanes *lanes, const RegisterFile *file,
                            unsigned lane) {
    uint64_t index = 0;
    memcpy(&index, register_bytes(file, operand->index) + lane * lanes->width, lanes->width);
    if (operand->extend == EXTEND_UXTW)
        index = (uint32_t)index;
    else if (operand->extend == EXTEND_SXTW)
        index = (uint64_t)(int32_t)index;
    return index << operand->shift;
}

bool lane_is_active(const Lanes *lanes, const RegisterFile *file, unsigned lane) {
    unsigned bit = lane * lanes->width;
    return lanes->predicate == REGISTER_NONE ||
           register_bytes(file, lanes->predicate)[bit / 8] >> bit % 8 & 1;
}

uint64_t lanes_start(const MemoryOperand *operand, const Lanes *lanes, const RegisterFile *file) {
    uint64_t start = operand->base == REGISTER_NONE ? 0 : register_integer(file, operand->base);
    if (lanes->pattern != PATTERN_GATHER && operand->index != REGISTER_NONE)
        start += register_integer(file, operand->index) << operand->shift;
    // A contiguous access counts its offset in what one register transfers.
    unsigned unit =
        file->vector_bytes / lanes->width * (lanes->predicate == REGISTER_NONE ? 1 : operand->element);
    return start + (uint64_t)operand->offset * (lanes->pattern == PATTERN_CONTIGUOUS ? unit : 1);
}

unsigned active_runs(const MemoryOperand *operand, const Lanes *lanes, const RegisterFile *file,
                     Access *runs) {
    unsigned pattern = lanes->pattern, size = operand->size, count = 0;
    unsigned total = (pattern == PATTERN_QUADWORD ? 16 : file->vector_bytes) / lanes->width;
    uint64_t start = lanes_start(operand, lanes, file);
    for (unsigned lane = 0; lane < total; lane++) {
        if (!lane_is_active(lanes, file, lane))
            continue;
        uint64_t address = start;
        if (pattern != PATTERN_REPLICATE)
            address += pattern == PATTERN_GATHER ? lane_offset(operand, lanes, file, lane) : lane * size;
        address = untagged_address(address);
        bool may_grow = count > (lanes->faulting == FAULTING_FIRST);
        if (may_grow && runs[count - 1].address + runs[count - 1].size == address)
            runs[count - 1].size += size;
        else
            runs[count++] =
                (Access){address, size, operand->transfer, 0, operand->level, operand->non_temporal};
        if (pattern == PATTERN_REPLICATE)
            break;
    }
    return count;
}
