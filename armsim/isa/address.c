#include "isa/address.h"

#include "invariant.h"

// The top byte of an address is its tag, and the bit below that is set only in the kernel's addresses.
enum { ADDRESS_TAG_BITS = 8, KERNEL_HALF_BIT = 55 };
enum { A32_REGISTER_BITS = 32, A32_WORD_BYTES = 4 };

uint64_t untagged_address(uint64_t address) {
    return address >> KERNEL_HALF_BIT & 1 ? address : address << ADDRESS_TAG_BITS >> ADDRESS_TAG_BITS;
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
    // dc zva clears the whole aligned block that contains the address.
    return operand->transfer == TRANSFER_ZERO ? address & -(uint64_t)operand->size : address;
}

uint64_t simple_address(const MemoryOperand *operand, const uint64_t *x) {
    INVARIANT(operand->base <= REGISTER_SP && operand->extend == EXTEND_NONE);
    uint64_t address = x[operand->base] + (uint64_t)operand->offset;
    return operand->index == REGISTER_NONE ? address : address + (x[operand->index] << operand->shift);
}

// The index is held in 64 bits, so that a shift by 32 is defined and a rotation is a single shift.
static uint32_t shifted_index(const MemoryOperand *operand, const RegisterFile *file) {
    uint64_t index = register_integer(file, operand->index);
    switch (operand->shift_kind) {
    case SHIFT_LSR:
        return index >> operand->shift;
    case SHIFT_ASR:
        return (int64_t)(int32_t)index >> operand->shift;
    case SHIFT_ROR:
        return (index << A32_REGISTER_BITS | index) >> operand->shift;
    case SHIFT_RRX: // The carry flag lands just above the index, and is shifted into its top bit.
        return (register_read(file, REGISTER_FLAGS).low >> FLAG_C_BIT << A32_REGISTER_BITS | index) >> 1;
    default:
        return index << operand->shift;
    }
}

uint32_t effective_address_a32(const MemoryOperand *operand, const RegisterFile *file, uint32_t pc) {
    uint32_t address = operand->base == REGISTER_NONE ? pc : register_integer(file, operand->base);
    if (operand->aligns_pc)
        address &= -(uint32_t)A32_WORD_BYTES;
    if (operand->index != REGISTER_NONE) {
        uint32_t index = shifted_index(operand, file);
        address += operand->subtracts ? -index : index;
    }
    return address + operand->offset;
}
