"""A real `git clone` and a real `npm install`, over HTTPS, from servers in the lab."""

import io
import json
import random
import shutil
import subprocess
from functools import cached_property
from pathlib import Path

import lab
from matrix.agents import standin
from matrix.compat.mirrors import npm_package, put

from .rounds import Sample
from .stage import Bench, Command

GIT, REGISTRY = "git.test", "registry.test"
GUARD = [lab.POSTERN, "guard", "--allow", GIT, "--allow", REGISTRY, "--"]
FILES, COMMITS, FILE_BYTES = 1000, 200, 8000
PACKAGES = 50


def _source(chance: random.Random, size: int) -> bytes:
    """Lines that compress about as well as code does."""
    return b"".join(b"exports.value%d = '%s';\n" % (line, chance.randbytes(6).hex().encode())
                    for line in range(size // 34))


def _history() -> bytes:
    """For `git fast-import`: a first commit of all files, then commits that each rewrite five."""
    chance, stream = random.Random(1), io.BytesIO()
    for commit in range(COMMITS):
        stream.write(b"commit refs/heads/main\ncommitter lab <lab@example.test> %d +0000\n"
                     b"data 0\n" % commit)
        for number in chance.sample(range(FILES), 5 if commit else FILES):
            text = _source(chance, FILE_BYTES)
            stream.write(b"M 100644 inline part%d/file%d.js\ndata %d\n%s\n"
                         % (number // 20, number, len(text), text))
    return stream.getvalue()


class Tools:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench

    @cached_property
    def repository(self) -> str:
        self.bench.need("git")
        path = lab.RUN / "bench-git/project"
        subprocess.run(["git", "init", "-q", "--bare", "-b", "main", path], check=True)
        subprocess.run(["git", "-C", path, "fast-import", "--quiet"], input=_history(), check=True)
        server = standin.listen(GIT, standin.Git, [], root=path.parent)
        self.bench.add_host(GIT, self.bench.enter_context(server).address)
        return f"https://{GIT}/project"

    @cached_property
    def manifest(self) -> str:
        self.bench.need("npm")
        root, names = lab.RUN / "bench-npm", [f"small-{number}" for number in range(PACKAGES)]
        for name in names:
            put(root, npm_package(f"https://{REGISTRY}", name, _source(random.Random(name), 2000)))
        site = self.bench.enter_context(lab.Site(REGISTRY, root=root))
        self.bench.add_host(REGISTRY, site.address)
        return json.dumps({"dependencies": dict.fromkeys(names, "1.0.0")})

    def _time(self, folder: Path, command: Command, pattern: str, expected: int) -> Sample:
        sample = self.bench.time(command, cwd=folder)
        sample.failures += len(list(folder.glob(pattern))) != expected
        shutil.rmtree(folder)
        return sample

    def clone(self, wrapper: Command) -> Sample:
        return self._time(self.bench.folder(), [*wrapper, "git", "clone", "-q", self.repository],
                          "project/part*/*.js", FILES)

    def install(self, wrapper: Command) -> Sample:
        """With an empty cache, so that each package takes two requests."""
        folder = self.bench.folder()
        (folder / "package.json").write_text(self.manifest)
        lab.give(folder)
        command = [*wrapper, "npm", "install", f"--registry=https://{REGISTRY}/", "--cache=cache",
                   "--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts"]
        return self._time(folder, ["env", f"NODE_EXTRA_CA_CERTS={lab.CA}", *command],
                          "node_modules/*/index.js", PACKAGES)
