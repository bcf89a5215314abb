"""The Debian package."""

import gzip
import hashlib
import os
import subprocess
import tempfile
from email.utils import formatdate
from pathlib import Path

import layout
import usage
from layout import HERE, File

DOCUMENTS = "share/doc/postern"
# Where the distribution has llhttp only as sources, the programs hold a copy of it.
LLHTTP_NOTICE = Path("/usr/share/doc/node-llhttp/copyright")


def _ask(*argv: str | Path, folder: Path | None = None) -> str:
    return subprocess.run(argv, cwd=folder, check=True, stdout=subprocess.PIPE,
                          text=True).stdout.strip()


def _libraries(scratch: Path, programs: list[Path]) -> str:
    layout.write(scratch, {"debian/control": File(b"Source: postern\n\nPackage: postern\n"
                                                  b"Architecture: any\n")})
    return _ask("dpkg-shlibdeps", "--warnings=0", "-O", *programs, folder=scratch).partition("=")[2]


def _by_debians_rules(found: dict[str, File], changelog: str, has_llhttp: bool) -> dict[str, File]:
    notice = (HERE / "debian/copyright").read_bytes()
    if has_llhttp and LLHTTP_NOTICE.exists():
        notice += b"\nThe programs include llhttp, from a package with this notice:\n\n"
        notice += LLHTTP_NOTICE.read_bytes()
    found = found | {f"{DOCUMENTS}/copyright": File(notice),
                     f"{DOCUMENTS}/changelog": File(changelog.encode()),
                     "share/lintian/overrides/postern":
                         File((HERE / "debian/lintian-overrides").read_bytes())}
    for name in [name for name in found if name.endswith((".1", "/changelog"))]:
        found[f"{name}.gz"] = File(gzip.compress(found.pop(name).content, mtime=0))
    return {f"usr/{name}": file for name, file in found.items()}


def build(programs: list[Path], program: usage.Program, has_llhttp: bool, folder: Path) -> Path:
    when = layout.source_time()
    fields = {"version": program.version, "architecture": _ask("dpkg", "--print-architecture"),
              "maintainer": "{} <{}>".format(os.environ.get("DEBFULLNAME", "Local build"),
                                             os.environ.get("DEBEMAIL", "nobody@build.invalid")),
              "date": formatdate(when).replace("-0000", "+0000")}
    package = folder / "postern_{version}_{architecture}.deb".format(**fields)
    found = _by_debians_rules(layout.files(programs, program, "/usr"),
                              (HERE / "debian/changelog.in").read_text().format(**fields),
                              has_llhttp)
    with tempfile.TemporaryDirectory(prefix="postern-deb-") as scratch:
        root = Path(scratch, "debian/postern")
        layout.write(root, found)
        (root / "DEBIAN").mkdir()
        staged = [root / "usr/bin" / each.name for each in programs]
        _ask("strip", "--remove-section=.comment", "--remove-section=.note", *staged)
        contents = {name: (root / name).read_bytes() for name in sorted(found)}
        control = (HERE / "debian/control.in").read_text().format(
            **fields, libraries=_libraries(Path(scratch), staged),
            size=sum(len(content) // 1024 + 1 for content in contents.values()))
        sums = "".join(f"{hashlib.md5(content, usedforsecurity=False).hexdigest()}  {name}\n"
                       for name, content in contents.items())
        layout.write(root / "DEBIAN", {
            "control": File(control.encode()), "md5sums": File(sums.encode()),
            **{name: File((HERE / "debian" / name).read_bytes(), 0o755)
               for name in ("postinst", "prerm")}})
        for path in [root, *root.rglob("*")]:
            os.utime(path, (when, when))
        folder.mkdir(parents=True, exist_ok=True)
        _ask("env", f"SOURCE_DATE_EPOCH={when}", "dpkg-deb", "--root-owner-group", "--build", root,
             package)
    return package
