"""The load scenarios that `make stress` runs."""
