"""What the tests of the signed record share."""

import io
import json
import tarfile
from pathlib import Path

import lab

CROSSCHECK = Path(__file__).resolve().parents[3] / "build/crosscheck"
FETCH = "curl -s http://example.test/"
EDIT = "echo written-$((6 * 7)) > new.txt"
ALLOW = ("--allow", "example.test")


class RecordCase(lab.TestCase):
    def record(self, name="job", *options, script="true", code=0, **more):
        return self.postern("guard", "--name", name, *ALLOW, *options, "--", "sh", "-c", script,
                            code=code, **more)

    def start_waiting(self, name="job", *options, then=FETCH):
        """A job that has fetched once, and goes on when it is sent a line."""
        job = self.start_postern("guard", "--name", name, *ALLOW, *options, "--", "sh", "-c",
                                 f"{FETCH}; read go; {then}")
        job.wait_for_event("connection.close")
        return job

    def edit_in_box(self, name="job"):
        self.box(EDIT, "--name", name)

    def assert_apply_is_recorded(self):
        self.postern("apply", "job", code=0)
        self.export()
        self.verify()
        self.assertEqual([event["type"] for event in self.bundled_events()][-4:],
                         ["run.end", "file.allow", "file.apply", "run.sealed"])

    def saved(self, name, run="job"):
        return self.state / "runs" / run / name

    def export(self, name="job", *options, code=0, **more):
        return self.postern("export", name, "-o", f"{name}.pstn", *options, code=code, **more)

    def verify(self, name="job", *options, trust=None, code=0):
        return self.postern("verify", f"{name}.pstn", "--trust", trust or f"{name}.trust.json",
                            *options, code=code)

    def findings(self, name="job", *options, **more):
        return json.loads(self.verify(name, "--json", *options, **more).stdout)

    def assert_cut_short(self, name="job", reason=""):
        self.export(name)
        shown = self.verify(name, code=1).stdout
        self.assertRegex(shown, f"cut short: .*{reason}")
        self.assertNotIn("VERIFIED", shown)

    def members(self, name="job"):
        with tarfile.open(self.work / f"{name}.pstn") as archive:
            return {member.name: archive.extractfile(member).read() for member in archive}

    def bundled_events(self, name="job"):
        return [json.loads(line) for line in self.members(name)["events.jsonl"].splitlines()]

    def pack(self, name, members):
        """Write NAME.pstn from (member, bytes) pairs."""
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            for member, content in members:
                header = tarfile.TarInfo(member)
                header.size, header.mtime = len(content), 1.5
                archive.addfile(header, io.BytesIO(content))
        self.write(f"{name}.pstn", packed.getvalue())

    def crosscheck(self, *words, code=0):
        if not CROSSCHECK.exists():
            self.skipTest("needs Go and its x/mod packages, for the second verifier")
        return self.command(CROSSCHECK, *words, code=code)

    def key(self, *options, **more):
        return self.postern("key", *options, code=0, **more).stdout.strip()

    def processes(self, running):
        return [self.use(process) for process in lab.process_tree(running.pid)]

    def signer_of(self, running):
        return next(each for each in self.processes(running) if each.name == "postern-signer")
