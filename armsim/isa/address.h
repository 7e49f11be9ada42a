// Address arithmetic. Unicorn's memory hooks are slow and split accesses, so armsim computes its own.
#pragma once

#include "isa/register_file.h"

// Linux has AArch64 ignore the top byte of an address in the lower half, which bit 55 selects.
uint64_t untagged_address(uint64_t address);
// The first byte that the instruction at `pc` is about to touch.
uint64_t effective_address(const MemoryOperand *operand, const RegisterFile *file, uint64_t pc);
// The same, for a load with a base register and no extension of its index.
uint64_t simple_address(const MemoryOperand *operand, const uint64_t *x);
uint32_t effective_address_a32(const MemoryOperand *operand, const RegisterFile *file, uint32_t pc);
