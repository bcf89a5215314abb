"""Runs AFL++ on each target, keeps what it finds, and adds the run to the target's totals.

The corpus stays in build/afl/corpus/. A target's verdict is that of its latest run. Its seconds are
wall-clock time, so on a busy machine its executions say more.
"""

import argparse
import fcntl
import hashlib
import shutil
import tempfile
from pathlib import Path

from fuzz import replay
from fuzz.replay import FUZZ
from harness import checks, process, results
from harness.results import ROOT, Row

BUILD = ROOT / "build" / "afl"
TOTALS = ("seconds", "executions", "findings")
MAX_FINDINGS_KEPT = 5
START_UP_SECONDS = 600
# Shorter runs have a result of their own, so that publishing one replaces no full run.
FULL_RUN_SECONDS = 300

# With these AFL++ takes the host as it is: any core_pattern, any governor, no free core.
AFL_SWITCHES = {
    "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES": "1", "AFL_SKIP_CPUFREQ": "1", "AFL_NO_AFFINITY": "1",
    "AFL_NO_UI": "1", "AFL_FAST_CAL": "1", "AFL_FORKSRV_INIT_TMOUT": "120000",
    # Leaks are looked for afterwards, in one replay of the whole corpus.
    "ASAN_OPTIONS": "abort_on_error=1:symbolize=0:detect_leaks=0:malloc_context_size=0:"
                    "quarantine_size_mb=16",
    "UBSAN_OPTIONS": "halt_on_error=1:abort_on_error=1:symbolize=0",
}


def keep(inputs: list[Path], folder: Path) -> None:
    """Names each copy by its content, so that none is kept twice."""
    for path in inputs:
        folder.mkdir(parents=True, exist_ok=True)
        content = path.read_bytes()
        (folder / hashlib.sha256(content).hexdigest()[:16]).write_bytes(content)


def run_afl(program: Path, corpus: Path, output: Path, seconds: int) -> process.Finished:
    dictionary = FUZZ / "dictionaries" / f"{program.name}.dict"
    return process.run(["afl-fuzz", "-i", str(corpus), "-o", str(output), "-V", str(seconds),
                        "-t", "5000", "-m", "none",
                        *(["-x", str(dictionary)] if dictionary.exists() else []),
                        "--", str(program)], seconds + START_UP_SECONDS, env=AFL_SWITCHES)


def read_figures(stats_file: Path) -> dict[str, int]:
    pairs = (line.partition(":") for line in stats_file.read_text().splitlines())
    stats = {key.strip(): value.strip() for key, _, value in pairs}
    return {"seconds": int(stats["run_time"]), "executions": int(stats["execs_done"]),
            "edges": int(stats["edges_found"]), "corpus": int(stats["corpus_count"])}


def examine(program: Path, output: Path, corpus: Path) -> Row:
    """Every crash counts. A hang counts if it is also one in processor time."""
    found = sorted(output.glob("crashes/id*"))
    found += [path for path in sorted(output.glob("hangs/id*")) if replay.failure(program, [path])]
    found = sorted(found, key=lambda path: path.stat().st_size)
    keep(found[:MAX_FINDINGS_KEPT], FUZZ / "findings" / program.name)
    shutil.rmtree(corpus)
    keep(sorted(output.glob("queue/id*")), corpus)
    problem = replay.failure(program, replay.kept_inputs(program.name) + replay.files_in(corpus))
    if found and not problem:
        problem = f"a crash in fuzz/findings/{program.name}/ does not repeat by itself"
    return Row(program.name, "failed" if problem else "passed", problem,
               figures={**read_figures(output / "fuzzer_stats"), "findings": len(found)})


def fuzz(target: str, seconds: int) -> Row:
    program, corpus = BUILD / "fuzz" / target, BUILD / "corpus" / target
    if (known := replay.judge(program)).status == "failed":
        return Row(target, "failed", known.detail)
    keep(replay.kept_inputs(target), corpus)
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        # A copy, so that a build during the run does not change what the findings are tried on.
        program = Path(shutil.copy(program, folder))
        output = Path(folder) / "afl-output"
        finished = run_afl(program, corpus, output, seconds)
        if finished.code != 0:
            return Row(target, "failed", f"afl-fuzz: {finished.ending()}\n{finished.tail(15)}")
        return examine(program, output / "default", corpus)


def add_up(earlier: list[Row], row: Row) -> list[Row]:
    """The latest verdict, with the totals of all runs."""
    rows = {each.id: each for each in earlier}
    before = rows[row.id].figures if row.id in rows else {}
    totals = {key: before.get(key, 0) + row.figures.get(key, 0) for key in TOTALS}
    rows[row.id] = Row(row.id, row.status, row.detail, figures={**before, **row.figures, **totals})
    return [rows[name] for name in sorted(rows)]


def record(row: Row, seconds: int) -> None:
    variant = "short" if seconds < FULL_RUN_SECONDS else ""
    file = results.directory() / ("fuzz-short.json" if variant else "fuzz.json")
    with open(BUILD / "results.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        rows = [each for each in add_up(results.read(file).rows if file.exists() else [], row)
                if (FUZZ / "targets" / f"{each.id}.c").exists()]
        totals = {key: sum(each.figures[key] for each in rows) for key in TOTALS}
        results.write("fuzz", rows, figures={"targets": len(rows), **totals}, variant=variant,
                      command=f"make fuzz FUZZ_SECONDS={seconds}" if variant else "make fuzz")


def fuzz_and_record(target: str, seconds: int) -> Row:
    row = fuzz(target, seconds)
    record(row, seconds)
    return row


def main() -> list[Row]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, required=True, help="for each target")
    parser.add_argument("--jobs", type=int, default=1, help="targets at once")
    parser.add_argument("targets", nargs="+")
    options = parser.parse_args()
    if options.seconds < 1 or options.jobs < 1:
        parser.error("FUZZ_SECONDS and JOBS must be at least 1")
    print(f"fuzzing {len(options.targets)} targets for {options.seconds} s each, "
          f"{options.jobs} at a time", flush=True)
    return checks.shown(checks.in_parallel(lambda name: fuzz_and_record(name, options.seconds),
                                           options.targets, options.jobs))


if __name__ == "__main__":
    checks.main("fuzz", main)
