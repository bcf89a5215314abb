"""What the tests of the job's commits share."""

from engine.tests.changes.checkouts import CheckoutCase, tree

REST = "Uncommitted work of the box"
SOURCES = "seq 60 > file; echo 1 > other; echo '*.log' > .gitignore"
# In the job's script: `save PATH TEXT` commits one file, with the text as its subject.
SAVE = 'set -e; save() { mkdir -p "$(dirname "$1")"; echo "$2" > "$1"; git add -f "$1"; ' \
       'git commit -qm "$2"; }\n'


class BranchCase(CheckoutCase):
    def setUp(self):
        super().setUp()
        self.commit(SOURCES)

    def job(self, script, *flags, **options):
        return self.box(SAVE + script, *flags, **options)

    def git(self, words, **options):
        return self.sh(f"git {words}", **options).strip()

    def branch(self, *flags, name="agent", code=0):
        return self.apply("--branch", name, *flags, code=code)

    def subjects(self, span="main..agent", **options):
        return self.git(f"log --format=%s {span}", **options).splitlines()

    def assert_branch_refused(self, reason, *flags, name="agent", code=1):
        """No ref, object or file of the user's changes."""
        before = tree(self.work, leave_out=())
        result = self.branch(*flags, name=name, code=code)
        self.assertIn(reason, result.stderr)
        self.assertEqual(tree(self.work, leave_out=()), before)
        return result

    def assert_rm_asks(self):
        self.assertIn("--force", self.postern("rm", self.name, code=121).stderr)

    def assert_rm_agrees(self):
        self.postern("rm", self.name, code=0)
