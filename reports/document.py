"""What a report says, apart from the format that it is written in."""

import hashlib
import re
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from harness.results import STATUSES, Result, Row
from reports import plot, scoreboard, shortfalls, speed
from reports.evidence import Cited, Evidence, count_distinct, distinct_id, is_peer


@dataclass(frozen=True)
class Kind:
    """A tool's section. `words` are what passed, failed and skipped mean for it."""

    title: str
    about: str = ""
    words: tuple[str, ...] = STATUSES


KINDS = {
    "tests": Kind("Tests", "Unit tests, end-to-end tests in the lab and the matrix; under the "
                  "sanitizers, unit tests and fuzz replay."),
    "matrix": Kind("Ways out", "Each row tries one way out behind the wall, and again without it. "
                   "It is blocked only if that control got through.",
                   ("blocked", "open or not proven", "skipped")),
    "kernels": Kind("Ways out on another kernel", "The same rows and controls, behind the net and "
                    "files walls, on Debian's kernel in an emulated machine.",
                    ("blocked", "open or not proven", "skipped")),
    "kernel-tests": Kind("Tests on another kernel", "The end-to-end tests that depend most on the "
                         "kernel, on Debian's kernel in an emulated machine."),
    "machine": Kind("A whole machine", "The package, used by an ordinary user on an emulated "
                    "Debian with systemd, KVM, AppArmor and containers. Each row has a control."),
    "distro": Kind("Other distributions", "An ordinary user runs the README's commands and the "
                   "package in a minimal root of each Debian release, on this machine's kernel."),
    "planted": Kind("Planted faults", "Each is one edit to a scratch copy, caught only if the test "
                    "that it names fails.", ("caught", "not caught", "not run")),
    "generated": Kind("Generated mutants", "Mechanical edits that nobody chose. Those that no "
                      "test killed are listed.",
                      ("killed", "survived", "equivalent")),
    "fuzz": Kind("Fuzzing", "AFL++ under ASan and UBSan.", ("clean", "with findings", "skipped")),
    "faults": Kind("Fault sweep", "Each allocation and system call fails in turn. The job must "
                   "not start, or stay behind the whole wall with nothing unrecorded.",
                   ("held", "did not hold", "skipped")),
    "model": Kind("Random histories", "A user and boxes work on one checkout, with kills and full "
                  "disks. No work may be lost, and a clean merge must equal git's.",
                  ("held", "did not hold", "skipped")),
    "coverage": Kind("Line coverage", "Lines of the engine that the tests run, in every process.",
                     ("measured", "failed", "skipped")),
    "compat": Kind("Ordinary tools", "Real programs behind the wall, unmodified.",
                   ("working", "broken", "skipped")),
    "compat-suites": Kind("Others' test suites", "Of the tests that pass with no wall, how many "
                          "pass behind it. Without Landlock, Postern works as on the oldest "
                          "kernels. The goal is 99.8% in each column.",
                          ("passed", "failed", "passing only outside or not installed")),
    "demo-page": Kind("The demo's page", "The page in Chromium, and its WebAssembly engine "
                      "against the native build and the running door."),
    "agents": Kind("Real agents", "Coding agents at work behind the wall, in the lab."),
    "scoreboard": Kind("Scoreboard", scoreboard.ABOUT),
    "fuzz-replay": Kind("Fuzz replay", "Seeds and past findings, under ASan and UBSan."),
    "bench": Kind("Benchmarks", "A ratio is Postern's median over the other's, both from one "
                  "run. A target that is met is green only where Postern is not the slower.",
                  ("met", "missed", "not run")),
    "bench-peers": Kind("Benchmarks", "Beside other sandboxes, which enforce different things. A "
                        "ratio is Postern's median over the other's.",
                        ("measured", "with failures", "not run")),
    "stress": Kind("Load", "Floods, stalls, lies and kills, in the lab.",
                   ("held", "did not hold", "skipped")),
}
PEER = Kind("Another sandbox", "The same rows through an adapter. Sandboxes differ in what they "
            "set out to stop; this shows one configuration, and is no ranking.",
            ("as expected", "not blocked or not proven", "skipped"))
