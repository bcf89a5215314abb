"""Calls that name another user or group."""

import lab

JOB = """
import errno, os, sys
u, g, other = os.getuid(), os.getgid(), int(sys.argv[1])
open("f", "w").close()
fd, here = os.open("f", os.O_RDONLY), os.open(".", os.O_RDONLY)
for call, own in [(lambda *ids: os.chown("f", *ids), [u, g]), (os.setuid, [u]), (os.setgid, [g]),
                  (lambda *ids: os.lchown("f", *ids), [u, g]), (os.setreuid, [u, u]),
                  (lambda *ids: os.fchown(fd, *ids), [u, g]), (os.setregid, [g, g]),
                  (lambda *ids: os.chown("f", *ids, dir_fd=here), [u, g]),
                  (os.setresuid, [u, u, u]), (os.setresgid, [g, g, g])]:
    for at in range(len(own)):
        for value in (own[at], -1, other):
            try:
                call(*own[:at], value, *own[at + 1:])
                print("ok")
            except OSError as error:
                print(errno.errorcode[error.errno])
"""


class Strangers(lab.TestCase):
    def test_each_call_gives_what_it_gives_outside(self):
        self.need_several_uids()
        if self.as_root:
            self.skipTest("outside, root may be anyone")
        job = lab.python(JOB, lab.SECOND_USER_ID)
        outside = self.command(*job, code=0).stdout.split()
        self.assertEqual(outside.count("EPERM"), 20)
        for command in ("guard", "box"):
            self.assertEqual(self.postern(command, "--", *job, code=0).stdout.split(), outside)
