"""The table of events, held against the manual and a stored record."""

import json
import re
from pathlib import Path

import lab

ROOT = Path(__file__).resolve().parents[3]
HEAD = {"v", "seq", "ts", "run", "type"}


def rows_of_table():
    """Gives each row's type, fields and phrase."""
    source = re.sub(r'"\s+"', "", (ROOT / "engine/record/events.def").read_text())
    for row in source.split("\nEVENT(")[1:]:
        kind, fields, phrase = re.findall(r'"([^"]*)"', row)[:3]
        yield kind, set(re.findall(r"\w+", fields)), phrase


def fields_in_manual():
    """A field is a word in code type, outside parentheses, in a type's row or its table's head."""
    found, kinds, shared = {}, [], None
    for line in (ROOT / "docs/reference/events.md").read_text().splitlines():
        if not line.startswith("|"):
            shared = None
            continue
        first, second = line.split("|")[1:3]
        fields = set(re.findall(r"`(\w+)`", re.sub(r"\([^()]*\)", "", second)))
        if first.strip() == "Type":
            shared = fields
        elif shared is not None and "---" not in first:
            kinds = re.findall(r"`([^`]+)`", first) or kinds
            for kind in kinds:
                found.setdefault(kind, set()).update(shared, fields)
    return found


class Table(lab.TestCase):
    maxDiff = None

    def test_the_manual_has_the_same_types_and_fields(self):
        self.assertCountEqual(
            [(kind, name) for kind, fields, _ in rows_of_table() for name in ("", *fields)],
            [(kind, name) for kind, names in fields_in_manual().items() for name in ("", *names)],
            "events.def is the first and events.md the second, where values go in parentheses")

    def test_a_phrase_uses_only_its_own_fields(self):
        for kind, fields, phrase in rows_of_table():
            self.assertLessEqual(set(re.findall(r"{[#$]?(\w+)}", phrase)), fields | HEAD, kind)

    def test_it_has_every_field_of_the_stored_record(self):
        table = {kind: fields for kind, fields, _ in rows_of_table()}
        for line in (ROOT / "engine/tests/formats/1/events.jsonl").read_text().splitlines():
            event = json.loads(line)
            self.assertLessEqual(set(event), table[event["type"]] | HEAD, event["type"])