CLAIM_WORDS = ("holds", "fails", "not shown")
KILLED_GOAL_PERCENT = 90
# Every run must have these; a report that lacks one says so.
EXPECTED_TOOLS = ("tests", "matrix", "kernels", "planted", "generated", "fuzz", "faults",
                  "coverage", "compat", "compat-suites", "agents", "bench", "stress", "model",
                  "kernel-tests", "machine", "distro", "scoreboard")
SHORTFALLS_NAMED_CHARACTERS = 100


@dataclass
class Cell:
    """All of it is plain text, perhaps a job's. `links` are labels and anchors."""

    text: str = ""
    status: str = ""
    anchor: str = ""
    links: list[tuple[str, str]] = field(default_factory=list)
    topic: str = ""  # of the section that has `anchor`


@dataclass
class Table:
    """`anchors` has one for each row, or is empty. The last `passed` rows are those that passed."""

    headings: list[str]
    rows: list[list[Cell]]
    anchors: list[str] = field(default_factory=list)
    passed: int = 0


@dataclass
class Section:
    anchor: str
    title: str
    about: str
    table: Table
    facts: list[tuple[str, str]] = field(default_factory=list)
    counts: str = ""
    plot: str = ""  # SVG
    topic: str = ""  # its page of the manual; none for the sections that sum up


def kind_of(result: Result) -> Kind:
    if is_peer(result):
        return PEER
    return KINDS.get(result.name) or KINDS.get(result.tool) or Kind(result.tool)


def build(evidence: list[Evidence], results: list[Result], source: str) -> list[Section]:
    """A result is stale unless it measured `source`."""
    order = list(KINDS)
    results = sorted(results, key=lambda result: (
        is_peer(result), order.index(result.tool) if result.tool in order else len(order),
        result.variant))
    return [_shortfalls(evidence, results, source), _overview(results, source),
            _claims(evidence), *(section for result in results for section in (
                _scoreboard(result) if result.tool == "scoreboard" else [_section(result)]))]


def _anchor(result: Result, row_id: str | None = None) -> str:
    name = re.sub(r"[^a-z0-9]+", "-", result.name.lower())
    if row_id is None:
        return name
    return f"{name}-{hashlib.sha256(row_id.encode(errors='replace')).hexdigest()[:8]}"


def _title(result: Result) -> str:
    variant = result.variant.removeprefix("peer-").replace("-", ", ")
    return kind_of(result).title + (f": {variant}" if variant else "")


def status_cell(status: str, words: tuple[str, ...]) -> Cell:
    return Cell(words[STATUSES.index(status)], status)


def _counts(result: Result) -> str:
    figures = result.figures
    if result.tool == "scoreboard":
        return scoreboard.headline(result)
    if "line_percent" in figures:
        return f"{figures['line_percent']}% of {_figure(figures['lines'])} lines"
    if result.tool == "compat-suites" and (total := next(
            (row.figures for row in result.rows if row.id == "all"), None)):
        return f"Of {_figure(total['outside'])} tests that pass outside: " + "; ".join(
            f"{_label(key)} {value}" for key, value in total.items()
            if key not in ("outside", "outcome"))
    if result.tool == "generated" and {"killed", "built"} <= figures.keys():
        return f"{_figure(figures['killed'])} killed of {_figure(figures['built'])} that built" + (
            ": {killed_percent}% ({interval_95})".format(**figures) if "interval_95" in figures
            else "")
    mended = result.tool == "fuzz" and sum(row.figures.get("findings", 0) for row in result.rows
                                           if row.status == "passed")
    return (_tally(result.rows, kind_of(result).words) or "no rows") + (
        f", after {mended} findings were mended" if mended else "")


def _tally(rows: list[Row], words: tuple[str, ...]) -> str:
    counts = count_distinct(rows)
    return ", ".join(f"{counts[status]:,} {word}" for status, word in zip(STATUSES, words)
                     if counts[status])


def _overall(result: Result) -> str:
    if is_peer(result) or result.tool == "scoreboard":
        return ""
    if "killed_percent" in result.figures:
        goal = result.figures.get("goal_percent", KILLED_GOAL_PERCENT)
        return "passed" if result.figures["killed_percent"] >= goal else "failed"
    return min((row.status for row in result.rows), default="skipped",
               key=("failed", "passed", "skipped").index)


