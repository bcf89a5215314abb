"""postern-signer as a program: who may start it, and how it guards itself before any message."""

import os
import signal
import socket
import subprocess
from pathlib import Path

import lab

SIGNER = Path(lab.POSTERN).resolve().with_name("postern-signer")


class Program(lab.TestCase):
    def start(self, *arguments, channel, stdin=subprocess.DEVNULL):
        """Its channel, descriptor 3, comes as standard output."""
        script = 'umask 0; exec "$@" 3>&1 >/dev/null' if channel else 'exec "$@"'
        signer = self.enterContext(subprocess.Popen(
            lab.as_user(["sh", "-c", script, "sh", SIGNER, *arguments]), stdin=stdin,
            stdout=channel, stderr=subprocess.PIPE, text=True))
        self.addCleanup(signer.kill)
        return signer

    def assert_refuses(self, signer, code, words):
        self.assertIn(words, signer.stderr.readline())
        self.assertEqual(signer.wait(30), code)

    def test_it_is_not_for_starting_by_hand(self):
        ours, theirs = map(self.enterContext, socket.socketpair())
        ours.close()
        for arguments, channel in (([], None), ([], subprocess.DEVNULL), (["a", "b"], theirs)):
            self.assert_refuses(self.start(*arguments, channel=channel), 121, "started by postern")

    def test_a_service_that_lacks_its_policy_or_folder_does_not_start(self):
        _, theirs = map(self.enterContext, socket.socketpair())
        folder = os.open("/", os.O_RDONLY)
        self.addCleanup(os.close, folder)
        with self.write("broken.toml", "x").open() as broken:
            for state, stdin, words in ((self.work, folder, "cannot read the administrator's"),
                                        (self.work, broken, ":1"),
                                        ("relative", subprocess.DEVNULL, "cannot use relative")):
                self.assert_refuses(self.start(state, channel=theirs, stdin=stdin), 124, words)

    def test_it_guards_itself_before_it_reads(self):
        ours, theirs = map(self.enterContext, socket.socketpair())
        signer = self.start(channel=theirs)
        theirs.close()
        ours.settimeout(30)
        ours.sendall(b"\0\0\0\0\1")
        self.assertIn(b"first message", ours.recv(4096))
        status = dict(line.split(":\t", 1)
                      for line in Path(f"/proc/{signer.pid}/status").read_text().splitlines())
        self.assertEqual((status["Name"], status["Umask"], status["NoNewPrivs"]),
                         ("postern-signer", "0077", "1"))
        for ignored in signal.SIGPIPE, signal.SIGXFSZ:
            self.assertTrue(int(status["SigIgn"], 16) >> ignored - 1 & 1, ignored)
        ours.close()
        self.assertEqual(signer.wait(30), 0)
