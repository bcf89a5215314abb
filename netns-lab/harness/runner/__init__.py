"""Runs every kind of test by one scheme of ids; see netns-lab/run-tests --help."""
