"""Runs a whole Linux program on the emulator, and makes a Run of it."""
