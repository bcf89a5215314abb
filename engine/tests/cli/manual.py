"""The manual's pages, taken apart. CONTRIBUTING.md says how examples are written."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BLOCK = re.compile(r"^(<!-- not run: .+ -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FOR_THE_CLONE = re.compile(r"(make|sudo|pip install)\b|(tools|netns-lab|\.ci|build)/")


@dataclass
class Command:
    text: str
    output: str | None  # None if the page shows none

    @property
    def codes(self):
        stated = re.search(r"# exit (\d+(?: or \d+)?)$", self.text)
        return stated.group(1).split(" or ") if stated else ["0"]


def _is_whole(text):
    try:
        shlex.split(text, comments=True)
    except ValueError:
        return False
    return True


@dataclass
class Block:
    language: str
    text: str
    excused: bool

    @property
    def commands(self):
        found, console = [], self.language == "console"
        for line in self.text.splitlines() if console or self.language == "sh" else []:
            if found and not _is_whole(found[-1].text):
                found[-1].text += f"\n{line}"
            elif console and not line.startswith("$ "):
                found[-1].output += f"{line}\n"
            elif line and not line.startswith("#"):
                found.append(Command(line.removeprefix("$ "), "" if console else None))
        return found

    @property
    def is_run(self):
        return not self.excused and not any(FOR_THE_CLONE.match(command.text)
                                            for command in self.commands)


class Page:
    def __init__(self, path):
        self.path, self.name, self.text = path, str(path.relative_to(ROOT)), path.read_text()
        self.prose = BLOCK.sub("", self.text)
        self.blocks = [Block(language, text, bool(excuse))
                       for excuse, language, text in BLOCK.findall(self.text)]
        self.spans = re.findall(r"`([^`]+)`", self.prose)

    @property
    def anchors(self):
        """As GitHub makes them."""
        headings = re.findall(r"(?m)^#+ (.*)", self.prose)
        return {*re.findall(r'<a id="(.*?)"', self.prose),
                *(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)}

    @property
    def links(self):
        return re.findall(r"(?<!\\)\]\(([^)\s]+)\)", re.sub(r"`[^`]+`", "", self.prose))

    @property
    def command_lines(self):
        """Those in blocks, and whatever is quoted in the text."""
        return [*(command.text for block in self.blocks for command in block.commands), *self.spans]


PAGES = [Page(path) for pattern in ("*.md", "docs/*/*.md", "*/README.md")
         for path in sorted(ROOT.glob(pattern))]
