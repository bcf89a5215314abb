"""The order in which the picked tests are run."""

from collections.abc import Collection, Iterable

from harness.results import ROOT
from mutants.planted import faults

ROUND_SECONDS = 6
# What it costs to start the runner, with a lab.
START_SECONDS = 0.8

# Unit programs that are about a folder of another name.
ALSO_ABOUT = {"changes": ("apply", "workspace"), "live": ("workspace",), "box": ("workspace",)}

Round = list[str]


def group_of(test: str) -> str:
    """Tests of one group run in one lab, or with one start of the runner."""
    kind, _, name = test.partition(":")
    if kind == "matrix":
        return f"matrix:@{name.partition('@')[2]}"
    return f"{kind}:{'.'.join(name.split('.')[:2]) if kind == 'e2e' else name.split('/')[0]}"


def plan(tests: dict[str, float], files: Collection[str],
         patience: float = float("inf")) -> list[Round]:
    """The quickest first, but before all others those that are about the files: the tests of
    their folder, and the neighbours of tests that catch a fault planted in them. Rounds beyond
    `patience` seconds are left out. Last, the folder's own unit tests run under the sanitizers."""
    folders = {file.split("/")[1] for file in files}
    named = [fault.test for fault in faults.load() if fault.file in files]
    near = {group_of(test) for test in named if not test.startswith("matrix:")}
    near |= {f"unit:{program}" for folder in folders for program in ALSO_ABOUT.get(folder, ())}

    def is_far(test: str) -> bool:
        group = group_of(test)
        return not (group in near or test.partition("@")[0] in named
                    or group.partition(":")[2].partition(".")[0] in folders)

    def cost(each: Round) -> float:
        return START_SECONDS + sum(map(tests.__getitem__, each))

    rounds: list[Round] = []
    for far in (False, True):
        rounds += sorted(_cut((test for test in tests if is_far(test) == far), tests), key=lambda
                         each: (not each[0].startswith("unit:"), cost(each) / len(each)))
    kept, spent = [], 0.0
    for each in rounds:
        if spent + cost(each) <= patience:
            kept.append(each)
            spent += cost(each)
    sanitized = [test.replace("unit:", "unit-asan:") for each in kept for test in each
                 if test.startswith("unit:") and not is_far(test)]
    # There, one test stands for all of a folder's scenarios: see engine/tests/support/trial/.
    sanitized += [f"unit-asan:{folder}/trials" for folder in sorted(folders) if sanitized and any(
        "\nTRIAL(" in file.read_text() for file in (ROOT / "engine/tests" / folder).glob("*.c"))]
    return [*kept, sanitized] if sanitized else kept


def _cut(chosen: Iterable[str], seconds: dict[str, float]) -> list[Round]:
    groups: dict[str, list[Round]] = {}
    for test in sorted(chosen, key=seconds.__getitem__):
        rounds = groups.setdefault(group_of(test), [])
        if not rounds or sum(map(seconds.__getitem__, [*rounds[-1], test])) > ROUND_SECONDS:
            rounds.append([])
        rounds[-1].append(test)
    return [each for rounds in groups.values() for each in rounds]
