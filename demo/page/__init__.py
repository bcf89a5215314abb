"""The demo's page: one file, with the recording and the WebAssembly engine inside."""

import base64
import hashlib
import json
from pathlib import Path
from string import Template
from typing import Any

_HERE = Path(__file__).parent


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def render(recording: dict[str, Any], engine: bytes) -> str:
    """The content security policy lets the page run its own script and fetch nothing."""
    style = (_HERE / "page.css").read_text()
    script = "".join((_HERE / name).read_text() for name in ("engine.js", "page.js"))
    data = json.dumps({**recording, "engine": base64.b64encode(engine).decode()})
    security = (f"default-src 'none'; style-src {_digest(style)}; "
                f"script-src {_digest(script)} 'wasm-unsafe-eval'; base-uri 'none'")
    return Template((_HERE / "index.html").read_text()).substitute(
        security=security, style=style, script=script, data=data.replace("<", "\\u003c"))
