"""Sweeps, which run and rank many variants of a kernel, and comparisons of two saved runs."""
