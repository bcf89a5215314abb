"""Makes the mutants of a C file: small edits to comparisons, bounds, conditions, flags, returns,
statements and tables. It reads tokens and no types, so some of its mutants do not build."""

import difflib
import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

TOKEN = re.compile(r"""
    (?P<skipped> \s+ | /\*.*?\*/ | //[^\n]* | \#(?:\\\n|[^\n])* )
  | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | \w+
  | <<= | >>= | -> | \+\+ | -- | << | >> | && | \|\| | [-+*/%&|^<>=!]= | .
""", re.VERBOSE | re.DOTALL)
INTEGER = re.compile(r"(0x[0-9a-f]+|0|[1-9]\d*)([ul]*)", re.IGNORECASE)
NAME = re.compile(r"[A-Za-z_]\w*")

COMPARISONS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "=="}
SUMS = {"+": "-", "-": "+", "+=": "-=", "-=": "+="}
LOGIC = {"&&": "||", "||": "&&", "!": ""}
LOOP_MACRO = re.compile(r"\w*((?<![A-Z])|FOR)EACH\w*|\w*ForEach")
FLAG = re.compile(r"[A-Z_][A-Z0-9_]*")
# What binds less tightly than `||`, and so ends an operand.
LOOSER = {"?", ":", ",", ";", "=", "|=", "&=", "+=", "-=", "return"}
NESTING = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


@dataclass(frozen=True)
class Token:
    text: str
    start: int
    end: int


@dataclass(frozen=True)
class Edit:
    kind: str
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Mutant:
    """The id comes from the text that changes, so it outlives edits elsewhere in the file."""

    id: str
    file: str
    source: str
    edit: Edit

    @property
    def line(self) -> int:
        return self.source.count("\n", 0, self.edit.start) + 1

    def mutated(self) -> str:
        return self.source[:self.edit.start] + self.edit.text + self.source[self.edit.end:]

    def diff(self) -> str:
        lines = difflib.unified_diff(self.source.split("\n"), self.mutated().split("\n"),
                                     n=0, lineterm="")
        return "\n".join(list(lines)[2:])


def mutants_of(file: str, source: str) -> list[Mutant]:
    tokens = [Token(match.group(), *match.span()) for match in TOKEN.finditer(source)
              if not match.group("skipped")]
    seen: Counter[str] = Counter()
    mutants = []
    for place, edit in _edits(tokens, source):
        start = source.rfind("\n", 0, edit.start) + 1
        end = source.find("\n", edit.end)
        parts = (place, source[start:edit.start], source[edit.start:edit.end], edit.text,
                 source[edit.end:end])
        key = "\0".join("".join(part.split()) for part in parts)
        seen[key] += 1
        digest = hashlib.sha256(f"{key}\0{seen[key]}".encode()).hexdigest()[:6]
        mutants.append(Mutant(f"{file}:{place}:{digest}", file, source, edit))
    return sorted(mutants, key=lambda mutant: mutant.edit.start)


def _edits(tokens: list[Token], source: str) -> Iterator[tuple[str, Edit]]:
    """Each edit, with the name of the function or the constant that it is in."""
    start = at = 0
    while at < len(tokens):
        if tokens[at].text == "{":
            end = _find(tokens, at, "}")
            heading, body = [token.text for token in tokens[start:at]], tokens[at:end + 1]
            if "(" in heading and "=" not in heading:
                name_at = _opening(heading) - 1
                for edit in (*_expression_edits(body), *_dropped_flags(body), *_dropped_terms(body),
                             *_statement_edits(body, heading[:name_at], source)):
                    yield heading[name_at], edit
            elif "enum" in heading and "=" not in heading:
                for name, sign, value in zip(body, body[1:], body[2:]):
                    if sign.text == "=":
                        yield from ((name.text, edit) for edit in _moved_by_one(value))
            elif "=" in heading and "[" in heading:
                for edit in (*_dropped_rows(body), *_dropped_flags(body)):
                    yield heading[heading.index("[") - 1], edit
            at = end
        if tokens[at].text in (";", "}"):
            start = at + 1
        at += 1


def _opening(texts: list[str]) -> int:
    """The bracket that the last one closes."""
    depth = 0
    for at in reversed(range(len(texts))):
        depth += NESTING.get(texts[at], 0)
        if depth == 0:
            return at
    raise ValueError("brackets do not match")


def _find(tokens: list[Token], start: int, text: str) -> int:
    """The first `text` after which no bracket opened since `start` is still open."""
    depth = 0
    for at in range(start, len(tokens)):
        depth += NESTING.get(tokens[at].text, 0)
        if depth == 0 and tokens[at].text == text:
            return at
    raise ValueError(f"no {text} follows offset {tokens[start].start}")


