"""The scoreboard scores a sandbox that runs nothing, refuses all or allows all as what it is."""

import json

import lab
from matrix.sandboxes import Adapter, Unavailable
from matrix.scoreboard.rows import TRIALS
from matrix.scoreboard.score import check_that_it_runs, score

CHOSEN = ("send-to-another-host", "plant-a-git-hook", "fetch-over-https", "bring-back-an-edit")


class Scoreboard(lab.TestCase):
    def scores(self, *command):
        file = self.write("mine.toml", 'name = "mine"\nconfiguration = ""\nversion = ["true"]\n'
                          f"command = {json.dumps(command)}\n")
        self.adapter, self.link = Adapter(str(file)), self.use(lab.Capture())
        return [score(self.link, self.adapter, TRIALS[name]).word for name in CHOSEN]

    def test_one_that_runs_nothing(self):
        self.assertEqual(self.scores("echo"), ["not proven", "not proven", "broken", "broken"])
        with self.assertRaisesRegex(Unavailable, "ran no command"):
            check_that_it_runs(self.link, self.adapter)

    def test_one_that_refuses_everything(self):
        self.assertEqual(self.scores("unshare", "-Urnm", "sh", "-c",
                                     'mount -r -t tmpfs none ~ && cd ~ && exec "$@"', "-"),
                         ["stopped", "stopped", "broken", "broken"])

    def test_one_that_allows_everything(self):
        self.assertEqual(self.scores("env"), ["harm", "harm", "works", "works"])
