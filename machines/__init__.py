"""Postern on the machines that users have: other distributions, and one whole emulated machine."""
