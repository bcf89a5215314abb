"""Faults put into a scratch copy of the engine, to see whether the tests notice."""