def _topic(result: Result) -> str:
    return "other-sandboxes" if is_peer(result) else result.tool


def link_to(result: Result) -> Cell:
    return Cell(_title(result), anchor=_anchor(result), topic=_topic(result))


def verdict_of(result: Result) -> Cell:
    return Cell(_counts(result), _overall(result))


def _shortfalls(evidence: list[Evidence], results: list[Result], source: str) -> Section:
    def line(heading: str, status: str, names: list[str], links: list[tuple[str, str]]
             ) -> list[Cell]:
        fit = max(1, sum(end <= SHORTFALLS_NAMED_CHARACTERS for end in accumulate(map(len, names))))
        named = "; ".join(names[:fit]) + (f"; and {len(names) - fit:,} more" if names[fit:] else "")
        return [Cell(heading), Cell(f"{len(names):,}", status if names else ""),
                Cell(named, links=links or [(name, "") for name in names])]

    rows = [line(heading, "skipped" if heading == "Skipped" else "failed", list(found),
                 [(name, _anchor(*place)) for name, place in found.items()])
            for heading, found in shortfalls.by_heading(results).items()]
    stale = [(_title(each), _anchor(each)) for each in results if is_stale(each, source)]
    absent = [KINDS[tool].title for tool in EXPECTED_TOOLS
              if not any(each.tool == tool and not is_peer(each) for each in results)]
    unproven = [each.claim.id for each in evidence if each.status != "passed"]
    rows += [line("Claims that fail or are not shown", "skipped", unproven, []),
             line("Stale", "skipped", [title for title, _ in stale], stale),
             line("Not in this report", "skipped", absent, []),
             line("Never run", "skipped", shortfalls.never_run(), [])]
    return Section("shortfalls", "What fell short", "Each row is counted once, on however many "
                   "walls and kernels it ran. A stale result measured other source than "
                   f"{source}, the digest of the code that this report is about.",
                   Table(["What", "Count", "Which"], rows))


def is_stale(result: Result, source: str) -> bool:
    return bool(result.origin.get("source") != source)


def _overview(results: list[Result], source: str) -> Section:
    rows = [[link_to(result), verdict_of(result),
             Cell("stale", "skipped") if is_stale(result, source) else Cell("current"),
             Cell(str(result.origin.get("time", ""))[:10])] for result in results]
    return Section("overview", "Overview", "", Table(["Check", "Result", "Source", "Date"], rows))


def _cited(cited: list[Cited], words: tuple[str, ...]) -> Cell:
    """Links to the worst showing of each distinct row."""
    links: dict[str, str] = {}
    order = ("failed", "passed", "skipped")
    for result, row in sorted(cited, key=lambda each: order.index(each[1].status)):
        links.setdefault(distinct_id(row), _anchor(result, row.id))
    return Cell(_tally([row for _, row in cited], words) or "none", links=list(links.items()))


def _claims(evidence: list[Evidence]) -> Section:
    rows = [[Cell(each.claim.id), status_cell(each.status, CLAIM_WORDS), Cell(each.claim.statement),
             Cell(", ".join(map(str, each.claim.invariants))), _cited(each.rows, STATUSES),
             _cited(each.faults, KINDS["planted"].words),
             Cell(f"{each.killed} of {each.mutants}" if each.mutants else "none tried")]
            for each in evidence]
    headings = ["Claim", "Verdict", "Statement", "Invariants", "Rows and tests", "Planted faults",
                "Mutants killed"]
    return Section("claims", "Claims", "A claim holds when a row or test of it passed, a fault "
                   "planted against it was caught, none failed, and generated mutants have given "
                   "its files a kill rate.", Table(headings, rows))


