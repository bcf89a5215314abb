"""Builds Postern's package for the emulated machine, outside it but with its libraries."""

import os
from pathlib import Path

from harness.results import ROOT
from machines import roots

SUITE = "trixie"
BUILD = ROOT / "build/debian-13"
# The same for every checkout, so that they share the compiler's cache.
INSIDE = "/srv/postern"


def tools() -> list[str]:
    return [*roots.listed("build", "deb"), "ccache"]


def build() -> Path:
    """Also leaves the lab's programs and the matrix's probe in BUILD."""
    root, compiled = roots.root(SUITE, tools()), roots.CACHE / "ccache"
    for folder in (BUILD, compiled):
        folder.mkdir(parents=True, exist_ok=True)
    for old in BUILD.glob("*.deb"):
        old.unlink()
    print("building Postern's package for Debian 13", flush=True)
    roots.run(*roots.command(
        root, ["env", f"PATH=/usr/lib/ccache:{roots.PATH}", "CCACHE_DIR=/var/cache/ccache",
               f"SOURCE_DATE_EPOCH={int((ROOT / 'Makefile').stat().st_mtime)}",
               "make", "-C", INSIDE, f"-skj{os.cpu_count()}", "CFLAGS=-g0",
               "deb-of-programs", "lab-programs", "build/matrix/probe"],
        changes=BUILD / "root", read_only={INSIDE: ROOT},
        binds={f"{INSIDE}/build": BUILD, "/var/cache/ccache": compiled}))
    return next(BUILD.glob("*.deb"))
