"""The Python SDK, against the real binary."""

import textwrap
from pathlib import Path

import lab
from engine.tests.box.case import BoxCase

SDK = Path(__file__).resolve().parents[3] / "integrations/python"
PRELUDE = """
import os, unittest
from postern import *
t = unittest.TestCase()
"""


class Sdk(BoxCase):
    def program(self, source, **env):
        """Runs as the lab's user, and with -S, so with the standard library only."""
        self.command(*lab.python(PRELUDE + textwrap.dedent(source)), code=0,
                     env={"PYTHONPATH": str(SDK), **env})

    def test_ports(self):
        outside = self.use(lab.Listener(lambda peer: peer.sendall(b"host"), namespace="laptop"))
        self.program(f"""
            with Box() as box:
                box.forward(5432, host_port={outside.port})
                box.publish({lab.new_port()})
                t.assertEqual(box.run(["bash", "-c", "cat </dev/tcp/localhost/5432"]).text, "host")
                t.assertRaisesRegex(PosternError, "1 to 65535", box.publish, 65536)
            t.assertIn("port.publish", [event["type"] for event in box.events()])
        """)

    def test_from_start_to_bundle(self):
        self.write(".env", "KEY=1")
        self.program(r"""
            with Box(name="job", allow=["example.test"], env={"WORD": "word"}) as box:
                t.assertIn(".env", "".join(box.notices))
                t.assertEqual(box.status()["name"], "job")
                box.write("a b/&?é", bytes(range(256)))
                t.assertEqual(box.read("a b/&?é"), bytes(range(256)))
                t.assertEqual(box.run(["sh", "-c", "cat; echo $WORD $B ${PWD##*/} >&2; exit 3"],
                                      input=b"\0\xff", env={"B": "b"}, folder="a b"),
                              Result(3, b"\0\xff", b"word b a b\n"))
                t.assertIn("hello", box.run(["curl", "-s", "http://example.test/"]).text)
                t.assertIn(b"GIT binary patch", box.diff())
            t.assertEqual((box.code, box.events()[-1]["type"]), (0, "run.end"))
            t.assertRaises(PosternError, box.remove)
            t.assertFalse(os.path.exists("a b"))
            box.apply()
            box.export("job.pstn")
            box.remove()
        """)
        self.assertEqual((self.work / "a b/&?é").read_bytes(), bytes(range(256)))
        self.postern("verify", "job.pstn", "--trust", "job.trust.json", code=0)

    def test_parts_undo_and_a_branch(self):
        self.outside("git init -q; git config user.name a; git config user.email a@a.test; "
                     "mkdir part; echo '*.log' > .gitignore; git add -A; git commit -qm start")
        self.program("""
            with Box() as box:
                box.run(["sh", "-ec", "echo 1 | tee one two out.log; git add one; "
                         "git commit -qm First; git tag v1"], check=True)
            os.chdir("part")
            t.assertIn("First", "".join(box.notices))
            t.assertIn(b"First", box.diff(stat=True))
            t.assertNotIn(b"one", box.diff(["two"]))
            box.apply(paths=["two", "out.log"], ignored=True, conflicts="no-merge")
            t.assertEqual({"one", "two", "out.log"} & set(os.listdir("..")), {"two", "out.log"})
            box.undo()
            t.assertFalse(os.path.exists("../two"))
            box.apply(branch="tagged", from_ref="v1")
            t.assertRaises(PosternError, box.remove)
            box.apply(branch="agent")
            box.remove()
        """)
        self.assertEqual(self.outside("git diff --name-only tagged agent").stdout, "two\n")

    def test_a_running_box_is_applied_and_synced_and_may_be_live(self):
        self.program("""
            with Box() as box:
                box.write("theirs", "1")
                box.apply()
                os.rename("theirs", "mine")
                box.sync()
                t.assertEqual(box.read("mine"), b"1")
            with Box(live=True) as box:
                box.write("unasked", "2")
            t.assertTrue(os.path.exists("unasked"))
        """)

    def test_each_failure_has_its_exception(self):
        self.program("""
            t.assertRaises(NotRunning, Box().status)
            t.assertRaises(TypeError, Box, allow="example.test")
            t.assertRaisesRegex(PosternError, "cannot show", Box(read=["absent"]).start)
            t.assertRaisesRegex(PosternError, "cannot run", Box(program="absent").start)
            with t.assertRaises(KeyError), Box() as box:
                t.assertRaises(NotFound, box.read, "absent")
                t.assertRaises(Refused, box.write, "/etc/new", "")
                t.assertRaisesRegex(PosternError, "16 MiB", box.write, "big", bytes(17 << 20))
                t.assertRaises(Refused, box.run, ["true"], env={"LD_PRELOAD": "x"})
                t.assertRaises(CommandFailed, box.run, ["false"], check=True)
                t.assertRaisesRegex(PosternError, "stream", box.run, ["yes"], max_output=1000)
                t.assertEqual(box.run(["no-such-command"]).code, 127)
                t.assertEqual(box.run(["sleep", "30"], timeout=1).code, 125)
                box.write(".envrc", "true")
                raise KeyError
            t.assertRaises(NotRunning, box.run, ["true"])
            t.assertRaises(Refused, box.apply)
            box.apply(sensitive="allow")
        """)

    def test_output_streams_and_closing_kills_the_command(self):
        """The state folder's path is too long for a socket's address."""
        self.program(r"""
            with Box() as box:
                pieces = box.stream(["sh", "-c", "exec 9>/tmp/l; flock 9; echo a; exec sleep 100"])
                t.assertEqual(next(pieces), Output("stdout", b"a\n"))
                t.assertEqual(box.run(["flock", "-n", "/tmp/l", "true"]).code, 1)
                pieces.close()
                t.assertEqual(list(box.stream(["flock", "/tmp/l", "true"])), [Exit(0)])
        """, XDG_STATE_HOME=str(self.home / ("long" * 30)))
