"""Chooses the function that the user means, runs it through its convention, and judges the result."""
