"""Tries an edit that names no test, on the tests that coverage shows to reach it."""
