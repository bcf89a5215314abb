"""The page as a reader uses it. Each function is one row of the result."""

import json
from pathlib import Path
from typing import Any

import lab

from .. import page
from ..stage import Unexpected
from .browser import Browser

PHONE_WIDTH = 360
HOSTILE = ('</script><!--<img src="http://collector.test/" onerror="document.title=\'taken\'">'
           "<script>document.title='taken'</script>")


def _expect(holds: object, claim: str) -> None:
    if not holds:
        raise Unexpected(claim)


def _recording(folder: Path) -> Any:
    return json.loads((folder / "story.json").read_text())


def _open(browser: Browser, path: Path, width: int = 1200, dark: bool = False) -> None:
    browser.open(path, width, dark)
    browser.wait_for("#verdict", "Denied")
    browser.wait_for("#draft", "version = 1")


def _expect_calm(browser: Browser) -> None:
    complaints = browser.heard("Runtime.exceptionThrown") + browser.heard("Log.entryAdded")
    _expect(not complaints, f"the console stays empty, but it has {complaints}")
    _expect(len(browser.heard("Network.requestWillBeSent")) == 1, "the page fetches nothing")


def every_recorded_line_is_shown(browser: Browser, folder: Path) -> None:
    _open(browser, folder / "index.html")
    for step in _recording(folder)["steps"]:
        shown = browser.text("#story")
        for text in [step["title"], *(line["text"] for line in step["lines"])]:
            _expect(text in shown, f"the page shows {text!r}")
        attempts = [event for event in step["events"] if event["type"] == "connection.attempt"]
        rows = browser.text("#connections").splitlines()
        _expect([row.split()[0] for row in rows]
                == [f"{event['host']}:{event['port']}" for event in attempts],
                f"the table has the connections of {step['title']!r}")
        browser.click("#next")
    _expect_calm(browser)


def a_step_replays(browser: Browser, folder: Path) -> None:
    _open(browser, folder / "index.html", PHONE_WIDTH)
    browser.click("#steps :nth-child(3)")
    last = _recording(folder)["steps"][2]["lines"][-1]["text"]
    _expect(browser.run("""(last) => {
        const terminal = document.querySelector("#terminal");
        const before = terminal.innerText.includes(last);
        document.querySelector("#replay").click();
        return before && !terminal.innerText.includes(last);
    }""", last), "Replay starts from an empty terminal")
    browser.wait_for("#terminal", last)
    _expect(browser.run("""() => {
        const { top, bottom } = document.querySelector("#terminal :last-child")
            .getBoundingClientRect();
        return scrollY > 0 && top >= 0 && bottom <= innerHeight;
    }"""), "Replay follows its output")
    _expect_calm(browser)


def each_example_shows_its_step(browser: Browser, folder: Path) -> None:
    _open(browser, folder / "index.html")
    wanted = (("allow deploy", "Allow rules"), ("deny uploads", "on the name"),
              ("deny cdn", "on addresses"), ("deny wiki", "floor"), ("deny [64:", "floor"),
              ("deny evil", "default"), ("deny deploy", "default"), ("deny 213", "spelling"))
    for number, (answer, step) in enumerate(wanted, 1):
        browser.click(f"#examples :nth-child({number})")
        browser.wait_for("#answer", answer)
        _expect(step in browser.text("#order .decided"), f"{answer!r} is decided by {step!r}")
    _expect_calm(browser)


def an_edit_changes_the_decision(browser: Browser, folder: Path) -> None:
    _open(browser, folder / "index.html")
    browser.type("#destination", "new.test:443")
    browser.type("#addresses", "44.128.0.80, 3000:1ab::80")
    browser.wait_for("#verdict", "no allow rule matches")
    browser.type("#policy", 'version = 1\n[policy]\nallow = ["new.test"]\n')
    browser.wait_for("#verdict", "Allowed")
    browser.type("#policy", 'version = 1\n[policy]\nalow = ["new.test"]\n')
    browser.wait_for("#verdict", "policy.toml:3: ")
    _expect(not browser.text("#order .decided"), "a bad policy decides nothing")
    _expect(browser.text("#numbers .faulty") == "3", "the editor marks the line that is cited")
    browser.type("#policy", 'version = 1\n[policy]\ndefault = "ask"\n')
    browser.wait_for("#verdict", "Asks you")
    _expect_calm(browser)


