"""Mutants of the parsers and the policy that a program makes, and the unit tests must kill."""
