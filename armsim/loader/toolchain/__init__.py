"""Compiles sources into objects. Nothing here is needed to run a file that is already built."""
