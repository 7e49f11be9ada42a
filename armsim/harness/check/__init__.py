"""`armsim check`: runs kernels over the shapes and placements at which kernels go wrong."""
