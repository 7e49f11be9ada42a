"""Reads object files, archives, shared objects, executables and sources, and links them into an Image.

Start with `library.open_library`. It has `inputs` open each path, compiling sources with `toolchain`. The
table in `formats` recognises each file and presents it as an ObjectFile, which is all that the rest of the
loader sees of a format. A Library then finds functions in those files, and has the format's linker build an
Image to run each one in. `dwarf` supplies source lines and prototypes on demand.
"""
