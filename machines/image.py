"""Builds an OCI image of Debian 13 with Postern's package and git. It needs no container engine."""

import argparse
import contextlib
import hashlib
import io
import json
import tarfile
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness import checks
from harness.results import ROOT
from machines import package, roots

NAME = "localhost/postern:latest"
TASK = ROOT / "integrations/kubernetes/postern-task"
SETTINGS = {"User": "1000:1000", "Entrypoint": [TASK.name], "WorkingDir": "/home/postern",
            "Env": [f"PATH={roots.PATH}", "HOME=/home/postern", "LANG=C.UTF-8"]}
MEDIA = "application/vnd.oci.image"
# The first line holds what debootstrap copies from the building machine.
LEFT_OUT = """etc/hostname etc/hosts etc/resolv.conf
    dev/* media/* var/cache/apt/* var/lib/apt/lists/* var/log/*.log usr/share/info/*
    usr/share/locale/* usr/share/man/*""".split()
# The inner bind shows the root without what is mounted on it.
PACK = """
dpkg --force-unsafe-io --install /media/postern.deb
install /media/task /usr/local/bin/postern-task
useradd --uid 1000 --create-home postern
mount --bind / /opt
tar --create --file /mnt/layer --directory /opt --numeric-owner --sort=name "$@" .
"""


@contextlib.contextmanager
def layer(deb: Path, extra: Sequence[str]) -> Iterator[Path]:
    """The image's files, as a tar archive."""
    needed = roots.run("dpkg-deb", "--field", deb, "Depends").strip().split(", ")
    root = roots.root(package.SUITE, needed, *([extra] if extra else []))
    with tempfile.TemporaryDirectory(dir=roots.CACHE) as name:
        folder = Path(name)
        roots.run(*roots.command(
            root, ["sh", "-ec", PACK, "-", *(f"--exclude=./{path}" for path in LEFT_OUT)],
            changes=folder / "changes", binds={"/mnt": folder},
            read_only={"/media/postern.deb": deb, "/media/task": TASK}))
        yield folder / "layer"


def write(path: Path, files: Path, images: Mapping[str, Mapping[str, object]]) -> None:
    """An OCI layout in a tar archive, with an image of those files for each name and settings."""
    def add(name: str, content: bytes) -> None:
        entry = tarfile.TarInfo(name)
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))

    def blob(kind: str, content: bytes) -> dict[str, Any]:
        digest = hashlib.sha256(content).hexdigest()
        add(f"blobs/sha256/{digest}", content)
        return {"mediaType": f"{MEDIA}.{kind}", "digest": f"sha256:{digest}", "size": len(content)}

    def document(kind: str, **fields: object) -> dict[str, Any]:
        return blob(f"{kind}.v1+json", json.dumps(fields).encode())

    platform = {"os": "linux", "architecture": roots.run("dpkg", "--print-architecture").strip()}
    with tarfile.open(path, "w") as archive:
        only, manifests = blob("layer.v1.tar", files.read_bytes()), []
        for name, settings in images.items():
            config = document("config", **platform, config=settings,
                              rootfs={"type": "layers", "diff_ids": [only["digest"]]})
            manifest = document("manifest", schemaVersion=2, mediaType=f"{MEDIA}.manifest.v1+json",
                                config=config, layers=[only])
            manifests.append(manifest | {"platform": platform, "annotations": {
                "io.containerd.image.name": name, "org.opencontainers.image.ref.name": name}})
        add("index.json", json.dumps({"schemaVersion": 2, "manifests": manifests}).encode())
        add("oci-layout", b'{"imageLayoutVersion": "1.0.0"}')


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m machines.image", description=__doc__)
    parser.add_argument("packages", nargs="*", metavar="PACKAGE", help="install these too")
    extra, path = parser.parse_args().packages, ROOT / "build/postern-image.tar"
    with layer(package.build(), extra) as files:
        write(path, files, {NAME: SETTINGS})
    print(f"{path} holds {NAME}, of {path.stat().st_size >> 20} MiB")
    return 0


if __name__ == "__main__":
    checks.main("image", main)
