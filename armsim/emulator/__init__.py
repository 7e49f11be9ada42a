"""Executes guest code. This is the only package that uses the Unicorn CPU emulator.

`emulator.py` runs a `CallJob` and returns an `Outcome` (both in `job.py`). Under it, a `Processor` joins an
`Engine`, which wraps Unicorn, to the hook (`hook.h`), which Unicorn calls before each instruction.
"""
