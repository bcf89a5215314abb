"""The manual agrees with the product, and its examples work."""

import json
import re
import shlex
import sys
import tomllib
from functools import cache
from pathlib import Path

import lab
from engine.tests.box.case import BoxCase
from engine.tests.cli.manual import PAGES, ROOT, Page

sys.path.append(str(ROOT / "packaging"))
import usage  # noqa: E402

FOREIGN_OPTIONS = {"--security-opt", "--cap-add", "--no-sandbox", "--flag", "--user", "--share",
                   "--remove", "--no-api", "--cap-drop"}


@cache
def commands():
    return {command.name: command for command in usage.read(Path(lab.POSTERN)).commands}


def options_of(*names):
    return {spelling for name in names for option in commands()[name].options
            for spelling in option.spellings}


def unknown_words(line):
    """The commands and options that the line gives to Postern, and that it does not have."""
    for name, rest in re.findall(r"(?:^|[\s(])postern ([a-z]+)\b(.*?)(?= -- |[|;&#)$]|\Z)", line,
                                 re.DOTALL):
        if name not in commands():
            yield name
        else:
            yield from set(re.findall(r"[\s\[](--?[a-z][a-z-]*)", rest)) - options_of(name)


class Text(lab.TestCase):
    def assert_none(self, faults):
        self.assertEqual("\n".join(f"{page.name}: {fault}" for page in PAGES
                                   for fault in faults(page)), "")

    def test_links_lead_somewhere(self):
        anchors = {page.path: page.anchors
                   for page in (*PAGES, *map(Page, ROOT.glob("reports/pages/*.md")))}

        def broken(page):
            for link in (link for link in page.links if "://" not in link):
                file, _, anchor = link.partition("#")
                path = (page.path.parent / file).resolve() if file else page.path
                if not path.exists() or anchor and anchor not in anchors.get(path, ()):
                    yield link

        self.assert_none(broken)

    def test_the_readme_lists_every_page(self):
        readme = next(page for page in PAGES if page.name == "README.md")
        self.assert_none(lambda page: [] if page.name in ("README.md", *readme.links)
                         else ["not in the README"])

    def test_documented_options_exist(self):
        self.assertEqual(list(unknown_words("postern ls --nope -- x --y; postern nope")),
                         ["--nope", "nope"])
        self.assert_none(lambda page: (f"{word} in {line}" for line in page.command_lines
                                       for word in unknown_words(line)))
        known = options_of(*commands()) | FOREIGN_OPTIONS
        self.assert_none(lambda page: {word for span in page.spans
                                       for word in re.findall(r"^--[a-z][a-z-]*", span)} - known)
        self.assertEqual([word for command in commands().values()
                          for line in command.examples.splitlines()
                          for word in unknown_words(line)], [])

    def test_every_command_and_option_is_documented(self):
        text = "\n".join(line for page in PAGES for line in page.command_lines)
        words = set(re.findall(r"[\w-]+", text))
        self.assertEqual([(name, option.name) for name, command in commands().items()
                          for option in command.options
                          if name not in words or not words & set(option.spellings)], [])

    def test_documented_make_targets_and_paths_exist(self):
        rules = "".join(path.read_text() for path in (ROOT / "Makefile", *ROOT.glob("*/*.mk")))
        targets = set(" ".join(re.findall(r"(?m)^([a-z][a-z -]*):", rules)).split())
        self.assert_none(lambda page: {
            target for line in page.command_lines
            for target in re.findall(r"^(?:sudo )?make ([a-z][a-z-]*)(?: |$)", line)} - targets)
        folders = "|".join({path.name for path in ROOT.iterdir()} - {"build", ".git"})
        self.assert_none(lambda page: (
            span for span in page.spans if re.fullmatch(f"({folders})/[a-z0-9_./-]*", span)
            and "mine" not in span and not (ROOT / span).exists()))

    def test_policies_load_and_json_parses(self):
        def refused(page):
            for block in page.blocks:
                if block.language == "json":
                    for text in re.split(r"(?<=\})\n(?=\{)", block.text):
                        json.loads(text)
                elif block.language == "toml":
                    keys = tomllib.loads(block.text).keys()
                    if "agent" in keys:
                        self.write(self.home / ".config/postern/profiles/p.toml", block.text)
                        run = self.postern("agent", "p")
                        yield from [] if "found no key or login" in run.stderr else [run.stderr]
                    elif not keys & {"fault", "set", "command"}:
                        self.write("p.toml", "version = 1\n" * ("version" not in keys) + block.text)
                        run = self.postern("check", "--policy", "p.toml", "a.test:1")
                        yield from [run.stderr] if run.code not in (0, 1) else []

        self.assert_none(refused)


