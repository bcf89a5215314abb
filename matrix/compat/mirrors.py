"""Package mirrors for the lab's nginx. Each has one package, `greeting`, that holds GREETING."""

import base64
import hashlib
import io
import json
import subprocess
import tarfile
import zipfile
from collections.abc import Mapping
from email.utils import formatdate
from pathlib import Path

GREETING = "hello through the wall"
CARGO_MANIFEST = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'


def put(root: Path, files: Mapping[str, str | bytes]) -> None:
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)


def add_pypi(root: Path) -> None:
    """The index is at /simple/."""
    name, info = "greeting-1.0-py3-none-any.whl", "greeting-1.0.dist-info"
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("greeting.py", f"print({GREETING!r})\n")
        archive.writestr(f"{info}/METADATA",
                         "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n")
        archive.writestr(f"{info}/WHEEL",
                         "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    digest = hashlib.sha256(wheel.getvalue()).hexdigest()
    put(root / "simple/greeting", {
        name: wheel.getvalue(),
        "index.html": f'<!DOCTYPE html><a href="{name}#sha256={digest}">{name}</a>'})


def _tarball(folder: str, files: Mapping[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(f"{folder}/{name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()


def npm_package(registry: str, name: str, source: bytes) -> dict[str, str | bytes]:
    """The files that the registry at that URL serves for it."""
    manifest = {"name": name, "version": "1.0.0"}
    tarball = _tarball("package", {"package.json": json.dumps(manifest).encode(),
                                   "index.js": source})
    digest = base64.b64encode(hashlib.sha512(tarball).digest()).decode()
    dist = {"tarball": f"{registry}/{name}.tgz", "integrity": f"sha512-{digest}"}
    return {f"{name}.tgz": tarball,
            name: json.dumps({"name": name, "dist-tags": {"latest": "1.0.0"},
                              "versions": {"1.0.0": {**manifest, "dist": dist}}})}


def add_npm(root: Path, origin: str) -> None:
    """The registry is at /npm/."""
    source = f"console.log({GREETING!r})\n".encode()
    put(root / "npm", npm_package(f"{origin}/npm", "greeting", source))


def add_crates(root: Path, origin: str) -> None:
    """A sparse index at /crates/."""
    crate = _tarball("greeting-1.0.0", {
        "Cargo.toml": CARGO_MANIFEST.format("greeting").encode(),
        "src/lib.rs": f'pub const TEXT: &str = "{GREETING}";\n'.encode()})
    put(root / "crates", {
        "config.json": json.dumps({"dl": origin + "/crates/{crate}.crate"}),
        "greeting.crate": crate,
        "gr/ee/greeting": json.dumps({"name": "greeting", "vers": "1.0.0", "deps": [],
                                      "cksum": hashlib.sha256(crate).hexdigest(), "features": {}})})


def add_go(root: Path) -> None:
    """A proxy at /go/, with the module lab.test/greeting."""
    module, packed = "module lab.test/greeting\n", io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("lab.test/greeting@v1.0.0/go.mod", module)
        archive.writestr("lab.test/greeting@v1.0.0/text.go",
                         f'package greeting\n\nconst Text = "{GREETING}"\n')
    put(root / "go/lab.test/greeting/@v", {"v1.0.0.zip": packed.getvalue(), "v1.0.0.mod": module,
                                           "v1.0.0.info": '{"Version": "v1.0.0"}'})


def add_apt(root: Path) -> None:
    """An unsigned flat repository at /apt/."""
    control = ("Package: greeting\nVersion: 1.0\nArchitecture: all\n"
               "Maintainer: lab <lab@example.test>\nDescription: a greeting\n")
    tree, deb = root / "apt/tree", root / "apt/greeting.deb"
    put(tree, {"DEBIAN/control": control, "greeting": GREETING + "\n"})
    subprocess.run(["dpkg-deb", "--root-owner-group", "-Zgzip", "--build", tree, deb],
                   check=True, capture_output=True)
    packages = (f"{control}Filename: ./greeting.deb\nSize: {deb.stat().st_size}\n"
                f"SHA256: {hashlib.sha256(deb.read_bytes()).hexdigest()}\n")
    digest = hashlib.sha256(packages.encode()).hexdigest()
    put(root / "apt", {
        "Packages": packages,
        "Release": f"Date: {formatdate(usegmt=True)}\n"
                   f"SHA256:\n {digest} {len(packages)} Packages\n"})


def apt_script(options: str = "") -> str:
    """Updates, downloads and prints the greeting, keeping apt's state in the current folder."""
    apt = f'apt-get -q -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD/cache" {options}'
    return (f"mkdir -p lists/partial cache; {apt} --error-on=any update >&2; "
            f"{apt} download greeting >&2; dpkg-deb -x greeting_*.deb out; cat out/greeting")
