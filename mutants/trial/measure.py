"""Adds the lines that tests run to the map. The same run of all tests measures their coverage."""

import argparse

from harness import checks
from harness.results import Row
from harness.runner.batch import named_by
from mutants.trial import reach
from reports import coverage, lines


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m mutants.trial.measure", description=__doc__)
    parser.add_argument("ids", nargs="*", metavar="ID", help="tests to map; default: all")
    named = parser.parse_args().ids
    ids = named or lines.TESTS
    known = reach.load() if named else reach.Map()
    sources, digest = reach.read_sources(), reach.tree_digest()
    measured = lines.measure(ids)
    mapped = [Row(name, "passed") for name in known.tests]
    for gone in {row.id for each in ids for row in named_by(each, mapped)}:
        del known.tests[gone]
    known.tests |= {name: reach.Reach(ran, measured.seconds[name])
                    for name, ran in measured.ran.items()}
    known.code, known.sources = known.code | measured.code, sources
    known.asked |= dict.fromkeys(ids, digest)
    known.save()
    if named:
        checks.show_failures(measured.rows)
    else:
        coverage.report(measured, is_whole=True)
    print(f"The map has {len(known.tests)} tests and suites.", *known.caveats(), sep="\n")
    return int(checks.has_failed(measured.rows))


if __name__ == "__main__":
    checks.main("mutants-map", main)
