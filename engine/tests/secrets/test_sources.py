"""Values from a command and from a JSON file, and values that change while the job runs."""

import json
import os
import time

import lab
from engine.tests.secrets.case import CURL, VALUE, SecretCase
from matrix.agents import standin

NEXT = "sk-second-made-up-0a1b2c3d4e5f"
FETCH = f"{CURL} https://example.test/ >/dev/null"
SHELL = "while read line; do eval \"$line\" 2>&1; echo; done"


class SourceCase(SecretCase):
    def setUp(self):
        super().setUp()
        del self.env["REAL"]
        self.kept = self.write(self.home / "kept", VALUE)

    def options(self, host="example.test"):
        return ["box", "--allow", host, "--secret", f"KEY={self.source}@{host}"]

    def use_script(self, text):
        script = self.write(self.home / "bin/get", f"#!/bin/sh\n{text}", 0o755)
        self.source = f"cmd:{script}"

    def policy(self, text):
        return ["--policy", self.write(self.home / "p.toml", f"version = 1\n[secrets]\n{text}\n")]

    def assert_refused(self, source, words, *flags, **more):
        self.source = source
        run = self.box("echo ran", *flags, code=121, **more)
        self.assertEqual(run.stdout, "")
        self.assertIn(words, run.stderr)
        return run


class Commands(SourceCase):
    def test_the_output_is_the_value_and_the_command_is_in_no_record(self):
        self.use_script('[ "$1" = "pass phrase@$" ] && [ $PWD = / ] && ! read x || exit 9\n'
                        "echo noise >&2; sleep 100 & cat ~/kept; echo")
        self.source += " 'pass phrase@$'"
        run = self.box(f"read x; {FETCH}", "--name", "job", input="for the job\n")
        self.assertEqual(self.credentials_seen(), [f"Bearer {VALUE}"])
        self.assertNotIn("noise", run.stderr)
        saved = self.state / "runs/job"
        self.assertIn('"KEY=cmd:...@example.test"', (saved / "policy.toml").read_text())
        self.assertEqual([each for each in saved.rglob("*")
                          if each.is_file() and b"pass phrase" in each.read_bytes()], [])
        self.assert_refused("cmd:...", "withholds its command")

    def test_it_can_prompt_on_the_terminal(self):
        self.use_script("read word </dev/tty; [ $word = open ] && echo said >&2 && cat ~/kept")
        on_terminal = lab.python("import pty, sys; sys.exit(pty.spawn(sys.argv[1:]) != 0)")
        self.assertIn("said", self.box(":", under=on_terminal, input="open\n").stdout)

    def test_a_failure_names_its_cause(self):
        for source, words in (("cmd:false", "exited with 1"), ("cmd:true", "too short"),
                              ("cmd:yes", "over 8192 bytes"), ("cmd:absent", "no folder of PATH"),
                              ("cmd:cat a | cat", "no shell reads"), ("cmd:cat 'a", "closing '"),
                              (f"cmd:echo {VALUE}", "on the command line")):
            with self.subTest(source):
                self.assert_refused(source, words)

    def test_one_that_hangs_is_ended_with_its_children(self):
        os.mkfifo(pipe := self.home / "pipe")
        self.give(pipe)
        self.assert_refused("cmd:sh -c 'cat ~/pipe; :'", "within 1 s",
                            *self.policy("read_seconds = 1"))
        lab.wait_until(lambda: "cat" not in [each.name for each in lab.process_tree(1)], "its end")

    def test_nothing_is_found_through_the_workspace(self):
        planted = self.write("bin/cat", f"#!/bin/sh\ntouch {self.home}/ran", 0o755)
        (self.home / "link").symlink_to(planted)
        (self.work / "out").symlink_to("/bin")
        for source in (planted, "bin/cat", self.home / "link", f"sh {planted}", "out/true",
                       f"env X={planted} true"):
            with self.subTest(source):
                self.assert_refused(f"cmd:{source}", "is in the workspace")
        self.use_script('[ "$PYTHONPATH" = /opt ] && cat ~/kept')
        self.box(":", env={"PATH": f"{planted.parent}:bin::/usr/bin:/bin",
                           "PYTHONPATH": f"{self.work}:/opt"})
        self.assertFalse((self.home / "ran").exists())

    def test_a_projects_command_runs_only_once_it_is_accepted(self):
        self.use_script("touch ~/ran; cat ~/kept")
        self.write("postern.toml", 'version = 1\n[policy]\nallow = ["example.test"]\n[secrets]\n'
                   f'bind = ["KEY={self.source} a=file:b@example.test"]\n')
        self.postern("box", "--", "true", code=0)
        self.assertFalse((self.home / "ran").exists())
        shown = self.postern("accept", "postern.toml", input="y\n", code=0)
        self.assertIn(f"{self.source} a=file:b@", shown.stdout + shown.stderr)
        self.postern("box", "--", "true", code=0)
        self.assertTrue((self.home / "ran").exists())


class Fields(SourceCase):
    def test_a_field_is_the_value_and_its_file_is_hidden(self):
        login = {"a": [{"token": VALUE}], "b.c/d": VALUE, "refresh": "made-up-refresh-token"}
        path = self.write(self.home / "app/login.json", "\ufeff" + json.dumps(login) + "\r\n")
        for field in ("a.0.token", "/b.c~1d"):
            self.source = f"json:~/app/login.json#{field}"
            self.assertEqual(self.box(f"cat {path}; {FETCH}", "--read", path.parent).stdout, "")
        self.assertEqual(self.credentials_seen(), [f"Bearer {VALUE}"] * 2)
        for source, words in ((f"{path}#a", "not a string"), (f"{path}#a.1", "no such field"),
                              (f"{self.kept}#a", "not valid JSON: line 1"),
                              (path, "a path and a field"), ("gone#a", "No such file")):
            with self.subTest(source):
                self.assert_refused(f"json:{source}", words)

    def test_a_plain_file_may_be_as_windows_saves_it(self):
        self.source = f"file:{self.kept}"
        self.kept.write_text(f"{VALUE}\r\n", "utf-8-sig")
        self.box(FETCH)
        self.assertEqual(self.credentials_seen(), [f"Bearer {VALUE}"])
        self.kept.write_text(f"{VALUE}\r\n", "utf-16")
        self.assert_refused(self.source, "the file is UTF-16; save it as UTF-8")


