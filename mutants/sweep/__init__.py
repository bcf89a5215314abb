"""The fault sweep: each allocation and system call of a run fails in turn."""
