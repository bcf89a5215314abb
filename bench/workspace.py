"""A whole box on a large checkout, beside `cp -a`."""

from functools import cache
from pathlib import Path

import lab

from .rounds import Comparison, Contenders, Sample
from .stage import Bench, Part

SOURCE_FILES, IGNORED_FILES = 5_000, 100_000
CREDENTIAL = "node_modules/part7/.env"
COMMIT_ALL = ["sh", "-ec", "git init -q; git add -A; git -c user.name=a -c gc.auto=0 "
              "-c user.email=a@example.test commit -qm start; git gc -q"]


def fill(root: Path, count: int, per_folder: int, size: int) -> None:
    for number in range(count):
        if number % per_folder == 0:
            folder = root / f"part{number // per_folder // 5}" / f"folder{number // per_folder}"
            folder.mkdir(parents=True)
        (folder / f"file{number}.js").write_bytes(f"// {number}\n".encode().ljust(size, b"x"))


def contenders(bench: Bench) -> Contenders:
    @cache
    def checkout() -> Path:
        bench.need("git")
        folder = bench.folder()
        fill(folder / "src", SOURCE_FILES, 20, 4000)
        fill(folder / "node_modules", IGNORED_FILES, 10, 1000)
        (folder / ".gitignore").write_text("node_modules\n")
        (folder / CREDENTIAL).write_text("made up\n")
        lab.give(folder)
        bench.run(*COMMIT_ALL, cwd=folder)
        return folder

    def box() -> Sample:
        sample = bench.time([lab.POSTERN, "box", "--", "true"], cwd=checkout())
        sample.failures += CREDENTIAL not in bench.said()
        return sample

    def copy() -> Sample:
        target = bench.folder()
        sample = bench.time(["cp", "-a", ".", target], cwd=checkout())
        bench.run("find", target, "-mindepth", "1", "-delete")
        return sample

    return {"box": box, "cp -a": copy}


PART = Part(3, [Comparison("large-workspace", "box", "cp -a", "ms", 0.25)], contenders)
