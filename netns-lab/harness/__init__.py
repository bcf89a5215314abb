"""What all the tools share: their frame (checks), child processes, results and the test runner."""
