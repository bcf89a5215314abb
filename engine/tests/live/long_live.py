"""A burst of 10,000 files through a live box, each way."""

import time

from engine.tests.live.case import RunningCase

BURST = """for d in $(seq 100); do
    mkdir -p {0}/$d; for f in $(seq 100); do echo $f >{0}/$d/$f; done; done"""


class Burst(RunningCase):
    def test_nothing_is_lost_or_echoed(self):
        self.start_running("--live")
        self.inside(BURST.format("job"))
        self.sh(BURST.format("mine"))
        deadline = time.monotonic() + 300
        while not (self.work / "job/99/99").exists() or not self.agrees():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(1)
        self.stop()
        self.assertEqual([len(set(self.paths(kind))) for kind in ("file.allow", "file.send")],
                         [10_000, 10_000])
        self.assertEqual({path.split("/")[0] for path in self.changed()}, {"job"})
        self.undo()
        self.assertEqual(self.sh("git status -s"), "?? mine/\n")

    def agrees(self):
        try:
            return self.files() == self.boxed()
        except FileNotFoundError:
            return False
