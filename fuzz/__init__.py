"""Fuzzing with AFL++, and the replay of its seeds and findings."""
