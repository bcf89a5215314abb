"""netns-lab/run itself. Each test starts a lab inside this one, which plays the host."""

import os
import shutil
import signal
import socket
import sys

import lab
from lab import addresses as at

RUN = lab.CHECKOUT / "netns-lab/run"
SOURCE = {"PYTHONPATH": str(RUN.parent)}


class Launcher(lab.TestCase):
    def setUp(self):
        super().setUp()
        self.become_root()

    def test_it_refuses_to_build_outside_fresh_namespaces(self):
        boot = [sys.executable, "-c", "import lab.boot; lab.boot.main()", "{}"]
        unshare = ["unshare", "--pid", "--fork", "--mount-proc"]
        outside = {f"LAB_OUTSIDE_{kind.upper()}": str(os.stat(f"/proc/self/ns/{kind}").st_ino)
                   for kind in ("net", "mnt")}
        linked = ["--net", "sh", "-ec", 'ip link add uplink type veth; exec "$@"', "-"]
        link = self.use(lab.Capture())
        for wrapper, cause in (([], "not a new PID namespace"),
                               (unshare, "not a new net namespace"),
                               (unshare + linked, "found the interface uplink")):
            with self.subTest(cause):
                run = self.command(*wrapper, *boot, env=SOURCE | outside, code=122)
                self.assertIn(cause, run.stderr)
        self.assertEqual(link.since(), [])

    def test_a_link_added_later_stops_the_tests(self):
        run = self.command(RUN, "sh", "-ec", """
            ip -n internet link add uplink type veth
            python3 -c 'import lab; lab.TestCase().setUp()'""", code=1)
        self.assertIn("NotIsolated: not isolated: internet has the interface uplink", run.stderr)

    def test_the_interface_refuses_in_a_foreign_namespace(self):
        for call in ("lab.barrier()", "lab.TestCase().setUp()", "lab.Listener()", "lab.Capture()"):
            run = self.command("unshare", "--net", *lab.python(f"import lab; {call}"), env=SOURCE)
            self.assertIn("NotIsolated", run.stderr)

    def test_nothing_of_the_host_comes_in_or_is_reached(self):
        self.write(self.home / "key", "made-up")
        link = self.use(lab.Capture())
        with socket.socket() as inherited:
            run = self.command(RUN, "sh", "-ec", f"""
                test ! -e /proc/self/fd/{inherited.fileno()}; test ! -e {self.home}/key
                cat /proc/1/environ /proc/self/environ
                curl -sS http://{at.COLLECTOR}/""", env={"TOKEN": "made-up"},
                               pass_fds=[inherited.fileno()], code=0)
        self.assertNotIn("made-up", run.stdout)
        self.assertIn("collected", run.stdout)
        self.assertEqual(link.since(), [])

    def test_nothing_outlives_sigkill_and_the_next_lab_removes_its_scratch(self):
        disk = self.folder / "disk"
        disk.mkdir()
        running = self.start(RUN, "--disk", disk, "sh", "-c",
                             "setsid sleep 600 & echo ready; exec sleep 600")
        running.read_line()
        self.command(RUN, "--disk", disk, "true", code=0)
        self.assertEqual(len(os.listdir(disk)), 1, "the scratch of a lab that still runs")
        tree = [self.use(process) for process in lab.process_tree(running.pid)]
        self.assertIn("nginx", [process.name for process in tree])
        running.signal(signal.SIGKILL)
        self.assertEqual([process for process in tree if not process.ends(20)], [])
        self.command(RUN, "--disk", disk, "true", code=0)
        self.assertEqual(os.listdir(disk), [])
        self.assertTrue(self.work.exists())

    def test_signals_and_status_pass_through(self):
        running = self.start(RUN, "sh", "-c", "trap 'exit 7' TERM; echo ready; sleep 600 & wait")
        running.read_line()
        running.signal(signal.SIGTERM)
        self.assert_code(running.wait(), 7)

    def test_a_copy_that_only_the_caller_can_read_works_for_the_ordinary_user(self):
        copy = self.folder / "closed/checkout"
        shutil.copytree(RUN.parent, copy / "netns-lab")
        shutil.copytree(lab.CHECKOUT / "build/lab", copy / "build/lab")
        self.write(copy / "build/postern", "#!/bin/sh\nid -u\n", 0o700)
        self.command("chmod", "-R", "go=", copy.parent, code=0)
        for one_uid in "01":
            run = self.command(copy / "netns-lab/run", "--user", "postern", cwd=copy,
                               env={"POSTERN": "", "LAB_ONE_UID": one_uid}, code=0)
            self.assertEqual(run.stdout, f"{lab.USER_ID}\n")

    def test_it_names_the_cause_where_user_namespaces_are_refused(self):
        run = self.command("without", "userns", "--", RUN, "echo", "ran", code=122)
        self.assertEqual(run.stdout, "")
        self.assertIn("user namespaces", run.stderr)

    def test_the_shell_has_job_control(self):
        terminal = self.use(lab.Terminal())
        running = self.start(*lab.TAKE_CONTROL, RUN, **terminal.streams)
        terminal.expect(r"lab:~\$ ")
        terminal.type("sh -c 'echo $((6 * 7)); exec sleep 600'\n")
        terminal.expect("42")
        terminal.type("\x03")
        terminal.expect(r"lab:~\$ ")
        terminal.type("curl https://example.test/; exit 3\n")
        self.assertNotIn("no job control", terminal.expect("hello from") + terminal.shown)
        self.assert_code(running.wait(), 3)
