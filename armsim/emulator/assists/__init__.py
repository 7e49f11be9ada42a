"""Assisted instructions: those that armsim executes itself, in Unicorn's place.

table.py lists them, and the C files hold their handlers. docs/extending.md says how to add one.
"""