class Picky(standin.Handler):
    def answer(self, request):
        accepted = NEXT in request.headers.get("authorization")
        self.reply(f"{VALUE} {NEXT}".encode(), 200 if accepted else 401)


class Renewal(SourceCase):
    def begin(self, *flags, host="example.test"):
        self.job = self.start_postern(*self.options(host), *flags, "--", "sh", "-c", SHELL)
        self.ask(":")

    def ask(self, line):
        self.job.send(line + "\n")
        return self.job.read_line()

    def replace(self, path, text):
        self.write(path.with_name("new"), text).rename(path)

    def test_a_replaced_file_is_read_again_and_stays_hidden(self):
        path = self.write(self.home / "app/deep/login.json", json.dumps({"token": VALUE}))
        self.write(path.with_name("settings"), "shown")
        self.source = f"json:{path}#token"
        self.begin("--read", self.home / "app")
        self.replace(path, json.dumps({"token": NEXT}))
        self.job.wait_for_event("secret.renew", name="KEY", cause="change", changed=True)
        self.assertEqual(self.ask(f"cat {path.parent}/*; {FETCH}"), "shown")
        self.replace(path, "{")
        self.job.wait_for_stderr("keeps its old value: cannot read it from")
        self.ask(FETCH)
        self.assertEqual(self.credentials_seen(), [f"Bearer {NEXT}"] * 2)
        run = self.job.wait()
        self.assertIn("not valid JSON", run.one("secret.stale")["error"])
        self.assertNotIn(NEXT, run.stderr + str(run.events))

    def test_a_link_in_the_workspace_is_followed_only_once(self):
        link, self.source = self.work / "link", "file:link"
        link.symlink_to(self.kept)
        self.begin()
        link.unlink()
        link.symlink_to(self.write(self.home / "private", "another-made-up-value"))
        self.replace(self.kept, NEXT)
        self.job.wait_for_event("secret.renew", changed=True)
        self.ask(FETCH)
        self.assertEqual(self.credentials_seen(), [f"Bearer {NEXT}"])

    def test_a_401_runs_the_command_again_and_every_value_stays_secret(self):
        self.add_name("api.test", self.use(standin.listen("api.test", Picky, [])).address)
        self.use_script("cat ~/kept")
        self.begin(host="api.test")
        self.kept.write_text(NEXT)
        fetch = f"{CURL} -w ' %{{http_code}}' https://api.test/"
        self.assertTrue(self.ask(fetch).endswith(" 401"))
        self.job.wait_for_event("secret.renew", cause="rejection", changed=True)
        self.assertEqual(self.ask(fetch), f"{'*' * len(VALUE)} {'*' * len(NEXT)} 200")
        for value in (VALUE, NEXT):
            self.assertEqual(self.ask(f"{CURL} -d {value} -o /dev/null -w '%{{http_code}}' "
                                      "https://api.test/"), "403")
        self.assertEqual(self.leaks(self.job.wait()), [("KEY", "value", "body")] * 2)

    def test_the_job_cannot_have_the_command_run_at_will(self):
        self.add_name("api.test", self.use(standin.listen("api.test", Picky, [])).address)
        self.use_script("cat ~/kept")
        self.begin(host="api.test")
        began, fetch = time.time(), f"{CURL} https://api.test/ >/dev/null"
        self.ask(fetch)
        self.job.wait_for_event("secret.renew", changed=False)
        self.ask(f"for n in 1 2 3 4 5; do {fetch}; done")
        self.assertLessEqual(len(self.job.wait().of("secret.renew")),
                             1 + (time.time() - began) // 9)

    def test_a_token_is_renewed_before_it_expires(self):
        self.use_script("[ -e ~/ran ] && exec cat ~/kept; touch ~/ran\n"
                        "printf 'eyJhbGciOiJub25lIn0.%s.x' "
                        "$(printf '{\"exp\":%s}' $(($(date +%s) + 6)) | base64 | tr -d =)")
        self.begin()
        self.job.wait_for_event("secret.renew", cause="expiry", changed=True)
        self.ask(FETCH)
        self.assertEqual(self.credentials_seen(), [f"Bearer {VALUE}"])

    def test_a_command_that_fails_later_is_reported_and_tried_again(self):
        self.use_script('[ -z "$OTHER" ] || [ ! -e ~/ran ] && touch ~/ran && cat ~/kept')
        self.env["OTHER"] = "another-made-up-value"
        self.begin(*self.policy("renew_seconds = 1"), "--secret", "OTHER@example.test")
        self.replace(self.kept, "short")
        self.assertIn("16 to 8192", self.job.wait_for_event("secret.stale")["error"])
        self.ask(FETCH)
        self.replace(self.kept, NEXT)
        self.job.wait_for_event("secret.renew", cause="retry", changed=True)
        self.ask(FETCH)
        self.assertEqual(self.credentials_seen(), [f"Bearer {VALUE}", f"Bearer {NEXT}"])
        self.assert_code(self.job.wait(), 0)
