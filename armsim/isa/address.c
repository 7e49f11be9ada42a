#include "isa/address.h"

uint64_t untagged_address(uint64_t address) {
    return address >> 55 & 1 ? address : address << 8 >> 8;
}

uint64_t effective_address(const MemoryOperand *operand, const RegisterFile *file, uint64_t pc) {
    uint64_t address = operand->base == REGISTER_NONE ? pc : register_integer(file, operand->base);
    if (operand->index != REGISTER_NONE) {
        uint64_t index = register_integer(file, operand->index);
        if (operand->extend == EXTEND_UXTW)
            index = (uint32_t)index;
        else if (operand->extend == EXTEND_SXTW)
            index = (uint64_t)(int32_t)index;
        address += index << operand->shift;
    }
    address = untagged_address(address + (uint64_t)operand->offset);
    return operand->transfer == TRANSFER_ZERO ? address & -(uint64_t)operand->size : address;
}

// A tag stays on. Such an address is in no region, so the caller falls back on effective_address.
uint64_t simple_address(const MemoryOperand *operand, const uint64_t *x) {
    uint64_t address = x[operand->base] + (uint64_t)operand->offset;
    return operand->index == REGISTER_NONE ? address : address + (x[operand->index] << operand->shift);
}

static uint32_t shifted_index(const MemoryOperand *operand, const RegisterFile *file) {
    uint64_t index = register_integer(file, operand->index);
    switch (operand->shift_kind) {
    case SHIFT_LSR:
        return index >> operand->shift;
    case SHIFT_ASR:
        return (int64_t)(int32_t)index >> operand->shift;
    case SHIFT_ROR:
        return (index << 32 | index) >> operand->shift;
    case SHIFT_RRX:
        return (register_read(file, REGISTER_FLAGS).low >> 29 << 32 | index) >> 1;
    default:
        return index << operand->shift;
    }
}

uint32_t effective_address_a32(const MemoryOperand *operand, const RegisterFile *file, uint32_t pc) {
    uint32_t address = operand->base == REGISTER_NONE ? pc : register_integer(file, operand->base);
    if (operand->aligns_pc)
        address &= ~3u;
    if (operand->index != REGISTER_NONE) {
        uint32_t index = shifted_index(operand, file);
        address += operand->subtracts ? -index : index;
    }
    return address + operand->offset;
}
