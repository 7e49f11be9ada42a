"""`make mutants`: measures how many wrong kernels `armsim check` catches."""
