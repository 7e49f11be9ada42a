"""What kernels compute (workloads), and how each family of kernels is called to do it (conventions)."""
