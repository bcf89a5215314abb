"""All that /proc shows of a running job and of each helper, against a reviewed list."""

import os
import re
import stat

import lab
from engine.tests.box.case import NO_LANDLOCK

NAMESPACES = ("user", "mnt", "net", "ipc", "pid")
PTRACE, NET_ADMIN = 1 << 19, 1 << 12
# The namespaces that each shares with the job, its capabilities, and what it may hold open.
REVIEWED = {
    "postern-init": (NAMESPACES, 0, {"null", "socket", "signalfd"}),
    "cat": (NAMESPACES, 0, {"pipe"}),
    "postern-doors": ((), 0, {"null", "pipe", "socket", "eventpoll"}),
    "postern-path": ((), 0, {"null", "pipe", "socket", "eventpoll"}),
    "postern-signer": ((), 0, {"null", "pipe", "socket", "state", "record"}),
    "postern-mediato": (NAMESPACES[:4], PTRACE | NET_ADMIN,
                        {"null", "pipe", "socket", "seccomp notify", "folder"}),
}
KINDS = re.compile(r".*/(null)|anon_inode:\[?([\w ]+)\]?|(\w+):.*|.*/(record)s/.*")
SYSTEM = r"/(usr|etc|opt|s?bin|lib\w*|nix|gnu|sys|var/(cache|lib))(/.*)?"


class Surroundings(lab.TestCase):
    def kind_of(self, link):
        target = os.readlink(link)
        if target.startswith(str(self.state)):
            return "state"
        if stat.S_ISDIR(link.stat().st_mode):
            return "folder"
        named = KINDS.fullmatch(target)
        return next(filter(None, named.groups())) if named else target

    def check_process(self, process, job, supervisor):
        shared, capabilities, held = REVIEWED[process.name]
        spaces = {name: os.readlink(process.path / "ns" / name) for name in NAMESPACES}
        self.assertEqual(tuple(name for name in NAMESPACES
                               if spaces[name] == os.readlink(job.path / "ns" / name)), shared)
        self.assertEqual([int(process.status(key), 16) for key in ("CapPrm", "CapInh", "CapAmb")],
                         [capabilities, 0, 0])
        self.assertEqual(process.status("NoNewPrivs"), "1")
        self.assertGreater(int(process.status("Seccomp_filters")),
                           int(supervisor.status("Seccomp_filters")))
        self.assertNotEqual(os.getsid(process.pid), os.getsid(supervisor.pid))
        self.assertLessEqual(set(map(self.kind_of, process.descriptors())), held)
        if process is not job:
            start, end = (process.path / "stat").read_text().split()[49:51]
            self.assertEqual(start, end, "it has an environment")
            self.assertNotEqual(start, "0", "the kernel hides where its environment is")
            self.assertNotEqual((process.path / "environ").stat().st_uid, lab.USER_ID, "dumpable")

    def check_job(self, job):
        self.assertEqual(sorted(os.listdir(job.path / "fd")), ["0", "1", "2"])
        self.assertEqual(int(job.status("CapBnd"), 16), 0)
        for name in ("uid_map", "gid_map"):
            self.assertEqual((job.path / name).read_text().split(), [str(lab.USER_ID)] * 2 + ["1"])
        self.assertEqual((job.path / "setgroups").read_text(), "deny\n")
        self.assertEqual(re.findall(r"(\w+):", (job.path / "net/dev").read_text()), ["lo"])
        listening = {int(line.split()[1].split(":")[1], 16)
                     for name in ("tcp", "udp")
                     for line in (job.path / "net" / name).read_text().splitlines()[1:]}
        self.assertEqual(listening - {3129}, {53, 1080, 3128})

    def check_box_mounts(self, job):
        writable = {"/proc", "/dev/pts", "/dev/shm", "/tmp", "/var/tmp", str(self.home),
                    str(self.work)}
        for line in (job.path / "mountinfo").read_text().splitlines():
            place, options, *propagation = line.partition(" - ")[0].split()[4:]
            self.assertEqual(propagation, [], line)
            if place in writable or place.startswith(f"{self.home}/"):
                self.assertIn("nosuid", options, line)
            else:
                self.assertRegex(place, f"^(/|/dev/(null|zero|full|u?random|tty)|{SYSTEM})$")
                self.assertEqual(options[:2], "ro", line)

    def check(self, command, under):
        self.need_several_uids()
        if self.as_root:
            self.skipTest("root's helpers keep their rights over files")
        running = self.start_postern(command, "--", "sh", "-c", "exec cat", under=under)
        running.send("up\n")
        running.read_line()
        supervisor, *others = [self.use(each) for each in lab.process_tree(running.pid)]
        [job] = [each for each in others if each.name == "cat"]
        self.assertLessEqual(REVIEWED.keys() - {"postern-mediato"}, {each.name for each in others})
        for process in others:
            with self.subTest(process.name):
                self.check_process(process, job, supervisor)
        self.check_job(job)
        if command == "box":
            self.check_box_mounts(job)
        self.assert_code(running.wait(), 0)

    def test_guard(self):
        self.check("guard", [])

    def test_guard_without_landlock(self):
        self.check("guard", NO_LANDLOCK)

    def test_box(self):
        self.check("box", [])

    def test_box_without_landlock(self):
        self.check("box", NO_LANDLOCK)
