"""A guest that breaks the rules, played by matrix/hostile_guest.py. No VM is booted."""

import signal
from pathlib import Path

import lab
from engine.tests.vm.case import VmCase

NO_SENSE, TOO_MUCH = "makes no sense", "more than it may"
WAIT = "; list(guest.frames())"


class Hostile(VmCase):
    def setUp(self):
        super().setUp()
        self.use_monitor(lab.CHECKOUT / "matrix/hostile_guest.py")

    def broken(self, source, *flags, saying, code=124):
        run = self.vm(source, *flags, code=code)
        self.assertIn(saying, run.stderr)
        self.assertEqual(run.one("run.end")["code"], code)
        return run

    def test_a_frame_that_breaks_the_rules_ends_the_run(self):
        for source, saying in [
                ("guest.link.sendall(b'\\xff')", NO_SENSE),
                ("guest.link.sendall(struct.pack('>BII', DATA, 1, 2**20 + 1))", TOO_MUCH),
                ("guest.send(DATA, guest.output, bytes(2**15 + 1))", TOO_MUCH),
                ("guest.send(CREDIT, guest.output, b'\\xff' * 4)", TOO_MUCH),
                ("guest.send(SPAWN)", NO_SENSE),
                ("guest.send(READY, 0, b'\\1')", NO_SENSE),
                ("guest.send(DONE)", NO_SENSE),
                ("guest.send(ROUND, 0, b'x')", NO_SENSE),
                ("guest.send(OPEN, guest.output + 9, bytes(6))", NO_SENSE),
                ("guest.send(STATUS, 0, b'\\xff' * 8)", NO_SENSE),
                ("guest.send(STATUS, 2**32 - 1, bytes(8))", NO_SENSE)]:
            with self.subTest(source):
                self.broken(source, saying=saying)
                self.postern("rm", "job", code=0)

    def test_a_guest_cannot_answer_for_the_signer(self):
        self.broken("guest.send(STATUS, 1, bytes(8))", saying=NO_SENSE)

    def test_a_change_outside_ends_the_run(self):
        self.broken("guest.change(FILE, '/tmp/planted', 'x')", saying="outside its workspace")

    def test_a_change_does_not_follow_a_link(self):
        self.write("moved", "x")
        run = self.broken(f"guest.change(LINK, '{self.work}/out', '{self.home}');"
                          f"guest.change(FILE, '{self.work}/out/planted', 'x');"
                          f"guest.change(REMOVED, '{self.work}/moved')",
                          saying="could not be written")
        self.assertIn("out/planted", run.stderr)
        self.assertEqual(list(self.state.rglob("planted")), [])
        self.assertNotIn("moved", self.postern("diff", "job", code=0).stdout)

    def test_changes_are_no_larger_than_the_disk(self):
        self.broken(f"for n in range(33): guest.change(FILE, '{self.work}/%d' % n, 'x' * 2**20)",
                    "--disk", "16MiB", saying="raise --disk", code=125)

    def test_rounds_count_by_what_they_leave(self):
        rounds = (f"for n in range(48): guest.change(FILE, '{self.work}/%d' % ({{}}), 'x' * 2**20);"
                  "guest.send_now()")
        self.write(".gitignore", "*\n")
        self.vm(rounds.format("n % 2"), "--disk", "16MiB")
        self.postern("rm", "--force", "job", code=0)
        self.broken(rounds.format("n"), "--disk", "16MiB", saying="raise --disk", code=125)
        self.assertLess(len(list((self.state / "runs/job/workspace/tree").iterdir())), 35)

    def test_a_round_that_breaks_off_leaves_the_one_before(self):
        self.write("other", "mine\n")
        self.broken(f"""
guest.change(FILE, '{self.work}/file', 'whole'); guest.send_now()
guest.change(REMOVED, '{self.work}/other'); guest.change(FILE, '{self.work}/file', 'x' * 2**20)
guest.change(FILE, '{self.work}/big', 'x' * 2**20); guest.send_now(whole=False)
os._exit(1)""", saying="later ones are lost")
        self.postern("apply", "job", code=0)
        self.assertEqual({path.name: path.read_text()[:9] for path in self.work.iterdir()},
                         {"file": "whole", "other": "mine\n"})

    def test_a_quarantine_lets_a_whole_round_be_written(self):
        job = self.start_postern("box", *lab.guest.FLAGS, "--name", "job", "--", "sh", "-c", f"""
for n in range(1500): guest.change(FILE, '{self.home}/%d' % n, 'x')
guest.send_now(){WAIT}""")
        home = self.state / "runs/job/home"
        lab.wait_until((home / "0").exists, "the round's first file")
        self.postern("quarantine", "job", code=0)
        self.assert_code(job.wait(), 137)
        self.assertEqual(len(list(home.glob("[0-9]*"))), 1500)

    def test_a_box_that_an_earlier_release_marked_incomplete_cannot_be_applied(self):
        self.vm(f"guest.change(FILE, '{self.work}/file', 'x')")
        self.write(self.state / "runs/job/incomplete", "")
        self.assertIn("false deletions", self.postern("apply", "job", code=1).stderr)

    def test_one_signal_or_an_ignored_one_does_not_lose_the_changes(self):
        job = self.start_postern("box", *lab.guest.FLAGS, "--name", "job", "--", "sh", "-c", f"""
guest.change(FILE, '{self.work}/file', 'kept')
guest.at_finish.append(lambda: guest.say('sending'))
guest.at_finish.append(lambda: next(frame for frame in guest.frames() if frame[0] == DATA))""",
                                 under=["sh", "-c", 'trap "" HUP; exec "$@"', "-"])
        job.read_line()
        job.signal(signal.SIGHUP)
        job.signal(signal.SIGINT)
        job.wait_for_stderr("another signal gives them up")
        job.send("go on\n")
        self.assert_code(job.wait(), 0)
        self.assertIn("+kept", self.postern("diff", "job", code=0).stdout)

    def test_a_silent_guest_leaves_a_record_that_verifies(self):
        run = self.broken("guest.say('up')" + WAIT, *self.impatient(), saying="the guest hangs")
        self.assertIn("are lost", run.stderr)
        self.assert_verifies()

    def test_a_guest_cannot_put_off_its_end(self):
        self.broken("import time\n"
                    "def stall():\n"
                    "    for _ in range(300): guest.send(ALIVE, 0, bytes(8)); time.sleep(0.1)\n"
                    "guest.at_finish.append(stall)", *self.impatient(), saying="the guest hangs")

    def test_the_console_is_bounded_safe_and_off_the_record(self):
        run = self.broken("os.write(1, b'noise\\n' * 2**20 + b'\\033[2Jlast' + b'words\\n'); "
                          "os._exit(1)", saying="console: \\x1b[2Jlastwords")
        self.assertLess(len(run.stderr), 2000)
        self.assertNotIn("lastwords", str(run.events))

    def test_a_stalled_stream_holds_up_no_other(self):
        """The guest gives the first no credit."""
        run = self.vm("""
GET = 'GET http://example.test/%s HTTP/1.1\\r\\nHost: example.test\\r\\n\\r\\n'
stalled = guest.open('127.0.0.1', 3128)
guest.send(DATA, stalled, (GET % 'files/1g').encode())
got = 0
for kind, number, data in guest.frames():
    got += len(data) * (kind == DATA and number == stalled)
    if got >= 2**15: break
guest.say(guest.dial('127.0.0.1', 3128, GET % ''))
guest.send(RESET, stalled)
guest.say(got)""", "--allow", "example.test")
        self.assertEqual(run.stdout.splitlines(), ["HTTP/1.1 200 OK", str(2**15)])

    def test_a_hold_stops_the_monitor_itself(self):
        job = self.start_postern("box", *lab.guest.FLAGS, "--name", "job", "--", "sh", "-c",
                                 "guest.say('up')" + WAIT)
        job.read_line()
        monitor = next(each for each in lab.process_tree(job.pid) if each.name.startswith("qemu"))
        self.postern("hold", "job", code=0)
        self.assertFalse(self.events("job.hold")[0]["best_effort"])
        try:
            lab.wait_until(lambda: monitor.status("State").startswith("T"), "the stop", 20)
        except lab.LabError:
            self.fail("the monitor runs on")
        self.postern("resume", "job", code=0)
        lab.wait_until(lambda: not monitor.status("State").startswith("T"), "the monitor to go on")
        job.signal(signal.SIGKILL)
        self.assertTrue(monitor.ends())


class Booting(VmCase):
    def test_a_monitor_that_fails_is_quoted(self):
        self.use_monitor(self.write(self.folder / "fails", "#!/bin/sh\necho no luck >&2\n", 0o755))
        run = self.vm("true", code=122)
        self.assertIn("console: no luck", run.stderr)
        self.assert_verifies()

    def test_firecracker_is_configured_and_a_guest_that_never_speaks_is_given_up(self):
        self.fake_kvm()
        self.use_monitor(Path(__file__).with_name("firecracker_standin.py"), "firecracker")
        run = self.postern("box", "--wall", "vm", "--image", lab.guest.IMAGE, "--accel", "kvm",
                           "--launcher", "firecracker", "--memory", "128MiB", *self.impatient(),
                           "--", "true", code=122)
        self.assertIn("did not boot in 3 s; if KVM cannot run guests here", run.stderr)
        self.assertNotIn("console:", run.stderr)
