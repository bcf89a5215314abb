"""What the user does in each distribution. A step gives one row."""

import re
import shlex
from collections.abc import Callable
from functools import partial

from harness import process, results
from harness.results import Row
from machines.distro.system import System

# The row's status and detail.
Outcome = tuple[str, str]
Step = Callable[[System], Outcome]

SUITES = {"testing": "testing", "13": "trixie", "12": "bookworm"}
RUNS_A_BOX = "e2e:packaging.long_installed"
RESULT = "--json build/results/step.json"
FAILURES_NAMED = 20


def demo(system: System) -> Outcome:
    done = system.run("make demo", "demo")
    return _failure(done) if done.code != 0 else ("passed", "`make demo` ran to its end")


def test(system: System) -> Outcome:
    """With a whole run in the system's memory, only what has not passed in it is run."""
    if whole := system.memory.get("whole"):
        return _test_again(system, whole["source"], whole["summary"], whole["failed"])
    done, rows = _tests(system, "make test", "test", "tests")
    failed = [row.id for row in rows if row.status == "failed"]
    if not rows or "build" in failed or (done.code != 0 and not failed):
        return _failure(done)
    system.remember("whole", {"source": system.source, "summary": results.summary(rows),
                              "failed": failed})
    return ("failed" if failed else "passed",
            f"`make test`: {results.summary(rows)}{_named('Failed', failed)}")


def _test_again(system: System, source: str, summary: str, failed: list[str]) -> Outcome:
    said = f"A whole `make test` of source {source} gave {summary}"
    if not failed:
        return "passed", f"{said}. It was not run again"
    # A failed fixture has a row of its own, and so has each test that it kept from running.
    ids = shlex.join(name for name in failed if " " not in name)
    done, rows = _tests(system, f"make test ONLY={shlex.quote(f'{RESULT} {ids}')}", "test-again")
    if not rows:
        return _failure(done)
    still = [row.id for row in rows if row.status == "failed"]
    named = _named("Still failing", still) or _named("They were", failed)
    return ("passed" if done.code == 0 and not still else "failed",
            f"{said}. Only those that failed were run again, on source {system.source}: "
            f"{results.summary(rows)}{named}")


def package(system: System) -> Outcome:
    return _all_pass(system, "package", "built, installed with apt, ran a box, and was purged", f"""
        rm -f build/postern_*.deb
        make deb
        sudo apt-get -qq install --no-install-recommends ./build/postern_*.deb
        trap 'sudo apt-get -qq purge postern' EXIT
        POSTERN=/usr/bin/postern netns-lab/run-tests {RESULT} {RUNS_A_BOX}""")


def compiler(name: str, program: str, system: System) -> Outcome:
    """Into a folder of its own, since make does not know which compiler made an object."""
    version = f"{program} --version | head -n 1"
    status, detail = _all_pass(system, name, "built Postern, which ran a box", f"""
        netns-lab/packages build lab {name}
        rm -rf ~/{name}
        make -j"$(nproc)" CC={program} OUT=~/{name} all
        POSTERN=~/{name}/postern netns-lab/run-tests {RESULT} {RUNS_A_BOX}""")
    return status, f"{system.run(version, 'version', online=False).tail(1)}: {detail}"


def witness(system: System) -> Outcome:
    return _all_pass(system, "witness", "litewitness cosigned a growing log and refused a fork; "
                     "`verify` took its cosignature and refused a changed one", f"""
        netns-lab/packages build lab witness
        netns-lab/run-tests {RESULT} e2e:machines.long_witness""")


STEPS: dict[str, Step] = {
    **{f"{name}/{step.__name__}": step for name in SUITES for step in (demo, test, package)},
    # These come last, because they install what the README's commands must do without.
    "testing/witness": witness,
    "testing/clang": partial(compiler, "clang", "clang"),
    "13/ubuntu-defaults": partial(compiler, "ubuntu-defaults", "machines/distro/ubuntu-gcc"),
}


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


def _named(what: str, ids: list[str]) -> str:
    more = f" and {len(ids) - FAILURES_NAMED} more" if len(ids) > FAILURES_NAMED else ""
    return f". {what}: {', '.join(ids[:FAILURES_NAMED])}{more}" if ids else ""
