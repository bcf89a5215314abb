"""Each module is a part of `make machine-check`.

Its CHECKS are functions that take the Machine, and either raise Unexpected or say what they saw.
If it has a `prepare`, that runs first.
"""
