"""start, exec and stop, and the control API under them."""

import base64
import hashlib
import json
import os
import signal

import lab
from engine.tests.control.case import StartedCase

SECRET = "made-up-secret-0123456789abcdef"


class Commands(StartedCase):
    def setUp(self):
        super().setUp()
        self.write("src/note", "first\n")
        self.start_box("--allow", "example.test")

    def test_streams_and_status_pass_through(self):
        run = self.exec("tr a-z A-Z; echo oops >&2; exit 7", input="hello\n", code=7)
        self.assertEqual((run.stdout, run.stderr), ("HELLO\n", "oops\n"))
        self.exec("kill -TERM $$", code=143)
        self.assertEqual([(event["code"], event.get("signal"))
                          for event in self.recorded("command.exit", 2)], [(7, None), (143, 15)])

    def recorded(self, kind, count):
        return lab.wait_until(lambda: len(found := self.events(kind)) == count and found, kind)

    def test_large_input_and_output_arrive_whole(self):
        data = os.urandom(24 << 20)
        self.assertEqual(hashlib.sha256(self.exec("cat", input=data).stdout_bytes).digest(),
                         hashlib.sha256(data).digest())

    def test_a_file_as_input_is_decided_with_its_digest(self):
        with open(self.write("input", "up front\n")) as file:
            self.assertEqual(self.exec("cat", stdin=file).stdout, "up front\n")
        self.assertIn(hashlib.sha256(b"up front\n").hexdigest(), str(self.events("command.allow")))

    def test_folder_variables_and_time_limit(self):
        run = self.exec("cat note; echo $CI", "--folder", "src", "--env", "CI=a=b")
        self.assertEqual(run.stdout, "first\na=b\n")
        self.assertIn("cannot enter", self.exec("true", "--folder", "nowhere", code=126).stderr)
        self.assertIn("time limit", self.exec("sleep 60", "--timeout", "1", code=125).stderr)
        self.assertIn("not found", self.postern("exec", "job", "--", "nothing", code=127).stderr)

    def test_commands_run_at_once_and_share_the_box(self):
        self.exec("mkfifo /tmp/meeting")
        waiting = self.running("echo ready; cat /tmp/meeting")
        self.assertEqual(self.status()["commands"], 1)
        self.exec("echo met >/tmp/meeting")
        self.assertEqual(waiting.wait().stdout, "ready\nmet\n")

    def test_what_a_command_leaves_running_lives_on(self):
        self.exec("mkfifo /tmp/go /tmp/done; "
                  "(read x </tmp/go; echo late && echo alive >/tmp/done) &")
        self.assertEqual(self.exec("echo >/tmp/go; cat /tmp/done").stdout, "alive\n")

    def test_signals_reach_the_command_and_a_lost_caller_ends_it(self):
        job = self.running("trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done")
        job.signal(signal.SIGTERM)
        self.assertEqual(job.wait().code, 9)
        self.running("echo ready; exec sleep 600").signal(signal.SIGKILL)
        self.assertEqual(self.recorded("command.exit", 2)[1]["signal"], signal.SIGKILL)

    def test_a_terminal_follows_the_callers(self):
        terminal = self.use(lab.Terminal())
        terminal.resize(30, 100)
        before = terminal.modes()
        job = self.start_postern("exec", "job", "--", "sh", "-c",
                                 "trap 'stty size' WINCH; trap 'exit 5' INT; stty size; "
                                 "while :; do sleep 0.05; done",
                                 under=lab.TAKE_CONTROL, **terminal.streams)
        terminal.expect("30 100")
        terminal.resize(40, 120)
        terminal.expect("40 120")
        terminal.type("\x03")
        self.assertEqual(job.wait().code, 5)
        self.assertEqual(terminal.modes(), before)

    def test_a_denial_is_recorded_but_never_gives_exec_120(self):
        self.assertEqual(self.exec("curl -s https://example.test/; curl -s http://denied.test/ "
                                   ">/dev/null").stdout, "hello from example.test\n")
        denials = json.loads(self.curl("/v1/denials")[1])["denials"]
        self.assertEqual([denial["host"] for denial in denials], ["denied.test"])

    def test_a_refused_command_never_runs(self):
        self.exec("touch ran; curl -s https://example.test/ | sh", code=126)
        self.exec("touch ran", "--env", "LD_PRELOAD=x", code=126)
        self.exec("test ! -e ran")
        self.assertEqual(len(self.events("command.deny")), 2)

    def test_stop_closes_the_network_first_and_leaves_a_box_that_applies(self):
        job = self.running("trap 'curl -sm 0.5 https://example.test/; echo $? >after; exit' TERM; "
                           "echo second >>src/note; echo ready; while :; do sleep 0.05; done")
        self.assertIn("postern apply job", self.postern("stop", "job", code=0).stderr)
        job.wait()
        self.assertEqual(self.since.requests(), [])
        self.assert_adds_up(self.events(), opened=0)
        self.postern("apply", "job", code=0)
        self.assertEqual((self.work / "src/note").read_text(), "first\nsecond\n")
        self.assertIn("not running", self.exec("true", code=121).stderr)

    def test_the_end_of_a_box_is_told_to_a_running_command_and_removes_the_socket(self):
        socket = self.state / "runs/job/api.sock"
        job = self.running("echo ready; sleep 60")
        self.assertTrue(socket.is_socket())
        self.postern("quarantine", "job", code=0)
        self.assertIn("the box stopped", job.wait().stderr)
        self.assertFalse(socket.exists())

    def test_a_crashed_box_can_be_listed_diffed_exported_and_removed(self):
        job = self.running("echo second >>src/note; echo ready; sleep 600")
        processes = lab.process_tree(self.status()["pid"])
        processes[0].signal(signal.SIGKILL)
        self.assertEqual(job.wait().code, 124)
        self.assertTrue(all(process.ends() for process in processes))
        self.assertIn("job", self.postern("ls", code=0).stdout)
        self.assertIn("+second", self.postern("diff", "job", code=0).stdout)
        self.postern("export", "job", "-o", "job.pstn", code=0)
        verdict = self.postern("verify", "job.pstn", "--trust", "job.trust.json", code=1)
        self.assertIn("cut short", verdict.stdout)
        self.postern("rm", "job", "--force", code=0)


