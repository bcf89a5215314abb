"""Turns results into reports, and into the figures that the manual publishes."""

import argparse
import re
import sys
from pathlib import Path

from harness import results
from harness.results import PUBLISHED, ROOT, BadResult, Result
from reports import claims, document, evidence, headlines, junit, markdown, page, published

REPORTS = ROOT / "build" / "reports"
README = ROOT / "README.md"
TOPICS = ROOT / "reports" / "pages"
# The digest of the source when the pages were last written.
PUBLISHED_SOURCE = PUBLISHED / "source"
PUBLISHED_MAX_BYTES = 800_000
# The first is repeated in the result of the tests; the others are of partial runs.
NOT_PUBLISHED = ("fuzz-replay", "compat-part", "compat-suites-part", "bench-selection",
                 "stress-selection",
                 "scoreboard-selection")
BLOCK = re.compile(r"(<!-- results -->\n).*?(<!-- end -->)", re.DOTALL)


def sections_of(found: list[Result], source: str = "") -> list[document.Section]:
    return document.build(evidence.gather(claims.load(), found), found,
                          source or results.source_digest())


def _plots(sections: list[document.Section], folder: Path) -> dict[Path, str]:
    return {folder / markdown.plot_file(each): each.plot for each in sections if each.plot}


def write_reports(found: list[Result], folder: Path = REPORTS) -> None:
    sections = sections_of(found)
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in (("index.html", page.render(sections)), ("junit.xml", junit.render(found)),
                       ("results.md", markdown.render(sections))):
        (folder / name).write_text(text, encoding="utf-8")
        print(f"Wrote {results.scrub(folder / name)}")
    for path, text in _plots(sections, folder).items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")


def published_pages() -> dict[Path, str]:
    """What the README and the manual should hold, given the committed results."""
    found = published.read_all(PUBLISHED)
    source = PUBLISHED_SOURCE.read_text(encoding="utf-8").strip()
    sections = sections_of(found, source)
    figures = markdown.list_of(headlines.lines(found, source), str(TOPICS.relative_to(ROOT)))
    readme = BLOCK.sub(lambda block: f"{block[1]}{figures}\n{block[2]}",
                       README.read_text(encoding="utf-8"))
    topics = {TOPICS / f"{topic}.md": markdown.render([each for each in sections
                                                       if each.topic == topic])
              for topic in {each.topic for each in sections} - {""}}
    summary = markdown.render([each for each in sections if not each.topic], TOPICS.name)
    return {README: readme, TOPICS.with_name("results.md"): summary, **topics,
            **_plots(sections, TOPICS)}


def publish(names: list[str]) -> None:
    folder = results.directory()
    files = [folder / f"{name}.json" for name in names] or sorted(folder.glob("*.json"))
    files = [file for file in files if results.read(file).name not in NOT_PUBLISHED]
    for file in files:
        if file.stat().st_size > PUBLISHED_MAX_BYTES:
            raise BadResult(f"{file.name} is over {PUBLISHED_MAX_BYTES} bytes: too large to commit")
    published.add(files, PUBLISHED)
    PUBLISHED_SOURCE.write_text(f"{results.source_digest()}\n", encoding="utf-8")
    for file in files:
        print(f"Published {file.stem}")
    for path, text in published_pages().items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m reports.generate", description=__doc__)
    parser.add_argument("--from", dest="source", type=Path, metavar="FOLDER",
                        help="default: build/results, or the committed results if it is empty")
    parser.add_argument("--publish", nargs="*", metavar="NAME",
                        help="copy fresh results to reports/results and rewrite the manual's")
    options = parser.parse_args()
    try:
        if options.publish is not None:
            publish(options.publish)
            return 0
        fresh = results.directory()
        source = options.source or (fresh if any(fresh.glob("*.json")) else PUBLISHED)
        if not (found := published.read_all(source)):
            raise BadResult(f"there is no result in {source}; `make review` makes some")
        print(f"Read {len(found)} results from {results.scrub(source)}")
        write_reports(found)
    except BadResult as error:
        print(f"reports: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
