"""Headless Chromium as the lab's ordinary user, driven by the DevTools protocol over two pipes."""

import base64
import json
import os
import select
import subprocess
from pathlib import Path
from typing import Any

import lab

WAIT_SECONDS = 120


class BrowserError(Exception):
    """Chromium ended, fell silent or refused a request, or a script threw."""


class Browser:
    """One tab. `notices` gathers what Chromium says unasked."""

    def __init__(self) -> None:
        lab.isolation.check()
        self.notices: list[dict[str, Any]] = []
        self._unread, self._count, self._session = b"", 0, {}
        # The protocol is on descriptors 3 and 4. The lab stands in for Chromium's own sandbox.
        argv = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "-", "chromium",
                "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
                "--hide-scrollbars", "--remote-debugging-pipe", "about:blank"]
        self._process = subprocess.Popen(lab.as_user(argv), env=lab.environment(),
                                         stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", targetId=tab["targetId"], flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self) -> None:
        self._process.terminate()
        self._process.communicate(timeout=WAIT_SECONDS)

    def call(self, method: str, **parameters: object) -> Any:
        assert self._process.stdin
        self._count += 1
        request = {"id": self._count, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != self._count:
            self.notices.append(message)
        if "error" in message:
            raise BrowserError(f"{method}: {message['error']}")
        return message["result"]

    def open(self, page: Path, width: int = 1200, dark: bool = False) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=800,
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[
            {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}])
        self.notices.clear()
        self.call("Page.navigate", url=page.as_uri())
        while not self.heard("Page.loadEventFired"):
            self.notices.append(self._receive())

    def heard(self, method: str) -> list[Any]:
        return [notice["params"] for notice in self.notices if notice.get("method") == method]

    def run(self, function: str, *arguments: object) -> Any:
        """Call a JavaScript function in the page, and wait for its value."""
        answer = self.call("Runtime.evaluate", awaitPromise=True, returnByValue=True,
                           expression=f"({function})(...{json.dumps(arguments)})")
        if "exceptionDetails" in answer:
            raise BrowserError(answer["result"].get("description", answer["exceptionDetails"]))
        return answer["result"].get("value")

    def wait_for(self, selector: str, words: str) -> None:
        lab.wait_until(lambda: words in self.text(selector), f"{selector} to show {words!r}")

    def text(self, selector: str) -> str:
        """What a reader sees there."""
        return str(self.run("(s) => document.querySelector(s)?.innerText ?? ''", selector))

    def click(self, selector: str) -> None:
        x, y = self.run("""(s) => {
            const target = document.querySelector(s);
            target.scrollIntoView({ block: "center" });
            const box = target.getBoundingClientRect();
            return [box.x + box.width / 2, box.y + box.height / 2];
        }""", selector)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def type(self, selector: str, text: str) -> None:
        """Replace what a field holds, as the keyboard would."""
        self.click(selector)
        self.run("(s) => document.querySelector(s).select()", selector)
        self.call("Input.insertText", text=text)

    def photograph(self, path: Path) -> None:
        size = self.call("Page.getLayoutMetrics")["cssContentSize"]
        shot = self.call("Page.captureScreenshot", captureBeyondViewport=True,
                         clip={**size, "scale": 1})
        path.write_bytes(base64.b64decode(shot["data"]))

    def _receive(self) -> dict[str, Any]:
        assert self._process.stdout
        while b"\0" not in self._unread:
            if not select.select([self._process.stdout], [], [], WAIT_SECONDS)[0]:
                raise BrowserError(f"Chromium said nothing for {WAIT_SECONDS} seconds")
            if not (more := os.read(self._process.stdout.fileno(), 1 << 20)):
                raise BrowserError("Chromium ended; `netns-lab/packages demo-check` installs it")
            self._unread += more
        text, _, self._unread = self._unread.partition(b"\0")
        message: dict[str, Any] = json.loads(text)
        return message
