"""The library functions, such as malloc and expf, that armsim supplies to a kernel in Python."""