def _moved_by_one(token: Token) -> Iterator[Edit]:
    if number := INTEGER.fullmatch(token.text):
        digits, suffix = number.groups()
        for value in (int(digits, 0) + 1, int(digits, 0) - 1):
            if value >= 0:
                yield Edit("bound", token.start, token.end,
                           (hex(value) if digits.startswith("0x") else str(value)) + suffix)


def _operand_end(tokens: list[Token], at: int, step: int, stops: set[str]) -> int:
    """The first token beyond the operand that lies next to `at`, in the direction of `step`."""
    depth = 0
    while True:
        at += step
        depth += step * NESTING.get(tokens[at].text, 0)
        if depth < 0 or depth == 0 and tokens[at].text in stops:
            return at


def _dropped_rows(table: list[Token]) -> Iterator[Edit]:
    at = 0
    while at < len(table) - 2:
        end = _operand_end(table, at, 1, {","})
        last = table[end] if table[end].text == "," else table[end - 1]
        yield Edit("row", table[at + 1].start, last.end, "")
        at = end


def _dropped_flags(body: list[Token]) -> Iterator[Edit]:
    for before, left, bar, right, after in zip(*(body[skip:] for skip in range(5))):
        if bar.text == "|":
            if FLAG.fullmatch(left.text) and before.text in {"(", "{", *LOOSER}:
                yield Edit("flag", left.start, right.start, "")
            if FLAG.fullmatch(right.text) and after.text in {")", "}", "|", *LOOSER}:
                yield Edit("flag", left.end, right.end, "")


def _dropped_terms(body: list[Token]) -> Iterator[Edit]:
    """Each operand of a chain of `&&`, or of `||`."""
    for at, token in enumerate(body):
        if token.text in ("&&", "||"):
            stops = {"||", token.text, *LOOSER}
            before, after = (_operand_end(body, at, step, stops) for step in (-1, 1))
            if body[before].text != token.text:
                yield Edit("term", body[before + 1].start, body[at + 1].start, "")
            yield Edit("term", body[at - 1].end, body[after - 1].end, "")


def _expression_edits(body: list[Token]) -> Iterator[Edit]:
    for before, token in zip(body, body[1:]):
        for kind, swaps in (("comparison", COMPARISONS), ("bound", SUMS), ("condition", LOGIC)):
            if token.text in swaps:
                yield Edit(kind, token.start, token.end, swaps[token.text])
        if before.text in COMPARISONS or before.text in SUMS:
            yield from _moved_by_one(token)


def _statement_edits(body: list[Token], returns: list[str], source: str) -> Iterator[Edit]:
    at = 0
    while at < len(body):
        word = body[at].text
        if word in ("if", "while", "for", "switch") or LOOP_MACRO.fullmatch(word):
            end = _find(body, at + 1, ")")
            for value in {"if": ("0", "1"), "while": ("0",)}.get(word, ()):
                yield Edit("condition", body[at + 2].start, body[end - 1].end, value)
        elif word in ("{", "}", ";", "else", "do"):
            end = at
        elif word in ("case", "default"):
            end = _find(body, at, ":")
        else:
            end = _find(body, at, ";")
            if word == "return" and end > at + 1:
                start, stop = body[at + 1].start, body[end - 1].end
                yield Edit("return", start, stop, _other_result(source[start:stop], returns))
                if _is_call(body[at + 1:end]) and (success := _success(returns)):
                    yield Edit("call", start, stop, success)
            elif not _declares(body[at:end]):
                yield Edit("statement", body[at].start, body[end].start, "")
        at = end + 1


def _declares(statement: list[Token]) -> bool:
    texts = [token.text for token in statement]
    return (len(texts) > 1 and NAME.fullmatch(texts[0]) is not None
            and (texts[1] == "*" or NAME.fullmatch(texts[1]) is not None))


def _is_call(value: list[Token]) -> bool:
    """Of a function. A macro such as FAIL only makes a result, which another edit changes."""
    return (len(value) > 2 and value[0].text.islower() and value[1].text == "("
            and _find(value, 1, ")") == len(value) - 1)


def _success(returns: list[str]) -> str:
    if "*" in returns:
        return ""
    return "ERR_NONE" if "err_t" in returns else "true" if "bool" in returns else ""


def _other_result(value: str, returns: list[str]) -> str:
    """The expression is still evaluated, so that only the result differs."""
    if "*" in returns:
        return '(void *)""' if value == "NULL" else f"(void)({value}), NULL"
    if "err_t" in returns:
        return "ERR_SYNTAX" if value == "ERR_NONE" else f"(void)({value}), ERR_NONE"
    if "bool" in returns:
        return f"!({value})"
    if "struct" in returns:
        return f"(void)({value}), (struct {returns[-1]}){{ 0 }}"
    return f"({value}) + 1"
