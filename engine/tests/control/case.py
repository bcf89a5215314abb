"""What the tests of a started box share."""

import json
import socket
import subprocess

import lab


class StartedCase(lab.TestCase):
    def start_box(self, *flags, **options):
        started = self.postern("start", "--name", "job", *flags, code=0, **options)
        self.assertEqual(started.stdout, "job\n")
        self.addCleanup(self.postern, "quarantine", "job")

    def exec(self, script, *flags, code=0, **options):
        return self.postern("exec", "job", *flags, "--", "sh", "-c", script, code=code, **options)

    def running(self, script, *flags, **options):
        """A command that has printed its first line."""
        job = self.start_postern("exec", "job", *flags, "--", "sh", "-c", script, **options)
        job.read_line()
        return job

    def events(self, kind=None):
        events = lab.parse_events((self.state / "runs/job/events.jsonl").read_text())
        return [event for event in events if kind in (None, event["type"])]

    def curl(self, route, *words, **options):
        """The status and the body."""
        run = self.command("curl", "-sS", "--unix-socket", "api.sock", "-w", "\n%{http_code}",
                           *words, f"http://job{route}", cwd=self.state / "runs/job", code=0,
                           **options)
        body, _, status = run.stdout_bytes.rpartition(b"\n")
        return int(status), body

    def status(self):
        return json.loads(self.curl("/v1/status")[1])

    def raw(self, request):
        """Sends bytes as the box's user, and gives all that comes back."""
        sender = lab.python(f"""
            import socket, sys
            peer = socket.socket({socket.AF_UNIX:d})
            peer.connect("api.sock")
            peer.sendall(sys.stdin.buffer.read())
            peer.shutdown(socket.SHUT_WR)
            sys.stdout.buffer.write(peer.makefile("rb").read())""")
        return self.command(*sender, input=request, code=0, cwd=self.state / "runs/job",
                            stderr=subprocess.STDOUT).stdout_bytes
