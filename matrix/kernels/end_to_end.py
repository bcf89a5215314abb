"""Runs in a guest: netns-lab/run-tests for end-to-end tests, without the build.

usage: python3 -m matrix.kernels.end_to_end RESULT PATTERN...
"""

import sys

from harness import results
from harness.runner import modules
from harness.runner.__main__ import run_batches, unmatched
from harness.runner.batch import Build

if __name__ == "__main__":
    path, *patterns = sys.argv[1:]
    rows = run_batches(modules.end_to_end(Build("release"), patterns), jobs=1)
    rows += unmatched([f"e2e:{pattern}" for pattern in patterns], rows)
    results.write("tests", rows, path=path)
