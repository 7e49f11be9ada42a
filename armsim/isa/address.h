// Computes the address of an access from its decoded operand and the registers. Unicorn's memory hooks could
// report addresses too, but they are slow and split accesses. Call these before the instruction executes.
#pragma once

#include "isa/register_file.h"

// Removes a pointer's tag. Linux has AArch64 ignore the top byte of every user-space address.
uint64_t untagged_address(uint64_t address);
// Returns the first byte that the AArch64 instruction at `pc` is about to touch. For SVE, see lanes.h.
uint64_t effective_address(const MemoryOperand *operand, const RegisterFile *file, uint64_t pc);
// A quicker form, for a load that has a base register and does not extend its index. `x` holds the general
// registers. It leaves a tag on: that address is in no region, so the caller falls back on effective_address.
uint64_t simple_address(const MemoryOperand *operand, const uint64_t *x);
// The AArch32 form, whose arithmetic wraps at 32 bits.
uint32_t effective_address_a32(const MemoryOperand *operand, const RegisterFile *file, uint32_t pc);
