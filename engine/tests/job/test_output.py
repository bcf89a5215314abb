"""What a run shows and keeps: text, --json, --out, --no-save and --name."""

import lab

FETCH = ["--allow", "example.test", "--no-deny-exit", "--", "sh", "-c",
         'curl -s -H "X-Test: $WORD" http://example.test/$WORD http://denied.test/$WORD '
         "http://example.test:80/"]
FIELDS = {
    "run.start": "wall enforced off", "process.start": "argv", "process.exit": "code",
    "dns.query": "host", "dns.result": "addresses", "connection.attempt": "conn host port",
    "policy.allow": "conn host port rule reason", "policy.deny": "conn host port rule reason",
    "connection.open": "conn", "connection.close": "conn bytes_up bytes_down",
    "connection.error": "conn error",
    "run.end": "connections opened denied failed bytes_up bytes_down code",
}


class Output(lab.TestCase):
    def saved(self):
        return [path for path in self.state.rglob("*")
                if path.is_file() and b'"run.start"' in path.read_bytes()]

    def test_the_twelve_events_have_their_fields_and_no_content(self):
        run = self.postern("guard", "--allow", "nowhere.test", *FETCH[:-1],
                           FETCH[-1] + " http://nowhere.test/", env={"WORD": "made-up-word"})
        self.assertLessEqual(set(FIELDS), {event["type"] for event in run.events})
        for event in run.events:
            self.assertLessEqual(set(FIELDS.get(event["type"], "").split()), set(event))
            self.assertEqual((event["v"], event["run"]), (1, run.events[0]["run"]))
            self.assertRegex(event["ts"], r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$")
        self.assert_adds_up(run, denied=1, failed=1)
        self.assertNotIn("made-up-word", run.record.read_text())

    def test_trace_tells_each_connection_and_run_only_the_problems(self):
        trace, run = (self.postern(command, *FETCH, code=0) for command in ("trace", "run"))
        self.assertEqual(trace.stdout, run.stdout)
        self.assertIn("example.test:80", trace.stderr)
        self.assertNotIn("example.test", run.stderr)
        self.assertIn("denied.test", run.stderr)

    def test_json_is_the_record_and_nothing_else_on_standard_error(self):
        run = self.postern("guard", "--json", *FETCH, code=0)
        self.assertEqual(lab.parse_events(run.stderr), run.events)
        self.assertIn("hello from example.test", run.stdout)

    def test_a_run_is_saved_in_private_unless_no_save_is_given(self):
        unsaved = self.postern("run", "--no-save", *FETCH, code=0)
        self.assert_adds_up(unsaved, denied=1)
        self.assertEqual(self.saved(), [])
        run = self.postern("run", *FETCH, code=0)
        self.assertEqual([path.read_text() for path in self.saved()], [run.record.read_text()])
        self.assertEqual(self.state.stat().st_mode & 0o077, 0)

    def test_a_name_is_used_once(self):
        self.assertEqual(self.postern("run", "--name", "first", "--", "true").events[0]["run"],
                         "first")
        kept = self.saved()[0].read_bytes()
        run = self.postern("run", "--name", "first", "--", "echo", "ran", code=121)
        self.assertEqual((run.stdout, self.saved()[0].read_bytes()), ("", kept))
        self.assertIn("first", run.stderr)

    def test_runs_at_once_get_names_of_their_own(self):
        runs = [self.start_postern("run", "--", "true") for _ in range(6)]
        results = [running.wait() for running in runs]
        self.assertEqual([result.code for result in results], [0] * 6, results)
        self.assertEqual(len({result.events[0]["run"] for result in results}), 6)

    def test_the_job_cannot_change_the_out_file_or_the_policy(self):
        policy = self.write("policy.toml", "version = 1\n")
        run = self.postern("guard", "--policy", policy, "--out", "out.jsonl", "--", "sh", "-c", """
            for file in out.jsonl policy.toml; do echo forged >>$file; rm $file; done
            echo own >own""", code=0)
        self.assert_adds_up(run)
        self.assertEqual(policy.read_text(), "version = 1\n")
        self.assertEqual((self.work / "own").read_text(), "own\n")

    def test_help_has_an_example(self):
        for command in ("run", "trace", "guard"):
            shown = self.postern(command, "--help", out=False, code=0).stdout
            self.assertRegex(shown, f"postern {command} .*-- [a-z]")


class OutFile(lab.TestCase):
    def test_a_link_that_a_job_left_cannot_aim_out_at_the_key(self):
        self.postern("run", "--", "sh", "-c", f"ln -s {self.state}/signer/key events.jsonl; "
                     f"ln -s {self.state}/signer logs", code=0)
        key = (self.state / "signer/key").read_bytes()
        for path, saying in [("events.jsonl", "is a link"), ("logs/key", "in the state folder")]:
            run = self.postern("run", "--out", path, "--", "true", code=121)
            self.assertIn(saying, run.stderr)
            self.assertEqual((self.state / "signer/key").read_bytes(), key)