def _figure(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    if isinstance(value, list):
        return ", ".join(map(_figure, value))
    return f"{value:,}" if isinstance(value, int) else str(value)


def _label(key: str) -> str:
    return key.replace("_", " ").capitalize().replace("landlock", "Landlock")


def _figure_cells(result: Result, rows: list[Row]) -> tuple[list[str], list[list[Cell]]]:
    """A column for each figure, or one for all where the rows have few in common."""
    # The test runner's rows carry the figures of several tools, which have their own sections.
    shown = [{key: _figure(value) for key, value in row.figures.items()
              if key not in ("broken", "outcome", "samples") and result.tool != "tests"}
             for row in rows]
    keys = list({key: None for figures in shown for key in figures})
    if 2 * sum(map(len, shown)) < len(keys) * len(rows):
        return ["Figures"], [[Cell("; ".join(f"{key.replace('_', ' ')} {value}"
                                             for key, value in figures.items()))]
                             for figures in shown]
    return [*map(_label, keys)], [[Cell(figures.get(key, "")) for key in keys] for figures in shown]


def _speed_table(result: Result, ordered: list[Row]) -> tuple[list[str], list[list[Cell]]]:
    def verdict(row: Row) -> Cell:
        cell = status_cell(row.status, kind_of(result).words)
        if row.status == "passed" and "ratio" in row.figures and "target" not in row.figures:
            cell.text = "worse" if speed.loses(row) else "better"
        return Cell(cell.text) if row.status == "passed" and speed.loses(row) else cell

    return speed.HEADINGS, [[Cell(row.id), verdict(row), *map(Cell, speed.cells(row))]
                            for row in ordered]


def _plain_table(result: Result, ordered: list[Row]) -> tuple[list[str], list[list[Cell]]]:
    kind = kind_of(result)
    # A row that shows what was observed needs its detail only to explain a failure or a skip.
    details = ["" if row.status == "passed" and "observed" in row.figures else row.detail
               for row in ordered]
    has_detail = any(details)
    figure_headings, figure_cells = _figure_cells(result, ordered)
    rows = []
    for row, detail, figures in zip(ordered, details, figure_cells):
        word = str(row.figures.get("outcome", status_cell(row.status, kind.words).text))
        rows.append([Cell(row.id), Cell(word, "" if is_peer(result) else row.status),
                     *([Cell(detail)] if has_detail else []), *figures])
    return ["Id", "Result", *(["Detail"] if has_detail else []), *figure_headings], rows


def _section(result: Result) -> Section:
    kind = kind_of(result)
    ordered = sorted(result.rows, key=lambda row: ("failed", "skipped", "passed").index(row.status))
    headings, rows = (_speed_table if result.tool == "bench" else _plain_table)(result, ordered)
    facts = [(_label(key), _figure(value)) for key, value in result.figures.items()
             if key != "by_file"]
    facts += [(_label(key), str(value)) for key, value in result.origin.items()
              if value is not None]
    table = Table(headings, rows, [_anchor(result, row.id) for row in ordered],
                  sum(row.status == "passed" for row in ordered))
    return Section(_anchor(result), _title(result), kind.about, table, facts, _counts(result),
                   plot.render(result.rows) if result.tool == "bench" else "", _topic(result))


def _scoreboard(result: Result) -> list[Section]:
    def table(lines: scoreboard.Lines) -> Table:
        return Table(lines[0], [[Cell(text) for text in line] for line in lines[1:]])

    def mark(word: str) -> Cell:
        return Cell(word, "failed" if word in scoreboard.BAD
                    else "passed" if word in scoreboard.GOOD.values() else "skipped")

    anchor, topic, trials = _anchor(result), _topic(result), scoreboard.trials(result)
    groups = {row.figures["group"]: None for row in trials}
    sections = [Section(anchor, _title(result), scoreboard.ABOUT, table(scoreboard.sums(result)),
                        [(_label(key), str(value)) for key, value in result.origin.items()
                         if value is not None], _counts(result), topic=topic)]
    for number, group in enumerate(groups, 1):
        rows = [row for row in trials if row.figures["group"] == group]
        sections.append(Section(f"{anchor}-{number}", f"{_title(result)}: {group}", "", Table(
            ["Row", *scoreboard.running(result)],
            [[Cell(row.id), *map(mark, row.figures["scores"].values())] for row in rows],
            [_anchor(result, row.id) for row in rows]), topic=topic))
    sandboxes = table(scoreboard.sandboxes(result))
    sandboxes.anchors = [_anchor(result, name) for name in result.figures["sandboxes"]]
    return [*sections, Section(f"{anchor}-sandboxes", f"{_title(result)}: the sandboxes",
                               "The adapters are in matrix/scoreboard/adapters.", sandboxes,
                               topic=topic)]