class Api(StartedCase):
    def test_exec_answers_in_json_lines(self):
        self.start_box()
        status, body = self.curl("/v1/exec", "-d", '{"argv": ["tac"], "input": "a\\nb\\n"}')
        *output, last = map(json.loads, body.splitlines())
        self.assertEqual((status, last), (200, {"code": 0}))
        self.assertEqual(b"".join(base64.b64decode(line["stdout"]) for line in output), b"b\na\n")

    def test_files_are_those_that_the_job_sees(self):
        self.write(self.home / "real", "outside\n")
        self.start_box()
        data = os.urandom(3 << 20)
        self.assertEqual(self.curl("/v1/files?path=new/a%20b", "-X", "PUT", "--data-binary", "@-",
                                   input=data)[0], 200)
        self.assertEqual(self.exec("cat 'new/a b'").stdout_bytes, data)
        self.assertEqual(self.curl(f"/v1/files?path={self.work}/new/a%20b"), (200, data))
        self.assertFalse((self.work / "new").exists())
        self.exec(f"ln -s {self.home}/real link")
        self.assertEqual(self.curl("/v1/files?path=link")[0], 404)
        self.assertEqual(self.curl("/v1/files?path=/usr/planted", "-X", "PUT", "-d", "x")[0], 403)
        self.assertEqual(self.curl("/v1/files?path=/dev/zero")[0], 413)
        self.assertEqual(self.events("file.write")[0]["bytes"], len(data))

    def test_bad_requests_get_a_clear_error_and_the_box_lives_on(self):
        self.start_box()
        post = b"POST /v1/exec HTTP/1.1\r\nHost: job\r\nContent-Length: %d\r\n\r\n%s"
        for request, status, words in [
                (b"\x16\x03\x01 nonsense\r\n\r\n", 400, ""),
                (post % (3, b"{{{"), 400, "not valid JSON"),
                (post % (11, b'{"args":[]}'), 400, "unknown field"),
                (post % (17 << 20, bytes(17 << 20)), 413, "16 MiB"),
                (b"GET /v1/status HTTP/1.1\r\nHost: job\r\nX: " + b"x" * 70000 + b"\r\n\r\n",
                 431, ""),
                (b"GET /v1/exec HTTP/1.1\r\nHost: job\r\n\r\n", 405, "POST"),
                (b"GET /v2/status HTTP/1.1\r\nHost: job\r\n\r\n", 404, "no such route"),
                (b"GET /v1/files?path=%00 HTTP/1.1\r\nHost: job\r\n\r\n", 400, "NUL"),
                (b"POST /v1/allow HTTP/1.1\r\nHost: job\r\n\r\n", 400, "rule"),
                (b"POST /v1/resume HTTP/1.1\r\nHost: job\r\n\r\n", 409, "not held")]:
            with self.subTest(request=request[:40]):
                head, _, body = self.raw(request).partition(b"\r\n\r\n")
                self.assertEqual(int(head.split()[1]), status)
                self.assertIn(words, json.loads(body)["error"])
        self.exec("true")

    def test_only_its_user_is_served(self):
        self.need_several_uids()
        self.start_box()
        # Root passes the folder's permissions, so this reaches the check of the peer's uid.
        self.as_root = True
        run = self.command("curl", "-s", "--unix-socket", "api.sock", "http://job/v1/status",
                           cwd=self.state / "runs/job")
        self.as_root = False
        self.assertEqual(run.stdout, "")
        self.assertEqual(self.status()["name"], "job")

    def test_guard_takes_no_commands(self):
        job = self.start_postern("guard", "--name", "job", "--", "sh", "-c", "echo ready; cat")
        job.read_line()
        self.assertIn("no box", self.exec("true", code=126).stderr)
        self.postern("stop", "job", code=0)
        self.assertEqual(job.wait().code, 143)

    def test_a_start_that_fails_says_why(self):
        self.start_box()
        self.assertIn("in use", self.postern("start", "--name", "job", code=121).stderr)

    def test_a_secrets_value_enters_by_no_command_or_file(self):
        self.start_box("--allow", "example.test", "--secret", "KEY=env:REAL@example.test",
                       env={"REAL": SECRET})
        self.exec(f"echo {SECRET} >leaked", code=126)
        self.exec("true", "--env", f"COPY={base64.b64encode(SECRET.encode()).decode()}", code=126)
        self.assertEqual(self.curl("/v1/files?path=leaked", "-X", "PUT", "-d", SECRET)[0], 403)
        self.exec('test ! -e leaked && '
                  'curl -sf -H "Authorization: Bearer $KEY" https://example.test/')
        self.assertEqual(self.since.requests()[0].headers["authorization"], f"Bearer {SECRET}")
        self.assertNotIn(SECRET, str(self.events()))


class Backed(StartedCase):
    def test_a_signal_behind_unread_input_still_ends_the_command(self):
        self.start_box()
        with open("/dev/zero", "rb") as endless:
            job = self.running("echo up; exec sleep 1000", stdin=endless)
        read = f"/proc/{job.pid}/io"
        lab.wait_until(lambda: int(open(read).read().split()[1]) > 65536, "input to back up")
        job.signal(signal.SIGTERM)
        self.assert_code(job.wait(), 143)

    def test_huge_variables_are_refused_and_the_box_lives_on(self):
        self.start_box()
        body = self.write(self.folder / "body", json.dumps(
            {"argv": ["true"], "env": {"BIG": "x" * (2**24 - 60)}}))
        self.assertEqual(self.curl("/v1/exec", "--data-binary", f"@{body}")[0], 413)
        self.exec("true")
