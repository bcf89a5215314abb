"""What the user does in each distribution. A step gives one row."""

import re
import shlex
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from harness import process, results
from harness.results import Row
from machines.distro.system import System

# The row's status and detail.
Outcome = tuple[str, str]
Step = Callable[[System], Outcome]

SUITES = {"13": "trixie", "testing": "testing", "12": "bookworm"}
RUNS_A_BOX = "e2e:packaging.long_installed"
RESULT = "--json build/results/step.json"
FAILURES_NAMED = 20


def demo(system: System) -> Outcome:
    done = system.run("make demo", "demo")
    return _failure(done) if done.code != 0 else ("passed", "`make demo` ran to its end")


def test(system: System) -> Outcome:
    """With a whole run in the system's memory, only what has not passed since is run."""
    whole = system.memory.get("whole")
    if not whole:
        done, rows = _tests(system, "make test", "test", "tests")
        whole = {"source": system.source, "summary": results.summary(rows), "repeated_on": "",
                 "failed": _failed(rows)}
    elif whole["failing"]:
        # A failed fixture has a row of its own, and so has each test that it kept from running.
        ids = shlex.join(name for name in [*whole["failing"], *whole["skips"]] if " " not in name)
        done, rows = _tests(system, f"make test ONLY={shlex.quote(f'{RESULT} {ids}')}", "again")
        whole = {**whole, "repeated_on": system.source}
    else:
        return _outcome_of(whole)
    failing = _failed(rows)
    if not rows or "build" in failing or (done.code != 0 and not failing):
        return _failure(done)
    skips = {row.id: row.detail for row in rows if row.status == "skipped"}
    system.remember("whole", {**whole, "failing": failing, "skips": skips})
    return _outcome_of(system.memory["whole"])


def _outcome_of(whole: dict[str, Any]) -> Outcome:
    said = f"A whole `make test` gave {whole['summary']}{_named('Failed', whole['failed'])}"
    if whole["repeated_on"]:
        said += (f". Only what had not passed was run again, last on source {whole['repeated_on']},"
                 f" which leaves {len(whole['failing'])} failed and {len(whole['skips'])} skipped"
                 + _named("Still failing", whole["failing"]))
    reasons = [f"{why} ({count})" for why, count in Counter(whole["skips"].values()).most_common()]
    return "failed" if whole["failing"] else "passed", said + _named("Skipped", reasons)


def package(system: System) -> Outcome:
    return _all_pass(system, "package", "built, installed with apt, ran a box, and was purged", f"""
        rm -f build/postern_*.deb
        make deb
        sudo apt-get -qq install --no-install-recommends ./build/postern_*.deb
        trap 'sudo apt-get -qq purge postern' EXIT
        POSTERN=/usr/bin/postern netns-lab/run-tests {RESULT} {RUNS_A_BOX}""")


def compiler(name: str, program: str, system: System) -> Outcome:
    """Into a folder of its own, since make does not know which compiler made an object."""
    status, detail = _all_pass(system, name, "built Postern, which ran a box", f"""
        {_borrow(name)}
        {program} --version >build/compiler
        make -kj"$(nproc)" CC={program} OUT=build/{name} all
        # The test hides the clone.
        rm -rf ~/{name}
        install -Dt ~/{name} build/{name}/postern*
        POSTERN=~/{name}/postern netns-lab/run-tests {RESULT} {RUNS_A_BOX}""")
    version = system.run("head -n 1 build/compiler; rm build/compiler", "version", online=False)
    return status, f"{version.tail(1)}: {detail}" if version.code == 0 else detail


def witness(system: System) -> Outcome:
    return _all_pass(system, "witness", "litewitness cosigned a growing log and refused a fork; "
                     "`verify` took its cosignature and refused a changed one", f"""
        {_borrow("witness")}
        netns-lab/run-tests {RESULT} e2e:machines.long_witness""")


STEPS: dict[str, Step] = {
    **{f"{name}/{step.__name__}": step for name in SUITES for step in (demo, test, package)},
    "testing/witness": witness,
    "testing/clang": partial(compiler, "clang", "clang"),
    "13/ubuntu-defaults": partial(compiler, "ubuntu-defaults", "machines/distro/ubuntu-gcc"),
}


def _borrow(group: str) -> str:
    """Installs the group until the script ends: the README's commands must do without it."""
    return f"""
        netns-lab/packages build lab
        mkdir -p build
        borrowed=$(netns-lab/packages --missing {group})
        trap 'sudo apt-get -qq autopurge $borrowed >/dev/null' EXIT
        netns-lab/packages {group}"""


def _tests(system: System, script: str, log: str,
           result: str = "step") -> tuple[process.Finished, list[Row]]:
    done = system.run(f"rm -f build/results/{result}.json\n{script}", log)
    return done, system.take_rows(result, log)


def _all_pass(system: System, log: str, detail: str, script: str) -> Outcome:
    """A test that was skipped here would leave the step with nothing to show."""
    done, rows = _tests(system, script, log)
    if done.code != 0 or {row.status for row in rows} != {"passed"}:
        return _failure(done)
    return "passed", detail


def _failure(done: process.Finished) -> Outcome:
    errors = re.findall(r"(?m)^.*\berror: .*$", done.output)[:FAILURES_NAMED]
    return "failed", "\n".join([done.ending(), *errors, done.tail(15)])


def _failed(rows: list[Row]) -> list[str]:
    return [row.id for row in rows if row.status == "failed"]


def _named(what: str, ids: list[str]) -> str:
    more = f" and {len(ids) - FAILURES_NAMED} more" if len(ids) > FAILURES_NAMED else ""
    return f". {what}: {'; '.join(ids[:FAILURES_NAMED])}{more}" if ids else ""
