"""Turns a C prototype and Python arguments into the registers, stack bytes and memory of a call.

`prototype.parse_prototype` reads the C text into the types of `types`. `aapcs64.place` or `aapcs32.place`
says which registers and stack slots each parameter takes. `layout.lay_out` then does the rest: `arguments`
checks and encodes the values, `blocks` gives the memory that they point to its guest addresses, and the
result is a Layout, which the emulator loads. Nothing here touches the emulator itself.
"""
