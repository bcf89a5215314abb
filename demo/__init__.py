"""The walk-through that `make demo` runs in the lab."""
