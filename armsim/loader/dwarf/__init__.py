"""Source lines and C prototypes from DWARF, whichever object format carries it. Start with `debug_info.py`.

pyelftools parses the DWARF. Its objects have no types, so an `Any` named `entry`, `function` or `record` is
one of its debugging information entries (DIEs), and one named `unit` is a compilation unit.
"""
