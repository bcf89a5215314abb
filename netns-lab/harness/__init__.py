"""The test runner and the house-rule checks."""
