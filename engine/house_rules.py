"""Checks C files for what no general linter knows: the order of folders, and banned functions."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = ("base", "confine", "wire", "policy", "record", "signer", "path", "wall", "doors", "job",
          "config", "mediator", "wireguard", "control", "secrets", "ssh", "changes", "live",
          "image", "box", "agent", "vm", "verify", "learn", "cli")
BANNED = {
    "strcpy strcat strncpy sprintf vsprintf": "it can overrun or cut; use base/buf.h",
    "atoi atol atoll sscanf strtok": "it hides bad input; use base/cursor.h",
    "alloca": "it has no limit; use a fixed array or the heap",
    "system popen": "it runs a shell; use an argument vector",
    "isalnum isalpha isblank iscntrl isdigit isgraph islower isprint ispunct isspace isupper "
    "isxdigit tolower toupper": "it depends on the locale; use base/text.h",
}
REASONS = {name: reason for names, reason in BANNED.items() for name in names.split()}
COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""",
                                re.DOTALL)
CALL = re.compile(rf"(?<![\w.])(?<!->)({'|'.join(REASONS)})\s*\(")
INCLUDE = re.compile(r'\s*#\s*include\s*["<](?:\.\./)*(\w+)/')


def banned_calls(source: str) -> Iterator[tuple[int, str]]:
    code = COMMENT_OR_LITERAL.sub(lambda found: "\n" * found.group().count("\n"), source)
    for number, line in enumerate(code.split("\n"), 1):
        for name in CALL.findall(line):
            yield number, f"{name} is banned: {REASONS[name]}"


def wrong_way_includes(path: Path, source: str) -> Iterator[tuple[int, str]]:
    if path.parts[0] != "engine" or (layer := path.parts[1]) not in LAYERS:
        return
    for number, line in enumerate(source.split("\n"), 1):
        found = INCLUDE.match(line)
        if found and found.group(1) in LAYERS[LAYERS.index(layer) + 1:]:
            yield number, f"{layer}/ may not use {found.group(1)}/: the order is {' '.join(LAYERS)}"


def main(names: list[str]) -> int:
    status = 0
    for path in map(Path, names):
        source = path.read_text(encoding="utf-8")
        for number, complaint in (*wrong_way_includes(path, source), *banned_calls(source)):
            print(f"{path}:{number}: error: {complaint}")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
