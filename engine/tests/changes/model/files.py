"""A folder's files as a dictionary, and git's merge of three such dictionaries."""

import hashlib
import os
import re
import subprocess
import zlib
from pathlib import Path
from typing import NamedTuple

PLAIN, PROGRAM, LINK, FOLDER = 0o100644, 0o100755, 0o120000, 0o40000
IGNORE_RULES = "out/\n*.log\n"
MARKER = re.compile(rb"^([<=>|])\1{6}.*\n", re.MULTILINE)


class File(NamedTuple):
    mode: int  # as git has it
    data: bytes


def marks_in(data):
    """Every line that anyone writes is a mark that occurs nowhere else."""
    return set(re.findall(rb"@[a-z]+\d+@", data))


def marks_of(files):
    return marks_in(b"".join(file.data for file in files.values()))


def is_ignored(path):
    return path.startswith("out/") or path.endswith(".log")


def only(files, keeps):
    return {path: file for path, file in files.items() if keeps(path)}


def source(files):
    return only(files, lambda path: not is_ignored(path))


def differing(a, b):
    return {path for path in a.keys() | b.keys() if a.get(path) != b.get(path)}


def overlaid(base, other, paths):
    """`base`, but as `other` has it at those paths."""
    return only(base, lambda path: path not in paths) | only(other, lambda path: path in paths)


def collide(a, b):
    return a.startswith(b + "/") or b.startswith(a + "/")


def has_markers(files):
    return any(MARKER.search(file.data) for file in files.values())


def read(root, prefix=""):
    found = {}
    for entry in os.scandir(f"{root}/{prefix}"):
        path = prefix + entry.name
        if entry.is_symlink():
            found[path] = File(LINK, os.fsencode(os.readlink(entry.path)))
        elif entry.is_dir():
            found |= read(root, path + "/") if entry.name != ".git" else {}
        else:
            with open(entry.path, "rb", buffering=0) as file:
                found[path] = File(PROGRAM if entry.stat().st_mode & 0o100 else PLAIN, file.read())
    return dict(sorted(found.items()))


def entries_of(files):
    return {path: (mode, hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest())
            for path, (mode, data) in files.items()}


def entries_in(listing):
    """The same, from `git ls-tree -r -z`."""
    return {path: (int(mode, 8), id)
            for mode, id, path in re.findall(r"(\d+) blob (\w+)\t([^\0]+)", listing.decode())}


class Oracle:
    """A bare repository of the model's own. Objects go in and out as files, to spare processes."""

    def __init__(self, folder: Path):
        self.folder, self.objects = folder, {}
        subprocess.run(["git", "init", "-q", "--bare", "--template=", folder], check=True)

    def merge(self, base, ours, theirs):
        """The merged files, or None if git finds a conflict."""
        if base in (ours, theirs):
            return theirs if ours == base else ours
        root = self._commit(base)
        done = subprocess.run(["git", "-C", self.folder, "-c", "merge.directoryRenames=false",
                               "merge-tree", "--write-tree", self._commit(ours, root),
                               self._commit(theirs, root)], capture_output=True)
        assert done.returncode in (0, 1), done
        return None if done.returncode else self._files(done.stdout.split()[0].decode())

    def _path(self, name):
        return self.folder / "objects" / name[:2] / name[2:]

    def _put(self, kind, body):
        whole = b"%s %d\0%s" % (kind, len(body), body)
        name = hashlib.sha1(whole).hexdigest()
        if name not in self.objects and not self._path(name).exists():
            self._path(name).parent.mkdir(exist_ok=True)
            self._path(name).write_bytes(zlib.compress(whole, 0))
        self.objects[name] = body
        return name

    def _get(self, name):
        if name in self.objects:
            return self.objects[name]
        return zlib.decompress(self._path(name).read_bytes()).partition(b"\0")[2]

    def _tree(self, files):
        entries, folders = {}, {}
        for path, file in files.items():
            name, slash, rest = path.partition("/")
            if slash:
                folders.setdefault(name + slash, {})[rest] = file
            else:
                entries[name] = file.mode, self._put(b"blob", file.data)
        entries |= {name: (FOLDER, self._tree(inside)) for name, inside in folders.items()}
        return self._put(b"tree", b"".join(
            b"%o %s\0%s" % (mode, name.rstrip("/").encode(), bytes.fromhex(id))
            for name, (mode, id) in sorted(entries.items())))

    def _commit(self, files, parent=None):
        person = "M <m@example.test> 0 +0000"
        return self._put(b"commit", (f"tree {self._tree(files)}\n"
                                     + (f"parent {parent}\n" if parent else "")
                                     + f"author {person}\ncommitter {person}\n\nm\n").encode())

    def _files(self, tree, prefix=""):
        found = {}
        for mode, name, id in re.findall(rb"(?s)(\d+) ([^\0]+)\0(.{20})", self._get(tree)):
            path = prefix + name.decode()
            found |= (self._files(id.hex(), path + "/") if int(mode, 8) == FOLDER
                      else {path: File(int(mode, 8), self._get(id.hex()))})
        return found
