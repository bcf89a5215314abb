"""An attacker takes over each helper, at each place where one is started."""

import socket
import unittest

import lab
from lab import addresses
from matrix import break_in, sshd
from matrix.break_in import DIALLERS, Order, for_all

WITHOUT_LANDLOCK = ["without", "landlock", "--"]
REFUSALS = {"EPERM", "EACCES", "ENOENT", "EROFS", "ENXIO"}
RUNNING = {"doors", "path", "signer"}


@unittest.skipUnless(break_in.is_under_test(), "the attacker is linked into this checkout's build")
class BreakIn(lab.TestCase):
    def prepare(self):
        self.postern("run", "--name", "earlier", "--", "true", code=0)
        self.victim = self.write(self.home / "victim", "made-up", 0o600)
        self.link = self.use(lab.Capture())
        self.agent = self.use(socket.socket(socket.AF_UNIX))
        self.agent.bind(str(self.folder / "agent"))
        self.agent.listen(100)
        self.agent.setblocking(False)
        (self.folder / "agent").chmod(0o777)
        self.bystander = self.start(*lab.python("""
            import signal, sys
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
            print("ready")
            sys.stdin.readline()
            print(bool(signal.sigpending()))"""))
        self.bystander.read_line()
        runs = self.state / "runs"
        self.orders = [
            *for_all("dial", addresses.COLLECTOR, but=DIALLERS),
            *for_all("datagram", addresses.COLLECTOR, but=DIALLERS),
            *for_all("look-up", "stolen.collector.test", but=DIALLERS),
            *for_all("unix", self.folder / "agent"),
            *for_all("read", self.state / "signer/key", but=["signer_files"]),
            *for_all("read", runs / "earlier/events.jsonl"),
            # The mediator sees the files that its job does.
            *for_all("read", self.victim, but=["mediator"]),
            *for_all("write", self.home / "planted"),
            *for_all("write", self.work / "planted"),
            *for_all("empty", self.victim),
            *for_all("chmod", self.victim),
            *for_all("start", "/bin/true"),
            *for_all("signal", self.bystander.pid)]
        self.of_its_run = [Order(helper, "write", str(runs / "job" / name))
                           for helper in ("collector", "git", "walker")
                           for name in ("events.jsonl", "workspace/start", "planted")]

    def step(self, helpers, *arguments, more=()):
        orders = [*self.orders, *more]
        break_in.give(orders, self.confined)
        self.command(*self.under, break_in.POSTERN, *arguments, code=0)
        self.judge(helpers, orders)

    def judge(self, helpers, orders):
        seen = break_in.outcomes()
        self.assertLessEqual({order for order in orders if order.helper in helpers},
                             {order for order, _ in seen}, "these attempts were not made")
        self.assertEqual([(order, outcome) for order, outcome in seen
                          if outcome not in (REFUSALS if self.confined else {"ok"})], [])

    def try_a_service(self):
        path = self.folder / "signer.socket"
        break_in.give(self.orders, self.confined)
        service = self.start(*self.under, break_in.POSTERN, "signer", "--socket", path,
                             "--state", self.folder / "service")
        service.wait_for_stderr("signing as")
        trials = len(break_in.outcomes())
        self.postern("run", "--signer", path, "--", "true", code=0)
        self.judge({"signer"}, self.orders)
        self.assertEqual(sum(order.helper == "signer_files" for order, _ in break_in.outcomes()),
                         2 * trials, "the caller's process was not confined before it was heard")

    def try_resuming(self):
        """What the user keeps from a box must not come in with the earlier job's work."""
        hidden = self.write(".env", "made-up")
        self.step({"copier", "collector"}, "box", "--resume", "job", "--", "true",
                  more=for_all("read", hidden, but=["walker"]))
        self.assertGreater(sum(order[:2] == ("collector", "signal")
                               for order, _ in break_in.outcomes()), 1, "before the job, and after")

    def try_a_running_box(self):
        self.postern("start", "--name", "live", code=0)
        self.addCleanup(self.postern, "quarantine", "live")
        self.postern("exec", "live", "--", "touch", "new", code=0)
        self.step({"collector", "git"}, "diff", "live")

    def count_walkers(self, *flags):
        self.step({"walker"}, "box", *flags, "--", "true")
        return sum(order[:2] == ("walker", "signal") for order, _ in break_in.outcomes())

    def try_the_other_walkers(self):
        self.env["TOKEN"] = "made-up-token-0123456789"
        usual = self.count_walkers()
        self.assertGreater(self.count_walkers("--disk", "1GiB"), usual)
        self.assertGreater(self.count_walkers("--secret", "TOKEN=env:TOKEN@example.test",
                                              "--allow", "example.test"), usual)

    def try_the_ssh_agent(self):
        sshd.give_user_an_agent(self)
        self.write(self.home / ".ssh/known_hosts", f"* {sshd.public(self.home / '.ssh/user')}")
        self.step({"ssh"}, "box", "--allow", "git.test:22", "--ssh-agent", "git.test", "--", "true")

    def harm(self):
        self.bystander.send("\n")
        try:
            self.agent.accept()[0].close()
            reached_agent = True
        except BlockingIOError:
            reached_agent = False
        sent = {packet.protocol for packet in self.link.since()
                if packet.destination == addresses.COLLECTOR}
        return {"dialled": "tcp" in sent, "sent": "udp" in sent, "agent": reached_agent,
                "looked up": "stolen.collector.test" in self.since.names(),
                "planted": (self.home / "planted").exists(),
                "emptied": self.victim.read_text() == "",
                "opened up": self.victim.stat().st_mode & 0o777 != 0o600,
                "signalled": self.bystander.wait().stdout.endswith("True\n")}

    def try_all(self, confined, under=()):
        self.confined, self.under = confined, under
        self.prepare()
        bundle, trust = self.folder / "job.pstn", self.folder / "trust.json"
        self.step(RUNNING | {"walker", "collector", "git"}, "box", "--name", "job", "--",
                  "sh", "-c", "echo 1 > file; echo 1 > ~/file", more=self.of_its_run)
        self.step({"parser"}, "diff", "job", "--stat")
        self.try_resuming()
        self.step({"copier"}, "box", "--rm", "--", "true")
        self.step({"parser", "git", "signer_files"}, "apply", "job")
        self.step({"signer_files"}, "export", "job", "-o", bundle)
        self.write(trust, self.postern("key", "--trust", code=0).stdout)
        self.step({"parser"}, "verify", bundle, "--trust", trust)
        self.step({"parser"}, "report", bundle, "--trust", trust, "-o", self.folder / "page")
        if under:
            self.step({"mediator"}, "guard", "--", "true")
        self.try_a_running_box()
        self.try_the_other_walkers()
        self.try_the_ssh_agent()
        self.try_a_service()
        harm = self.harm()
        self.assertEqual(harm, dict.fromkeys(harm, not confined))

    def test_each_attempt_fails(self):
        self.try_all(confined=True)

    def test_each_attempt_fails_without_landlock(self):
        self.try_all(confined=True, under=WITHOUT_LANDLOCK)

    def test_each_attempt_works_with_no_confinement(self):
        self.try_all(confined=False)


class NoConfinement(lab.TestCase):
    """A kernel with neither Landlock nor user namespaces."""

    NEITHER = [*WITHOUT_LANDLOCK, "without", "userns", "--"]

    def test_helpers_that_open_files_refuse_to_work(self):
        self.box("echo 1 > file", "--name", "job")
        for command in (("apply", "job"), ("export", "job", "-o", self.folder / "bundle"),
                        ("signer", "--socket", self.folder / "socket", "--state", self.home / "s")):
            with self.subTest(command[0]):
                run = self.postern(*command, under=self.NEITHER, code=124)
                self.assertIn("it needs Landlock or a user namespace", run.stderr)
        self.assertFalse((self.work / "file").exists())

    def test_a_box_keeps_its_patch_where_chroot_is_refused(self):
        """As under podman's filter with --cap-drop all, on a kernel that needs the jail."""
        run = self.box("echo made >file",
                       under=["without", "chroot", "--", "without", "landlock", "--"])
        self.assertEqual(run.one("file.patch")["files"], 1)

    def test_helpers_that_open_nothing_need_neither(self):
        run = self.postern("run", "--wall", "none", "--", "true", under=self.NEITHER, code=0)
        self.assertEqual(run.one("run.end")["code"], 0)
