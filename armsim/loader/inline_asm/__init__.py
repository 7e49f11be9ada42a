"""Finds inline assembly that writes a register, an input or the flags without declaring it."""
