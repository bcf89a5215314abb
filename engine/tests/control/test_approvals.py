"""Approvals, widening and command rules, against running jobs."""

import json

import lab

CURL = "curl -s -o /dev/null -w '%{http_code}\\n'"


class Asking(lab.TestCase):
    def start_asking(self, script, *options):
        job = self.start_postern("guard", "--name", "job", "--default", "ask", *options, "--",
                                 "sh", "-c", script)
        job.wait_for_event("approval.request")
        return job

    def waiting(self):
        return [json.loads(line)
                for line in self.postern("approvals", "--json", code=0).stdout.splitlines()]

    def test_a_connection_waits_unresolved_until_it_is_approved(self):
        job = self.start_asking(f"{CURL} https://example.test/; {CURL} https://example.test/")
        job.wait_for_stderr("postern approve job:1")
        self.assertEqual([(each["id"], each["host"], each["port"]) for each in self.waiting()],
                         [("job:1", "example.test", 443)])
        self.assertEqual(self.since.names(), set())
        self.postern("approve", "job:1", code=0)
        self.assertEqual(job.read_line(), "200")
        job.wait_for_event("approval.request", id="job:2")
        self.postern("approve", "job:1", code=1)
        self.postern("reject", "job:2", code=0)
        run = job.wait()
        self.assertIn(run.code, (7, 56), "curl's code for a refused tunnel, by its version")
        self.assert_adds_up(run, opened=1, denied=1)
        self.assertEqual(self.waiting(), [])
        self.postern("approve", "nonsense", code=121)

    def test_an_answer_for_the_run_is_not_asked_again(self):
        job = self.start_asking(f"{CURL} http://example.test/; {CURL} http://example.test/")
        self.postern("approve", "job:1", "--run", code=0)
        run = job.wait()
        self.assert_code(run, 0)
        self.assertEqual((run.stdout, run.one("approval.approve")["scope"]), ("200\n200\n", "run"))

    def test_the_floor_applies_after_an_approval(self):
        job = self.start_asking(f"{CURL} http://private.test/")
        self.postern("approve", "job:1", code=0)
        self.assertEqual(job.wait().one("policy.deny")["rule"], "deny_private")
        self.assertEqual(self.since.requests(), [])

    def test_nothing_inside_can_answer_and_the_runs_end_denies_what_waits(self):
        job = self.start_asking(f"{CURL} http://example.test/ >/dev/null & read go; "
                                f"{lab.POSTERN} approve job:1; echo $?; "
                                f"{lab.POSTERN} allow job example.test; echo $?")
        run = job.wait()
        self.assertEqual([code != "0" for code in run.stdout.split()], [True, True])
        self.assertEqual(run.of("approval.approve") + run.of("policy.allow"), [])
        self.assertIn("run ended", run.one("approval.expire")["reason"])
        self.assert_adds_up(run, opened=0)
        self.assertEqual(self.since.names(), set())

    def test_watch_prompts_and_shows_denials(self):
        job = self.start_asking(f"{CURL} http://denied.test/; {CURL} http://example.test/",
                                "--deny", "denied.test")
        terminal = self.use(lab.Terminal())
        watch = self.start(*lab.TAKE_CONTROL, lab.POSTERN, "approvals", "--watch",
                           **terminal.streams)
        terminal.expect("job: denied denied.test:80")
        terminal.expect("Allow it")
        terminal.type("y\n")
        self.assertEqual(job.wait().stdout, "403\n200\n")
        terminal.type("\x04")
        self.assert_code(watch.wait(), 0)

    def test_allow_widens_a_running_job_within_its_deny_rules(self):
        job = self.start_postern("guard", "--name", "job", "--deny", "denied.test", "--", "sh",
                                 "-c", f"{CURL} http://example.test/; read go; "
                                 f"{CURL} http://example.test/; {CURL} http://private.test/")
        self.assertEqual(job.read_line(), "403")
        self.assertIn("deny rule", self.postern("allow", "job", "denied.test", code=1).stderr)
        self.postern("allow", "job", "not a rule", code=121)
        for rule in ("example.test", "private.test"):
            self.postern("allow", "job", rule, code=0)
        run = job.wait()
        self.assertEqual(run.stdout, "403\n200\n403\n")
        self.assertEqual(len(run.of("policy.widen")), 2)
        self.postern("allow", "job", "example.test", code=121)

    def test_a_command_rule_also_covers_the_jobs_own_command(self):
        self.write("policy.toml", 'version = 1\n[commands]\ndeny = ["touch"]\n')
        run = self.postern("guard", "--policy", "policy.toml", "--", "sh", "-c", "touch made",
                           code=126)
        self.assertEqual(run.one("command.deny")["rule"], "touch")
        self.assertFalse((self.work / "made").exists())
        self.postern("guard", "--policy", "policy.toml", "--", "echo", "touch", code=0)