def agent(url, header):
    return f'curl -sSf {url} -H "{header}" >answer.txt'


# `make agents` and `make compat` run the real programs.
STAND_INS = {
    "claude": agent("https://api.anthropic.com/", "x-api-key: $ANTHROPIC_API_KEY"),
    "codex": agent("https://api.openai.com/", "Authorization: Bearer $CODEX_API_KEY"),
    "gemini": agent("https://generativelanguage.googleapis.com/",
                    "x-goog-api-key: $GEMINI_API_KEY"),
    "npm": "curl -sSf https://mirror.example.com/ >package-lock.json",
    "apt-get": "true",
    "chromium": "curl -sSf https://example.com/",
    "git": '[ "$1" != push ] || exec curl -sSf "$2/info/refs"\nexec /usr/bin/git "$@"',
}
PROJECT = {
    "build.sh": "#!/bin/sh\ncurl -sSf https://example.com/\n",
    "sync": f'#!/bin/sh\n{agent("https://api.example.com/", "X-Token: $TOKEN")}\n',
    "policy.toml": 'version = 1\n[policy]\nallow = ["example.com"]\n',
    "Makefile": "test:\n\ttrue\n",
    "web/index.html": "",
}
HOSTS = ("example.com", "api.example.com", "mirror.example.com", "github.com", "api.anthropic.com",
         "api.openai.com", "generativelanguage.googleapis.com")
KEYS = ("ANTHROPIC_API_KEY", "CODEX_API_KEY", "GEMINI_API_KEY", "GITHUB_TOKEN")
END = "\n--- the example's command exited "
AWAIT_SERVER = "for _ in {1..600}; do ss -Hltn | grep -q . && break; sleep 0.05; done"


class Examples(BoxCase):
    """A test for each page that has any."""

    @classmethod
    def setUpClass(cls):
        cls.addClassCleanup(lab.Site(*HOSTS, config='return 200 "hello";').close)

    def setUp(self):
        super().setUp()
        self.mount("-t", "tmpfs", "-o", "mode=755", "none", "/usr/local/bin")
        for name, body in STAND_INS.items():
            self.script(Path("/usr/local/bin", name), body)
        self.work = self.home / "project"
        for name, text in PROJECT.items():
            self.write(name, text, 0o755)
        self.write(self.home / ".npmrc", "registry=https://mirror.example.com/\n")
        self.write(self.home / ".config/token", "made-up-token-0123456789\n")
        self.env |= {"PATH": f"/usr/local/bin:{lab.environment()['PATH']}",
                     **{name: f"made-up-{name.lower()}" for name in KEYS}}

    def follow(self, steps):
        script = ["exec 2>&1 </dev/null", "trap 'kill $(jobs -p) 2>/dev/null' EXIT"]
        for step in steps:
            script += [step.text, AWAIT_SERVER * step.text.endswith("&"),
                       f"echo {shlex.quote(END)}$?"]
        run = self.command("bash", "-c", "\n".join(script), timeout=100)
        results = re.findall(f"(?s)(.*?){END}(\\d+)\n", run.stdout)
        self.assertEqual(len(results), len(steps), run)
        for step, (output, code) in zip(steps, results):
            self.assertIn(code, step.codes, f"{step.text}\n{output}")
            if step.output is not None:
                shown = re.sub(r"(?m)^\.\.\.\n", "...", step.output)
                pattern = ".*".join(map(re.escape, shown.split("...")))
                self.assertRegex(output, f"(?s)\\A{pattern}\\Z", step.text)

    def test_the_python_sdk(self):
        source, = (block.text for page in PAGES for block in page.blocks
                   if block.text.startswith("from postern"))
        self.command(*lab.python(source), cwd=self.home, code=0,
                     env={"PYTHONPATH": str(ROOT / "integrations/python")})
        self.assertEqual((self.work / "notes.txt").read_text(), "hello\n")


for _page in PAGES:
    if _steps := [step for block in _page.blocks if block.is_run for step in block.commands]:
        setattr(Examples, "test_" + re.sub(r"\W", "_", _page.name.lower()),
                lambda self, steps=_steps: self.follow(steps))
