"""ls, events and rm."""

import json
import signal

import lab
from engine.tests.box.case import BoxCase


class SavedRuns(BoxCase):
    def listed(self):
        rows = map(json.loads, self.postern("ls", "--json", code=0).stdout.splitlines())
        return {row["name"]: (row["state"], row.get("code"), row.get("changes")) for row in rows}

    def crash(self, script, name):
        job = self.waiting_box(script, "--name", name)
        job.signal(signal.SIGKILL)
        job.wait()
        lab.wait_until(lambda: self.listed()[name][0] != "running", "the run's lock to be free")

    def test_ls_shows_each_state_and_what_is_unapplied(self):
        self.assertEqual(self.listed(), {})
        self.postern("guard", "--name", "plain", "--", "sh", "-c", "exit 3", code=3)
        self.box("true", "--name", "idle")
        self.box("touch a", "--name", "held")
        self.box("touch b", "--name", "taken")
        self.postern("apply", "taken", code=0)
        self.crash("touch c", "crashed")
        self.waiting_box("true", "--name", "live")
        self.assertEqual(self.listed(), {
            "plain": ("ended", 3, None), "idle": ("ended", 0, "none"),
            "held": ("ended", 0, "unapplied"), "taken": ("ended", 0, "applied"),
            "crashed": ("interrupted", None, "unapplied"), "live": ("running", None, "none")})
        lines = self.postern("ls", code=0).stdout.splitlines()
        self.assertEqual(len(lines), 7)
        self.assertRegex(lines[3],
                         rf"^held +20[-\d]+T[:\d]+Z +files +exit 0 +unapplied +[\d.]+ KiB "
                         rf"+{self.work}$")

    def test_ls_keeps_a_hostile_path_text_and_survives_a_damaged_run(self):
        folder = self.write(self.folder / "a\x1b[2Jb/file", "").parent
        self.box("true", "--name", "odd", cwd=folder)
        self.write(self.state / "runs/damaged/events.jsonl", "\x1b{\n\n")
        shown = self.postern("ls", code=0).stdout
        self.assertIn("a\\x1b[2Jb", shown)
        self.assertNotIn("\x1b", shown)
        self.assertEqual(self.listed()["damaged"], ("interrupted", None, None))

    def test_events_gives_a_program_the_exact_whole_lines(self):
        run = self.box("true \u202e", "--name", "job")
        record = self.state / "runs/job/events.jsonl"
        whole = record.read_bytes()
        self.write(record, whole + b'{"v":1,"seq":')
        self.assertEqual(self.postern("events", "job", code=0).stdout_bytes, whole)
        self.assertEqual([json.loads(line) for line in whole.splitlines()], run.events)
        self.assertIn("no run named", self.postern("events", "other", code=121).stderr)

    def test_events_is_safe_on_a_terminal(self):
        hostile = "\x1b[2J\x7f\x9b\u202eé"
        run = self.postern("box", "--name", "job", "--", "true", hostile, code=0)
        terminal = self.use(lab.Terminal())
        job = self.start_postern("events", "job", under=lab.TAKE_CONTROL, **terminal.streams)
        shown = terminal.expect(r"run\.end.*\n")
        self.assert_code(job.wait(), 0)
        self.assertEqual([json.loads(line) for line in shown.splitlines()], run.events)
        phrases = self.postern("events", "--text", "job", code=0).stdout
        self.assertIn("started true", phrases)
        self.assertEqual(set(shown + phrases) & set(hostile), set("[2Jé"))

    def test_rm_asks_for_force_before_it_drops_changes(self):
        self.box("touch a; mkdir -p ~/d/e; chmod 0 ~/d", "--name", "held")
        self.crash("touch b", "crashed")
        self.box("true", "--name", "idle")
        run = self.postern("rm", "held", "crashed", "idle", code=121)
        self.assertEqual(run.stderr.count("postern rm --force"), 2)
        self.assertEqual(set(self.listed()), {"held", "crashed"})
        self.postern("rm", "--force", "held", "crashed", code=0)
        self.assertEqual(list((self.state / "runs").iterdir()), [])

    def test_rm_needs_no_force_after_apply_and_frees_the_name(self):
        self.box(f"touch a ~/c/kept; ln -s {self.work} ~/link", "--name", "job", "--cache", "~/c/")
        self.postern("apply", "job", code=0)
        self.postern("rm", "job", code=0)
        self.box("test -e a && test -e ~/c/kept", "--name", "job", "--cache", "~/c/")

    def test_rm_refuses_a_live_run_and_what_is_no_run(self):
        job = self.waiting_box("true", "--name", "live")
        for name, saying in (("live", "still running"), ("other", "no run"), ("..", "cannot name")):
            self.assertIn(saying, self.postern("rm", "--force", name, code=121).stderr)
        self.assert_code(job.wait(), 0)
