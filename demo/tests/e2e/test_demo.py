"""`make demo`: the story holds, pauses when asked, and notices a Postern that lets things out."""

import json
import os
import signal
import subprocess
import sys
from xml.etree import ElementTree

import lab
from demo import picture

DEMO = [sys.executable, "-m", "demo"]


class Demo(lab.TestCase):
    def test_all_nine_steps_hold_and_wait_for_enter(self):
        terminal, saved = self.use(lab.Terminal(columns=200)), self.folder / "story.json"
        demo = subprocess.Popen([*DEMO, "--pause", "--record", saved], cwd=lab.CHECKOUT,
                                **terminal.streams)
        self.addCleanup(demo.wait)
        self.addCleanup(demo.send_signal, signal.SIGINT)
        for step in range(1, 9):
            terminal.expect("Press Enter")
            self.assertEqual(terminal.shown.count("\x1b[1m"), step, "titles so far")
            terminal.type("\n")
        terminal.expect(r"All \d+ checks held")
        self.assertEqual(demo.wait(lab.DEADLINE_SECONDS), 0)
        self.assertNotIn(str(lab.CHECKOUT), terminal.shown)

        recording = json.loads(saved.read_text())
        self.assertEqual(["check" in {line["kind"] for line in step["lines"]}
                          for step in recording["steps"]], [True] * 9)
        recording["steps"][picture.STEP]["lines"][1]["text"] = "<script>&"
        drawn = "".join(ElementTree.fromstring(picture.draw(recording)).itertext())
        for words in ("<script>&", "postern-placeholder-", "--skip-sensitive"):
            self.assertIn(words, drawn)

    def test_it_stops_at_a_step_that_does_not_hold(self):
        link = lab.RUN / "bin/postern"
        link.rename(link.with_name("real"))
        self.addCleanup(os.replace, link.with_name("real"), link)
        link.write_text('#!/bin/sh\n'
                        '[ "$1" = guard ] && shift && set -- guard --default allow "$@"\n'
                        f'exec "{lab.POSTERN}" "$@"\n')
        link.chmod(0o755)
        demo = subprocess.run(DEMO, cwd=lab.CHECKOUT, capture_output=True, text=True, timeout=100)
        self.assertEqual(demo.returncode, 1)
        self.assertIn("FAILED: expected that nothing reached the collector", demo.stderr)
        self.assertNotIn("\n4. ", demo.stdout)
