"""What the tests of a running box's files share."""

import lab
from engine.tests.changes.checkouts import BIG_TREE, CheckoutCase, tree


class RunningCase(CheckoutCase):
    def setUp(self):
        super().setUp()
        self.commit("mkdir src; seq 30 > src/a; echo b > src/b; echo big > .gitignore")

    def use_overlay(self):
        self.sh(BIG_TREE.format("big"))

    def start_running(self, *flags, **options):
        """The job is a shell that runs each line that it is sent."""
        self.job = self.start_postern("box", "--name", self.next_name(), *flags, "--", "sh",
                                      **options)
        self.inside(":")

    def inside(self, script):
        self.job.send(f"( set -e; {script}\n) 2>&1 </dev/null; printf '\\n=%s\\n' $?\n")
        lines = []
        while not (line := self.job.read_line()).startswith("="):
            lines.append(line)
        self.assertEqual(line, "=0", lines)
        return "\n".join(lines)

    def stop(self):
        ended = self.job.wait()
        self.assert_code(ended, 0)
        return ended

    def sync(self, *flags, code=0):
        return self.postern("sync", self.name, *flags, code=code)

    def undo(self, *flags, code=0):
        return self.postern("undo", self.name, *flags, code=code)

    def files(self, root=None):
        return tree(root or self.work, leave_out=(".git", "big"))

    def boxed(self):
        return self.files(self.run_folder / "workspace/tree")

    def wait_for(self, what, check):
        def holds():
            try:
                return check()
            except (FileNotFoundError, NotADirectoryError):
                return False
        lab.wait_until(holds, what)

    def paths(self, kind):
        return [event["path"] for event in self.recorded(kind)]
