"""Arm code that armsim links in beside a kernel, and that runs and is timed as the kernel is.

It has memcpy and its kin, access to thread storage, the driver that makes a series of calls, and the routines
that pack a micro-kernel's operands. Each architecture's folder holds the assembly, and its machine code as
text.
"""
