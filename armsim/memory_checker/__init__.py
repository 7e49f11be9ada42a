"""Checks each memory access for bounds and alignment, and explains reliance on undefined values.

While the guest runs, bounds.c compares each access with the table of `regions.py` and logs raw events.
Afterwards `diagnosis.py` words those as findings. `poison.py` fills what is undefined, and `undefined.py`
words the finding if the result turns out to depend on it.
"""
