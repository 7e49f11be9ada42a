"""Presents results: one module for each output format, and the pieces that the formats share.

A report only reads a finished Run, sweep or comparison, and never simulates. `terminal` and `html` are the
main reports of a Run, and take their wording from `summary` so that they agree.
"""
