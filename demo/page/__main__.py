"""Writes the demo's page."""

import argparse
import json
from pathlib import Path

from . import render

parser = argparse.ArgumentParser(prog="python3 -m demo.page", description=__doc__)
for name in ("recording", "engine", "page"):
    parser.add_argument(name, type=Path)
paths = parser.parse_args()
paths.page.write_text(render(json.loads(paths.recording.read_text()), paths.engine.read_bytes()))
print(f"Open {paths.page} in a browser. It is one file of {paths.page.stat().st_size >> 10} KiB, "
      "and needs no server.")
