"""Turns an instruction's encoding into an `Instruction`: its registers, memory operand, cost class and
features.

`decoder.py` is the way in, and `a64/` and `a32/` hold what differs between the architectures. This is the
only package that uses the Capstone disassembler. The C files evaluate a decoded instruction against the
guest's registers, to find its address or to test its condition.
"""
