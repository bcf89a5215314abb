"""postern mcp, through the official client and by hand."""

import itertools
import json
import shutil
import signal
from pathlib import Path

import lab
from engine.tests.box.case import BoxCase

HERE = Path(__file__).resolve().parent
MODULES = HERE.parents[2] / "build/mcp-client/node_modules"


class OfficialClient(BoxCase):
    def test_a_whole_session(self):
        self.session("sdk")

    def test_a_client_pinned_to_the_stateless_revision(self):
        self.session("client", PIN="2026-07-28")

    def session(self, package, **env):
        if not (MODULES / "@modelcontextprotocol" / package).exists() or not shutil.which("node"):
            self.skipTest("needs node, and the MCP client that `make test` fetches with npm")
        run = self.command("node", HERE / "mcp_client.cjs", lab.POSTERN, "mcp", "--allow",
                           "example.test", env={"NODE_PATH": str(MODULES), **env}, code=0,
                           timeout=100)
        seen = json.loads(run.stdout)
        self.assertEqual(seen["server"], "postern")
        self.assertEqual(seen["tools"], ["start_box", "run_command", "read_file", "write_file",
                                         "diff", "stop_box"])
        self.assertEqual(seen["run"], [False, "", "exit code 0"])
        self.assertEqual(seen["read"], [False, "hé\n"])
        self.assertIn("hello from example.test", seen["fetch"][1])
        self.assertIn("2 files changed", seen["stop"][1])
        self.assertIn("+hé\n", seen["diff"][1])
        self.assertEqual(list(self.work.iterdir()), [])
        self.postern("apply", seen["box"], code=0)
        self.assertEqual((self.work / "copy").read_text(), "hé\n")


