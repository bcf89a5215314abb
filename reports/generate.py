"""Turns results into reports, and into the figures that the manual publishes."""

import argparse
import re
import shutil
import sys
from pathlib import Path

from reports import claims, document, evidence, junit, markdown, page, results
from reports.results import PUBLISHED, ROOT, BadResult, Result

REPORTS = ROOT / "build" / "reports"
RESULTS_PAGE = "docs/results.md"
PUBLISHED_MAX_BYTES = 400_000
# The first is repeated in the result of the tests; the others are of partial runs.
NOT_PUBLISHED = ("fuzz-replay", "compat-part", "bench-selection", "stress-selection")
BLOCK = re.compile(r"(<!-- results: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def sections_of(found: list[Result]) -> list[document.Section]:
    return document.build(evidence.gather(claims.load(), found), found)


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


def published_pages(root: Path = ROOT) -> dict[Path, str]:
    """What each page of the manual should hold, given the committed results."""
    sections = sections_of(results.read_all(root / PUBLISHED.relative_to(ROOT)))
    by_anchor = {section.anchor: section for section in sections}
    pages = {}
    for path in [*root.glob("README.md"), *root.glob("docs/*.md")]:
        def fill(block: re.Match[str]) -> str:
            if block.group(2) not in by_anchor:
                raise BadResult(f"{path.name} shows the result {block.group(2)!r}, which is not "
                                "in reports/results/; run its tool, then make publish-results")
            link = RESULTS_PAGE if path.parent == root else Path(RESULTS_PAGE).name
            table = markdown.table_of(by_anchor[block.group(2)], link)
            return f"{block.group(1)}{table}\n{block.group(3)}"

        pages[path] = BLOCK.sub(fill, path.read_text(encoding="utf-8"))
    return {**pages, root / RESULTS_PAGE: markdown.render(sections),
            **_plots(sections, (root / RESULTS_PAGE).parent)}


def publish(names: list[str]) -> None:
    folder = results.directory()
    files = [folder / f"{name}.json" for name in names] or sorted(folder.glob("*.json"))
    files = [file for file in files if results.read(file).name not in NOT_PUBLISHED]
    for file in files:
        if file.stat().st_size > PUBLISHED_MAX_BYTES:
            raise BadResult(f"{file.name} is over {PUBLISHED_MAX_BYTES} bytes: too large to commit")
    PUBLISHED.mkdir(exist_ok=True)
    for file in files:
        shutil.copyfile(file, PUBLISHED / file.name)
        print(f"Published {file.stem}")
    for path, text in published_pages().items():
        path.parent.mkdir(exist_ok=True)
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
        if not (found := results.read_all(source)):
            raise BadResult(f"there is no result in {source}; `make review` makes some")
        print(f"Read {len(found)} results from {results.scrub(source)}")
        write_reports(found)
    except BadResult as error:
        print(f"reports: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
