"""Applies a -p1 diff in a scratch copy, and runs the tests that reach it, the quickest first.

exit status: 0 a test caught it; 1 none did; 2 it could not be tried.
"""

import argparse
import tempfile
from pathlib import Path

from harness import checks, process
from harness.checks import NoVerdict
from harness.results import ROOT, visible
from mutants.scratch import Scratch
from mutants.trial import reach, rounds
from mutants.trial.reach import Edits
from mutants.trial.verdict import Control, judge


def edits_of(patch: Path) -> Edits:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def git_apply(*options: str) -> str:
            done = process.run(["git", "apply", "-p1", *options, patch.resolve()], 60, cwd=folder,
                               env={"GIT_CEILING_DIRECTORIES": str(folder.parent)})
            if done.code != 0:
                raise NoVerdict(visible(f"{patch} does not apply as a -p1 diff:\n{done.tail()}"))
            return done.output

        files = [entry.split("\t", 2)[2] for entry in git_apply("--numstat", "-z").split("\0")[:-1]]
        for file in files:
            if not (ROOT / file).is_file() or not (ROOT / file).resolve().is_relative_to(ROOT) or (
                    ".." in Path(file).parts):
                raise NoVerdict(visible(f"{file}: a patch may only edit files that the tree has"))
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_bytes((ROOT / file).read_bytes())
        git_apply()
        return {file: (folder / file).read_bytes() if (folder / file).exists() else b""
                for file in files}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m mutants.trial", description=__doc__)
    parser.add_argument("patch", type=Path)
    edits = edits_of(parser.parse_args().patch)
    known = reach.load()
    tests = known.pick(edits)
    print(*known.caveats(), f"{len(tests)} of {len(known.tests)} mapped tests reach the patch.",
          sep="\n", flush=True)
    with tempfile.TemporaryDirectory(dir=ROOT / "build", prefix="trial-") as folder:
        Path(folder).chmod(0o755)
        edited, plain = (Scratch(Path(folder) / name, lenient=True) for name in ("edited", "plain"))
        verdict = judge(edited, Control(plain), edits, rounds.plan(tests, edits))
    for test, why in verdict.doubts.items():
        print(f"Not counted: {test}: {why}.")
    if not verdict.catch:
        print("No test caught it." + " It makes them hang, so no more were run." * verdict.hangs)
        return 1
    print(visible(verdict.catch.detail), f"Caught by {verdict.catch.id}", sep="\n")
    return 0


if __name__ == "__main__":
    checks.main("mutants-try", main)
