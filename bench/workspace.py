"""A whole box on a large checkout: beside `cp -a`, at ten times the size, and what it keeps.

The box runs `true`, in memory. The rows about size run a box, its `apply` and `rm` on many files,
on many folders with a .gitignore each, and with --branch on many commits, beside a tenth as many.
"""

import json
from functools import cache, partial
from pathlib import Path

import lab
from harness.results import Row

from .rounds import Comparison, Contenders, Sample
from .stage import Bench, Part, at_most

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


def growth(bench: Bench) -> Contenders:
    """A box that adds a line in every hundredth folder, and its apply."""
    @cache
    def checkout(count: int, with_rules: bool) -> Path:
        bench.need("git")
        folder = bench.folder()
        fill(folder, count, 1 if with_rules else 20, 1000)
        for source in list(folder.glob("*/*")) if with_rules else []:
            (source / ".gitignore").write_text(f"*.{source.name}\n/built\n")
        lab.give(folder)
        bench.run(*COMMIT_ALL, cwd=folder)
        return folder

    def round_trip(count: int, with_rules: bool) -> Sample:
        script = ("$0 box --name grown -- sh -c 'for f in */*/file*00.js; do echo >> $f; done'; "
                  "$0 apply grown; $0 rm grown")
        return bench.time(["sh", "-ec", script, lab.POSTERN], cwd=checkout(count, with_rules))

    return {f"{count:,} {what}": partial(round_trip, count, what == "ignore files")
            for count in (1_000, 10_000) for what in ("files", "ignore files")}


def commits(bench: Bench) -> Contenders:
    """The job imports a history, in which each commit changes one of a thousand files."""
    @cache
    def checkout() -> Path:
        bench.need("git")
        folder = bench.folder()
        fill(folder, 1000, 20, 1000)
        lab.give(folder)
        bench.run(*COMMIT_ALL, cwd=folder)
        return folder

    def round_trip(count: int) -> Sample:
        folder, history = checkout(), bench.folder() / "history"
        paths = sorted(path.relative_to(folder) for path in folder.glob("part*/*/*"))
        start = bench.run("git", "rev-parse", "HEAD", cwd=folder)
        history.write_text(f"reset refs/heads/side\nfrom {start}" + "".join(
            f"commit refs/heads/side\ncommitter a <a@example.test> {number + 10**9} +0000\n"
            f"data <<.\nstep {number}\n.\nM 644 inline {paths[number % len(paths)]}\n"
            f"data <<.\n{history} {number}\n.\n" for number in range(count)))
        script = ('$0 box --name long -- git fast-import --quiet < "$1"; '
                  "$0 apply long --branch agent --from side; $0 rm long")
        sample = bench.time(["sh", "-ec", script, lab.POSTERN, history], cwd=folder)
        brought = bench.run("git", "rev-list", "--count", "HEAD..agent", cwd=folder)
        sample.failures += int(brought) != count
        bench.run("sh", "-ec", "git branch -qD agent; git gc -q --prune=now", cwd=folder)
        return sample

    return {f"{count:,} commits": partial(round_trip, count) for count in (1_000, 10_000)}


def stopped_size(bench: Bench) -> Row:
    bench.need("git")
    folder = bench.folder()
    fill(folder, 20_000, 20, 20_000)
    lab.give(folder)
    bench.run(*COMMIT_ALL, cwd=folder)
    bench.run(lab.POSTERN, "box", "--name", "idle", "--", "git", "status", cwd=folder)
    runs = map(json.loads, bench.run(lab.POSTERN, "ls", "--json").splitlines())
    size = next(run["bytes"] for run in runs if run["name"] == "idle")
    return at_most("stopped-box", size / 2**20, 4, 0, "unchanged, of 20,000 files and 400 MB")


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

    @cache
    def home() -> dict[str, str]:
        """A user of Claude Code, who has a login, skills, conversations and npm's downloads."""
        folder = bench.folder()
        fill(folder / ".claude/skills", 100, 5, 4000)
        fill(folder / ".npm/_cacache", 5_000, 20, 1000)
        (folder / ".claude/settings.json").write_text('{"model": "opus"}')
        (folder / ".claude/.credentials.json").write_text(
            json.dumps({"claudeAiOauth": {"accessToken": f"made-up-{'0123456789' * 4}"}}))
        (folder / ".local/bin").mkdir(parents=True)
        (folder / ".local/bin/claude").symlink_to("/bin/sh")
        lab.give(folder)
        return {"HOME": str(folder), "PATH": f"{folder}/.local/bin:/usr/bin:/bin"}

    def agent() -> Sample:
        sample = bench.time(
            ["env", *map("=".join, home().items()), lab.POSTERN, "agent", "claude",
             "--preset", "npm", "--", "-c", "seq 150000 > ~/.claude/projects/talk"],
            cwd=checkout())
        sample.failures += "brought in skills, settings" not in bench.said()
        return sample

    def copy() -> Sample:
        target = bench.folder()
        sample = bench.time(["cp", "-a", ".", target], cwd=checkout())
        bench.run("find", target, "-mindepth", "1", "-delete")
        return sample

    return {"box": box, "agent": agent, "cp -a": copy, **growth(bench), **commits(bench)}


PART = Part(45, [
    Comparison("large-workspace", "box", "cp -a", "ms", 0.25),
    Comparison("large-workspace-agent", "agent", "cp -a", "ms", 0.25),
    Comparison("ten-times-the-files", "10,000 files", "1,000 files", "ms", 13),
    Comparison("ten-times-the-ignore-files", "10,000 ignore files", "1,000 ignore files", "ms", 13),
    Comparison("ten-times-the-commits", "10,000 commits", "1,000 commits", "ms", 13),
], contenders, {"stopped-box": stopped_size})