class ByHand(BoxCase):
    def serve(self, *flags):
        self.server, self.ids = self.start_postern("mcp", *flags), itertools.count(1)

    def send(self, **message):
        self.server.send(json.dumps({"jsonrpc": "2.0", **message}) + "\n")

    def begin(self, tool, **arguments):
        number = next(self.ids)
        self.send(id=number, method="tools/call", params={"name": tool, "arguments": arguments})
        return number

    def call(self, tool, fails=False, **arguments):
        number = self.begin(tool, **arguments)
        answer = json.loads(self.server.read_line())
        self.assertEqual((answer["id"], answer["result"]["isError"]), (number, fails), answer)
        return [piece["text"] for piece in answer["result"]["content"]]

    def new_box(self, *flags):
        self.serve(*flags)
        return self.call("start_box")[0]

    def states(self):
        rows = self.postern("ls", "--json").stdout.splitlines()
        return [json.loads(row)["state"] for row in rows]

    def test_the_launchers_policy_holds(self):
        policy = self.write(self.home / "p.toml", 'version = 1\n[policy]\nallow = ["v4.test"]\n')
        box = self.new_box("--policy", policy, "--env", "WORD=word")
        self.assertEqual(self.call("run_command", box=box, argv=["printenv", "WORD"])[0], "word\n")
        self.call("run_command", box=box, argv=["curl", "-sf", "http://v4.test/"])
        self.call("run_command", True, box=box, argv=["curl", "-sf", "http://denied.test/"])
        self.assertIn("takes no", self.call("start_box", True, allow="denied.test")[0])
        policy.write_text(policy.read_text().replace("v4", "v6"))
        self.assertIn("has changed", self.call("start_box", True)[0])
        self.assertEqual(self.since.names(), {"v4.test"})

    def test_no_tool_reaches_a_box_that_it_did_not_start(self):
        self.box("echo private > file", "--name", "other")
        self.assertIn("private", self.postern("diff", "other").stdout)
        self.serve()
        self.assertIn("no such box", self.call("diff", True, box="other")[0])

    def test_diff_takes_paths_and_lists_commits(self):
        self.outside("git init -q; mkdir part")
        box = self.new_box()
        self.call("run_command", box=box, argv=["sh", "-ec", """
            echo 1 > part/one; echo 2 > ./--stat; git add part
            git -c user.name=a -c user.email=a@a.test commit -qm 'The first'"""])
        self.assertIn("The first", self.call("diff", box=box, stat=True)[0])
        for path, added in [("part", ["+1"]), ("--stat", ["+2"])]:
            patch = self.call("diff", box=box, paths=[path])[0]
            self.assertEqual([line for line in patch.splitlines() if len(line) == 2], added)
        self.call("diff", True, box=box, paths=["../beside"])

    def test_files_are_those_of_the_box(self):
        diary = self.write(self.home / "diary", "private")
        text = "a" + "é" * 40000
        box = self.new_box()
        self.call("read_file", True, box=box, path=str(diary))
        self.call("write_file", True, box=box, path="/etc/new", content="")
        self.call("write_file", box=box, path="long", content=text)
        first, note = self.call("read_file", box=box, path="long")
        self.assertIn("byte 65535 of 80001", note)
        self.assertEqual([first, *self.call("read_file", box=box, path="long", offset=65535)],
                         [text[:32768], text[32768:]])
        self.call("run_command", box=box, argv=["sh", "-c", r"printf 'a\0' > binary"])
        self.assertIn("not UTF-8", self.call("read_file", True, box=box, path="binary")[0])
        self.assertIn("binary", self.call("diff", box=box, stat=True)[0])

    def test_output_is_bounded_and_any_bytes_fit(self):
        box = self.new_box()
        text, note = self.call("run_command", True, box=box, input="in\n", argv=[
            "sh", "-c", r"cat; head -c 1M /dev/zero | tr '\0' x; printf '\0\377end'; exit 3"])
        self.assertRegex(text, r"^in\nx+\n\[1015816 bytes left out\]\nx+\ufffd\ufffdend$")
        self.assertEqual(note, "exit code 3")
        note = self.call("run_command", True, box=box, argv=["sleep", "30"], timeout_seconds=1)[1]
        self.assertIn("exit code 125", note)

    def test_a_slow_call_holds_up_no_other_and_can_be_cancelled(self):
        box = self.new_box()
        slow = self.begin("run_command", box=box, argv=[
            "sh", "-c", "exec 9> /tmp/lock; flock 9; touch /tmp/held; exec sleep 100"])
        self.call("run_command", box=box,
                  argv=["sh", "-c", "until test -e /tmp/held; do sleep 0.05; done"])
        self.send(method="notifications/cancelled", params={"requestId": slow})
        self.call("run_command", box=box, argv=["flock", "/tmp/lock", "true"])

    def test_bad_lines_get_errors_and_the_server_lives_on(self):
        self.serve()
        for line, code in ((b"{", -32700), (b"[" * 5000, -32700), (b"x" * (8 << 20), -32700),
                           (b"x" * (8 << 20) + b"x", -32600)):
            self.server.send(line + b"\n")
            self.assertEqual(json.loads(self.server.read_line())["error"]["code"], code)
        self.server.send('{"jsonrpc":"2.0","id":1,"method":"ping"}')
        self.assertEqual(json.loads(self.server.wait().stdout.splitlines()[-1])["result"], {})

    def test_its_boxes_stop_when_it_ends(self):
        for end in (lambda: None, lambda: self.server.signal(signal.SIGTERM)):
            self.new_box()
            self.assertEqual(self.states()[-1], "running")
            end()
            self.assert_code(self.server.wait(), 0)
            self.assertEqual(self.states()[-1], "ended")

    def test_a_bad_launch_or_start_says_why(self):
        for flags in (["--allow", "bad name"], ["--wall", "net"], ["--policy", "/dev/stdin"]):
            self.postern("mcp", *flags, code=121)
        self.serve("--read", "~/absent")
        self.assertIn("cannot show", self.call("start_box", True)[1])
