"""Runs every kind of test by one scheme of ids; see tools/run-tests --help."""