def a_new_name_drops_the_examples_address(browser: Browser, folder: Path) -> None:
    _open(browser, folder / "index.html")
    browser.type("#destination", "pypi.org:443")
    browser.wait_for("#verdict", "Allowed")


def a_hint_is_text_for_the_policy(browser: Browser, folder: Path) -> None:
    _open(browser, folder / "index.html")
    browser.type("#policy", "version = 1\n")
    for destination in ("new.test:8080", "[fd20:1ab::10]:443"):
        browser.type("#destination", destination)
        browser.wait_for("#answer", f"deny {destination}")
        _expect("--allow" not in browser.text("#try"), "no flag is offered")
        keys = browser.text("#remedy").partition("\n")[2]
        browser.type("#policy", f"version = 1\n[policy]\n{keys}\n")
        browser.wait_for("#verdict", "Allowed")


def a_draft_can_be_tried(browser: Browser, folder: Path) -> None:
    _open(browser, folder / "index.html")
    browser.wait_for("#draft", "REVIEW: upload")
    browser.click("#ports")
    browser.wait_for("#draft", '"deploy.example.test:443"')
    browser.type("#policy", "version = 1 # mine\n")
    for _ in range(2):
        browser.click("#try-draft")
        browser.wait_for("#answer", "allow collector.test:9000")
    browser.click("#put-back")
    _expect(browser.run("() => document.querySelector('#policy').value") == "version = 1 # mine\n",
            "the reader's own policy comes back")
    _expect_calm(browser)


def it_fits_a_phone(browser: Browser, folder: Path) -> None:
    """It also leaves pictures to look at."""
    for name, width, dark in (("phone", PHONE_WIDTH, False), ("wide", 1200, False),
                              ("dark", 1200, True)):
        _open(browser, folder / "index.html", width, dark)
        browser.photograph(folder / f"{name}.png")
        for step in _recording(folder)["steps"]:
            _expect(browser.run("() => document.documentElement.scrollWidth <= innerWidth"),
                    f"{step['title']!r} needs no sideways scrolling at {width} pixels")
            browser.click("#next")


def hostile_text_stays_text(browser: Browser, folder: Path) -> None:
    """With the content security policy taken out, so that it cannot hide a slip."""
    text = HOSTILE + "\x1b[2J\u202e"
    events = [{"type": kind, "conn": 1, "port": 80, "host": text, "door": text, "reason": text}
              for kind in ("connection.attempt", "policy.deny")]
    lines = [{"kind": kind, "text": text, "ms": 0}
             for kind in ("note", "command", "output", "check", "note")]
    html = page.render({"steps": [{"title": text, "lines": lines, "events": events}],
                        "records": {text: "\n".join(map(json.dumps, events))}},
                       (folder / "engine.wasm").read_bytes())
    path, since = lab.SCRATCH / "hostile.html", lab.Mark()
    path.write_text(html.replace("Content-Security-Policy", "None"))
    _open(browser, path)
    _expect(browser.text("#story").count(HOSTILE) == 9, "each hostile string is shown as it is")
    browser.wait_for("#draft", "</script>")
    for field, value, shown in (("#addresses", "<img/src=x>", "#verdict"),
                                ("#destination", "<img src=x>:80", "#answer"),
                                ("#policy", 'version = 1\n"<img src=x>" = 1', "#verdict")):
        browser.click("#examples :nth-child(2)")
        browser.wait_for("#answer", "deny uploads")
        browser.type(field, value)
        browser.wait_for(shown, "<img")
    _expect(not set(browser.text("body")) & set("\x1b\u202e"), "no control character is shown")
    _expect(browser.run("() => document.querySelectorAll('img, script').length") == 2
            and "collector.test" not in since.names(), "none became an element or a request")
    _expect_calm(browser)
    path.write_text(HOSTILE.replace("<!--", ""))
    browser.open(path)
    _expect(browser.run("() => document.title") == "taken" and "collector.test" in since.names(),
            "the control, where the same text is markup, runs and fetches")


CHECKS = (every_recorded_line_is_shown, a_step_replays, each_example_shows_its_step,
          an_edit_changes_the_decision, a_new_name_drops_the_examples_address,
          a_hint_is_text_for_the_policy, a_draft_can_be_tried, it_fits_a_phone,
          hostile_text_stays_text)
