"""What the tests of the workspace, the patch and apply share."""

import hashlib
import os
import stat

import lab

IDENTITY = "[user]\nname = Alice\nemail = alice@example.test\n[init]\ndefaultBranch = main\n"
# More files than are copied, so that the tree comes from below and the workspace is an overlay.
BIG_TREE = "mkdir -p {0}/lib && (cd {0}/lib && seq 600 | xargs touch)"


def tree(root, leave_out=(".git",)):
    """Each file and link beneath root, with what a patch can say about it."""
    found = {}
    for folder, folders, files in os.walk(os.fsencode(root)):
        for name in folders + files:
            path = os.path.join(folder, name)
            key = os.fsdecode(os.path.relpath(path, os.fsencode(root)))
            mode = os.lstat(path).st_mode
            if os.fsdecode(name) in leave_out:
                folders[:] = [other for other in folders if other != name]
            elif stat.S_ISLNK(mode):
                found[key] = ("link", os.readlink(path))
            elif stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    found[key] = ("program" if mode & 0o100 else "file", file.read())
    return found


class CheckoutCase(lab.TestCase):
    def setUp(self):
        super().setUp()
        self.write(self.home / ".gitconfig", IDENTITY + '[protocol "file"]\nallow = always\n')
        self.boxes = 0

    def sh(self, script, **options):
        """Runs outside any box."""
        return self.command("sh", "-ec", script, code=0, **options).stdout

    def commit(self, script=":", **options):
        self.sh(f"git init -q --template=\n{script}\ngit add -A\ngit commit -qm work --allow-empty",
                **options)

    def next_name(self):
        self.boxes += 1
        self.name = f"job{self.boxes}"
        self.run_folder = self.state / "runs" / self.name
        return self.name

    def box(self, script, *flags, **options):
        return super().box(script, "--name", self.next_name(), *flags, **options)

    def start_box(self, before, after=":"):
        """Gives a box that has run `before`, and runs `after` once it is waited for."""
        running = self.start_postern("box", "--name", self.next_name(), "--", "sh", "-ec",
                                     f"{before}\necho ready\ncat\n{after}")
        self.assertEqual(running.read_line(), "ready")
        return running

    def apply(self, *flags, code=0, **options):
        return self.postern("apply", self.name, *flags, code=code, **options)

    def diff(self, *flags):
        return self.postern("diff", self.name, *flags, code=0)

    def changed(self):
        """The paths in the patch, as git reads it."""
        listing = self.command("git", "apply", "--numstat", "-z", "--allow-empty", cwd=self.home,
                               input=self.diff().stdout_bytes, code=0).stdout_bytes
        return {os.fsdecode(line.split(b"\t", 2)[2]) for line in listing.split(b"\0") if line}

    def recorded(self, *kinds):
        events = lab.case.parse_events((self.run_folder / "events.jsonl").read_text())
        return [event for event in events if event["type"] in kinds]

    def tampering(self, call, action):
        # A sanitizer build cannot look for leaks while it is traced.
        return ["strace", "-qqo", "/dev/null", "-E", "LSAN_OPTIONS=detect_leaks=0",
                "-e", f"trace={call}", "-e", f"inject={call}:{action}"]

    def plant_patch(self, text):
        """Gives the last box a patch that Postern would never have made."""
        data = text.encode()
        (self.run_folder / "changes.patch").write_bytes(data)
        (self.run_folder / "changes.summary").write_text(
            f"{hashlib.sha256(data).hexdigest()} {len(data)} 1 0 0 0 0 ")

    def assert_refused(self, reason, *flags):
        """apply says no for that reason, and no file of the test's changes."""
        before = tree(self.folder, leave_out=(".local", "records"))
        result = self.apply(*flags, code=1)
        self.assertIn(reason, result.stderr)
        self.assertEqual(tree(self.folder, leave_out=(".local", "records")), before)
        return result

    def assert_denied(self, paths, reason, *flags):
        self.assert_refused(reason, *flags)
        self.assertEqual({event["path"] for event in self.recorded("file.deny")}, paths)
