"""Everything that knows ELF: its reader, its relocations, and a static and a dynamic linker.

The rest of the loader reaches this package only through its row in loader/formats.py. Start with `object.py`,
which presents an ELF file as an ObjectFile, and `linker.py`, which makes an Image of several.
"""
