"""Images built from nothing, and Debian's docker-registry in the lab to serve them."""

import functools
import gzip
import hashlib
import http.client
import io
import json
import platform
import re
import shutil
import ssl
import subprocess
import tarfile
import tempfile
from pathlib import Path

import lab
from engine.tests.box.case import BoxCase

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
INDEX = "application/vnd.oci.image.index.v1+json"
OCI = {"manifest": "application/vnd.oci.image.manifest.v1+json",
       "config": "application/vnd.oci.image.config.v1+json",
       "layer": "application/vnd.oci.image.layer.v1.tar+gzip"}
DOCKER = {"manifest": "application/vnd.docker.distribution.manifest.v2+json",
          "config": "application/vnd.docker.container.image.v1+json",
          "layer": "application/vnd.docker.image.rootfs.diff.tar.gzip"}


def digest_of(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def entry(name, kind=tarfile.REGTYPE, data=b"", mode=0o755, **fields):
    info = tarfile.TarInfo(name)
    info.type, info.size, info.mode = kind, len(data), mode
    for key, value in fields.items():
        setattr(info, key, value)
    return info, data


def file(name, text="", **fields):
    return entry(name, data=text.encode() if isinstance(text, str) else text, **fields)


def folder(name, **fields):
    return entry(name, tarfile.DIRTYPE, **fields)


def link(name, target):
    return entry(name, tarfile.SYMTYPE, linkname=str(target))


def hard_link(name, target):
    return entry(name, tarfile.LNKTYPE, linkname=str(target))


def tar(*entries):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for info, data in entries:
            archive.addfile(info, io.BytesIO(data))
    return out.getvalue()


@functools.cache
def programs(*names):
    """Entries for those of this machine's programs, in /bin, and for their libraries."""
    paths = {f"bin/{name}": shutil.which(name) for name in names}
    listing = subprocess.run(["ldd", *paths.values()], capture_output=True, text=True).stdout
    paths.update({path[1:]: path for path in re.findall(r"(/\S+) \(0x", listing)})
    return tuple(file(name, Path(path).read_bytes()) for name, path in paths.items())


class Image:
    """Each layer is a list of entries. `blobs` holds all but the manifest, by digest."""

    def __init__(self, *layers, env=(), types=OCI, architecture=ARCHITECTURE, diff_ids=None,
                 compress=functools.partial(gzip.compress, compresslevel=1, mtime=0)):
        self.blobs, self.type = {}, types["manifest"]
        self.layers = [tar(*layer) for layer in layers]
        self.config = json.dumps({
            "os": "linux", "architecture": architecture, "config": {"Env": list(env)},
            "rootfs": {"type": "layers",
                       "diff_ids": diff_ids or [*map(digest_of, self.layers)]}}).encode()
        self.manifest = json.dumps({
            "schemaVersion": 2, "mediaType": self.type,
            "config": self.add(self.config, types["config"]),
            "layers": [self.add(compress(layer), types["layer"]) for layer in self.layers],
        }).encode()
        self.digest = digest_of(self.manifest)
        self.descriptor = {"mediaType": self.type, "digest": self.digest,
                           "size": len(self.manifest),
                           "platform": {"os": "linux", "architecture": architecture}}

    def add(self, data, media_type):
        self.blobs[digest_of(data)] = data
        return {"mediaType": media_type, "digest": digest_of(data), "size": len(data)}

    def files(self):
        """Its part of an OCI layout."""
        objects = {**self.blobs, self.digest: self.manifest}
        return {"blobs/" + digest.replace(":", "/"): data for digest, data in objects.items()}


def index_of(*descriptors):
    return json.dumps({"schemaVersion": 2, "mediaType": INDEX, "manifests": descriptors}).encode()


def layout(*images):
    files = {"oci-layout": b'{"imageLayoutVersion":"1.0.0"}',
             "index.json": index_of(*(image.descriptor for image in images))}
    for image in images:
        files.update(image.files())
    return files


class Registry:
    """docker-registry on port 443 of an address of its own. `more` is added to its settings."""

    def __init__(self, name, more=None, private=False, storage=None):
        self.name, self.address = name, lab.new_address(private)
        self.storage = storage or Path(tempfile.mkdtemp(prefix="registry-", dir=lab.SCRATCH))
        keys = lab.certificate(name)
        settings = self.storage / f"{name}.yml"
        settings.write_text(json.dumps({
            "version": "0.1", "storage": {"filesystem": {"rootdirectory": str(self.storage)}},
            "http": {"addr": f"{self.address}:443",
                     "tls": {"certificate": str(keys.path), "key": str(keys.key)}},
            **(more or {})}))
        self.server = lab.Server(["docker-registry", "serve", settings], 443, self.address)
        lab.dns.add(name, self.address)
        self._connection = None

    def _send(self, method, target, body=b"", media_type="application/octet-stream"):
        self._connection = self._connection or http.client.HTTPSConnection(
            self.name, context=ssl.create_default_context(cafile=lab.CA))
        self._connection.request(method, target, body, {"Content-Type": media_type})
        reply = self._connection.getresponse()
        text = reply.read()
        if reply.status >= 300:
            raise RuntimeError(f"{method} {target}: {reply.status} {text}")
        return reply

    def push(self, repository, tag, image):
        for digest, data in image.blobs.items():
            place = self._send("POST", f"/v2/{repository}/blobs/uploads/").headers["Location"]
            self._send("PUT", f"{place}&digest={digest}", data)
        return self.push_manifest(repository, tag, image.manifest, image.type)

    def push_manifest(self, repository, tag, text, media_type=INDEX):
        self._send("PUT", f"/v2/{repository}/manifests/{tag}", text, media_type)
        return f"{self.name}/{repository}:{tag}"

    def close(self):
        if self._connection:
            self._connection.close()
        lab.dns.remove(self.name)
        self.server.close()


class ImageCase(BoxCase):
    def image(self, *arguments, code=0, saying="", **options):
        run = self.postern("image", *arguments, code=code, **options)
        self.assertIn(saying, run.stderr)
        return run

    def write_archive(self, files):
        return self.write(self.folder / "image.tar",
                          tar(*(file(name, data) for name, data in files.items())))

    def add(self, image, *flags, name="made", **options):
        """Import it as an archive in OCI's layout."""
        return self.image("import", self.write_archive(layout(image)), "--name", name, *flags,
                          **options)

    def listed(self):
        rows = map(json.loads, self.image("ls", "--json").stdout.splitlines())
        return {row["name"]: row["digest"] for row in rows}

    def root_of(self, run):
        return self.state / "images" / run.stdout.strip().removeprefix("sha256:") / "root"

    def contents(self, run):
        """Each file's text and each link's target, in the image whose digest `run` printed."""
        root = self.root_of(run)
        return {str(path.relative_to(root)):
                f"-> {path.readlink()}" if path.is_symlink() else path.read_text()
                for path in root.rglob("*") if path.is_symlink() or not path.is_dir()}

    def assert_nothing_kept(self):
        left = {str(path.relative_to(self.state / "images"))
                for path in (self.state / "images").rglob("*")}
        self.assertEqual(left - {"claims"}, {"names", "work"})
