"""The prototypes of the routines in each architecture's pack.S."""

_ROWS = "void *to, const void *from, long rows, long columns, long to_stride, long from_stride"

CLEAR = "void armsim_clear(void *to, long bytes)"
COPY = f"void armsim_copy_rows({_ROWS})"
# The routine that adds rows, by NumPy's name for their type. Signed and unsigned integers share one.
ADD = {
    name: f"void armsim_add_{name.removeprefix('u')}({_ROWS})"
    for name in ("float16", "float32", "float64", "int32", "uint32")
}
# The routine that transposes, by the size of an element in bytes.
TRANSPOSE = {
    size: f"void armsim_transpose_{size}({_ROWS}, long batches, long to_step)" for size in (1, 2, 4, 8, 16)
}
