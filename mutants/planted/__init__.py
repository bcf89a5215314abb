"""Faults written by hand, a TOML file for each topic, and the tool that plants them."""
