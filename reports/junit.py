"""The results as JUnit XML, for a CI system to show."""

from xml.etree import ElementTree

from harness.results import Result, Row, visible
from reports.evidence import is_peer


def render(results: list[Result]) -> str:
    own = [result for result in results if not is_peer(result)]
    root = ElementTree.Element("testsuites", _totals([row for each in own for row in each.rows]))
    for result in own:
        suite = ElementTree.SubElement(root, "testsuite", _totals(result.rows),
                                       name=visible(result.name))
        properties = ElementTree.SubElement(suite, "properties")
        for name, value in {**result.origin, **result.figures}.items():
            ElementTree.SubElement(properties, "property", name=visible(name),
                                   value=visible(str(value)))
        for row in result.rows:
            case = ElementTree.SubElement(suite, "testcase", classname=visible(result.name),
                                          name=visible(row.id))
            if tag := _tag(row):
                detail = visible(row.detail)
                ElementTree.SubElement(case, tag, message=detail.partition("\n")[0]).text = detail
    ElementTree.indent(root)
    return ('<?xml version="1.0" encoding="UTF-8"?>\n'
            f"{ElementTree.tostring(root, encoding='unicode')}\n")


def _tag(row: Row) -> str:
    if row.status == "failed":
        return "error" if row.figures.get("broken") else "failure"
    return "skipped" if row.status == "skipped" else ""


def _totals(rows: list[Row]) -> dict[str, str]:
    tags = [_tag(row) for row in rows]
    return {"tests": str(len(rows)), "failures": str(tags.count("failure")),
            "errors": str(tags.count("error")), "skipped": str(tags.count("skipped"))}
