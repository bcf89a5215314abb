"""A box's start-up on a large checkout beside `cp -a`, and on an empty one beside bubblewrap."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import lab
from reports import results

SOURCE_FILES, IGNORED_FILES = 5_000, 100_000
BUBBLEWRAP = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
              "--tmpfs", "/tmp", "true"]


def fill(root: Path, count: int, per_folder: int, size: int) -> None:
    for number in range(count):
        folder = root / f"part{number // per_folder // 5}" / f"folder{number // per_folder}"
        if number % per_folder == 0:
            folder.mkdir(parents=True)
        (folder / f"file{number}.js").write_bytes(f"// {number}\n".encode().ljust(size, b"x"))


def run(argv: list[str], folder: Path) -> tuple[float, str]:
    """Milliseconds, and standard error."""
    started = time.perf_counter()
    done = subprocess.run(lab.as_user(argv), env=lab.environment(folder.parent / "home"),
                          cwd=folder, check=True, stdin=subprocess.DEVNULL, capture_output=True,
                          text=True, timeout=600)
    return (time.perf_counter() - started) * 1000, done.stderr


def make_checkout(folder: Path) -> None:
    fill(folder / "src", SOURCE_FILES, 20, 4000)
    fill(folder / "node_modules", IGNORED_FILES, 10, 1000)
    (folder / ".gitignore").write_text("node_modules\n")
    (folder / "node_modules/part7/.env").write_text("made up\n")
    lab.give(folder)
    run(["sh", "-ec", "git init -q; git add -A; git -c user.name=a -c user.email=a@example.test"
         " -c gc.auto=0 commit -qm start; git gc -q"], folder)


def compare(name: str, ours: list[float], peer: str, theirs: list[float],
            most: float) -> results.Row:
    ratio = statistics.median(ours) / statistics.median(theirs)
    return results.Row(name, "passed" if ratio <= most else "failed", f"beside {peer}", figures={
        "postern_ms": round(statistics.median(ours), 1),
        "peer_ms": round(statistics.median(theirs), 1),
        "ratio": round(ratio, 3), "target_ratio": most, "rounds": len(ours)})


def measure(root: Path, rounds: int) -> list[results.Row]:
    """Each box is timed whole: its start, `true`, and the search for changes."""
    box = [str(lab.POSTERN), "box", "--", "true"]
    large, empty = root / "large", root / "empty"
    for folder in (large, empty, root / "home"):
        folder.mkdir()
    lab.give(root)
    pairs = [(run(box, empty)[0], run(BUBBLEWRAP, empty)[0]) for _ in range(rounds * 20)]
    make_checkout(large)
    boxes, copies = [], []
    for number in range(rounds):
        milliseconds, said = run(box, large)
        if "node_modules/part7/.env" not in said:
            raise SystemExit(f"the credential in the ignored tree was not left out:\n{said}")
        boxes.append(milliseconds)
        copies.append(run(["cp", "-a", ".", f"../copy{number}"], large)[0])
    return [compare("large-workspace", boxes, "cp -a", copies, 0.25),
            compare("empty-workspace", [pair[0] for pair in pairs], "bubblewrap",
                    [pair[1] for pair in pairs], 2.5)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="each needs 500 MiB of scratch space")
    rounds = parser.parse_args().rounds
    lab.isolation.check()
    with tempfile.TemporaryDirectory(dir=lab.SCRATCH) as root:
        rows = measure(Path(root), rounds)
    for row in rows:
        print(f"{row.id} {row.detail}:", *(f"{key}={value}" for key, value in row.figures.items()))
    results.write("bench", rows, variant="workspace", command="make bench-workspace")
    print(results.summary(rows))
    return any(row.status == "failed" for row in rows)


if __name__ == "__main__":
    sys.exit(main())
