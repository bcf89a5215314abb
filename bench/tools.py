"""A real `git clone` and a real `npm install`, over HTTPS, from servers in the lab."""

import base64
import hashlib
import io
import json
import random
import shutil
import subprocess
import tarfile
from functools import cached_property
from pathlib import Path

import lab
from matrix.compat.mirrors import put
from matrix.compat.servers import GitOverHttp

from .rounds import Sample
from .stage import Bench, Command

GIT, REGISTRY = "git.test", "registry.test"
GUARD = [lab.POSTERN, "guard", "--allow", GIT, "--allow", REGISTRY, "--"]
FILES, COMMITS, FILE_BYTES = 1000, 200, 8000
PACKAGES = 200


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


def _package(name: str) -> dict[str, str | bytes]:
    manifest, tarball = {"name": name, "version": "1.0.0"}, io.BytesIO()
    with tarfile.open(fileobj=tarball, mode="w:gz") as archive:
        for file, data in (("package.json", json.dumps(manifest).encode()),
                           ("index.js", _source(random.Random(name), 2000))):
            member = tarfile.TarInfo(f"package/{file}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    digest = base64.b64encode(hashlib.sha512(tarball.getvalue()).digest()).decode()
    dist = {"tarball": f"https://{REGISTRY}/{name}.tgz", "integrity": f"sha512-{digest}"}
    return {f"{name}.tgz": tarball.getvalue(),
            name: json.dumps({"name": name, "dist-tags": {"latest": "1.0.0"},
                              "versions": {"1.0.0": {**manifest, "dist": dist}}})}


class Tools:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench

    @cached_property
    def repository(self) -> str:
        self.bench.need("git")
        path = lab.RUN / "bench-git/project"
        subprocess.run(["git", "init", "-q", "--bare", "-b", "main", path], check=True)
        subprocess.run(["git", "-C", path, "fast-import", "--quiet"], input=_history(), check=True)
        GitOverHttp.repositories = str(path.parent)
        quiet = type("Quiet", (GitOverHttp,), {"log_message": lambda *_: None})
        server = lab.HttpListener(quiet, port=443, tls=lab.certificate(GIT))
        self.bench.add_host(GIT, self.bench.enter_context(server).address)
        return f"https://{GIT}/project"

    @cached_property
    def manifest(self) -> str:
        self.bench.need("npm")
        root, names = lab.RUN / "bench-npm", [f"small-{number}" for number in range(PACKAGES)]
        for name in names:
            put(root, _package(name))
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
