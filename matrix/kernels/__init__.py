"""Runs the matrix on other kernels, in emulated machines with no network card."""
