"""Runs the matrix, or end-to-end tests, on Debian's kernel in emulated machines."""

import argparse
import fcntl
import os
import platform
import re
import shutil
from functools import partial

from harness import checks, results
from harness.checks import NoVerdict
from matrix.kernels import checkout, emulator, parts, root, tool
from matrix.kernels.checkout import Checkout
from matrix.kernels.guests import GUESTS, Guest
from matrix.kernels.parts import Part


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m matrix.kernels", description=__doc__)
    parser.add_argument("what", choices=("matrix", "tests"))
    parser.add_argument("--guest", action="append", choices=GUESTS)
    parser.add_argument("--wall", action="append", choices=parts.WALLS)
    parser.add_argument("--user", action="append", choices=parts.USERS)
    parser.add_argument("--row", action="append", default=[], help="an id, or a shell pattern")
    parser.add_argument("--test", action="append", default=[], metavar="e2e:MODULE[.CLASS[.TEST]]")
    parser.add_argument("--again", action="store_true", help="forget the parts that passed")
    options = parser.parse_args()
    for test in options.test:
        if not re.fullmatch(r"e2e:[\w.]+", test):
            parser.error(f"{test!r} is no end-to-end test, such as e2e:cli.test_doctor")
    if options.test if options.what == "matrix" else options.wall or options.user or options.row:
        parser.error("--test goes with tests; --wall, --user and --row go with matrix")
    return options


def chosen_parts(options: argparse.Namespace) -> list[Part]:
    if options.what == "tests":
        return parts.of_tests([test.removeprefix("e2e:") for test in options.test] or parts.TESTS)
    return parts.of_matrix(options.wall or parts.WALLS, options.user or parts.USERS, options.row)


def write_result(guest: Guest, built: Checkout, what: str) -> None:
    """One result for the guest, from the whole parts that have been run on these files."""
    whole = parts.of_matrix() if what == "matrix" else parts.of_tests()
    found = {part: parts.kept(part.file(guest.folder / "parts", built.digest)) for part in whole}
    if not (ran := [result for result in found.values() if result]):
        return
    version = tool.run(f"qemu-system-{guest.machine}", "--version").split()[3]
    name, target = (("kernels", "matrix-kernels") if what == "matrix"
                    else ("kernel-tests", "test-kernels"))
    results.write(name, parts.merge(found), variant=guest.name,
                  command=f"make {target} GUEST={guest.name}",
                  origin={"kernel": ran[0].origin["kernel"], "commit": built.commit,
                          "compiler": built.compiler,
                          "machine": f"QEMU {version}, emulated {guest.processor}, "
                                     f"{guest.machine}, 1 core"})


def run_guest(guest: Guest, options: argparse.Namespace) -> list[results.Row]:
    built = checkout.build(guest, root.prepare(guest))
    folder = guest.folder / "parts"
    if options.again and folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(exist_ok=True)
    found: dict[Part, results.Result | None] = {}
    for part in chosen_parts(options):
        log = folder / f"{part.name}.log"
        print(f"{guest.name}: {part.name} (its console is {results.scrub(log)})", flush=True)
        found[part] = result = parts.complete(
            part.file(folder, built.digest), partial(emulator.run, guest, built, part.command, log))
        checks.shown(row for row in result.rows if row.status != "passed")
        print(f"  {results.summary(result.rows)}, in {result.figures['seconds']} s", flush=True)
        write_result(guest, built, options.what)
    return parts.merge(found)


def claim(guest: Guest) -> None:
    """Until this process ends."""
    guest.folder.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(os.open(guest.folder, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        raise NoVerdict(f"another run is using {results.scrub(guest.folder)}; wait for it") \
            from error


def main() -> list[results.Row]:
    options, rows = parse_arguments(), []
    os.umask(0o022)
    try:
        if platform.machine() != "x86_64":
            raise NoVerdict("the guests are built on x86-64 only; here, run make matrix")
        for name in dict.fromkeys(options.guest or GUESTS):
            claim(GUESTS[name])
            rows += run_guest(GUESTS[name], options)
    except OSError as error:
        raise NoVerdict(error) from error
    return rows


if __name__ == "__main__":
    checks.main("kernels", main)
