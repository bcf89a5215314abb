"""What apply --branch refuses, and what a hostile git folder cannot do."""

from engine.tests.changes.branches import BranchCase

# `entry MODE NAME ID` writes a tree of one entry, unchecked; `on TREE` commits it on HEAD.
PLUMBING = r"""
    entry() { perl -e 'print "$ARGV[0] $ARGV[1]\0", pack "H*", $ARGV[2]' "$@" |
              git hash-object -w --literally -t tree --stdin; }
    on() { git update-ref HEAD $(git commit-tree -p HEAD -m planted $1); }
    blob=$(echo x | git hash-object -w --stdin)
"""


class Judging(BranchCase):
    def test_a_sensitive_file_in_any_commit_needs_consent(self):
        self.job("save .github/workflows/x.yml In; git rm -qr .github; git commit -qm Out; "
                 "save out.log Forced")
        refusal = self.assert_branch_refused("--allow-sensitive")
        self.assertRegex(refusal.stderr, r"x.yml in \w+ \(CI .*\n.*out.log in \w+ \(ignored")
        self.assertEqual([event["change"] for event in self.recorded("file.deny")],
                         ["add", "delete", "add"])
        self.assert_branch_refused("rewrite", "--skip-sensitive", code=121)
        self.branch("--allow-sensitive")
        self.assertEqual(self.subjects(), ["Forced", "Out", "In"])

    def test_a_merge_is_judged_against_each_parent(self):
        self.commit("echo fixed > .envrc")
        self.job("git update-ref HEAD $(git commit-tree -p HEAD~ -p HEAD -m Undo HEAD~^{tree})")
        self.assert_branch_refused(".envrc in ")

    def test_what_one_merge_adds_and_another_removes_is_judged(self):
        self.job("""
            start=$(git rev-parse HEAD); side=$(git commit-tree -p HEAD -m Side HEAD^{tree})
            echo x > .envrc; git add .envrc; tree=$(git write-tree); git rm -qf .envrc
            adds=$(git commit-tree -p $start -p $side -m Adds $tree)
            git update-ref HEAD $(git commit-tree -p $adds -p $side -m Removes $start^{tree})""")
        self.assert_branch_refused(".envrc in ")

    def test_a_path_outside_the_workspace_needs_consent(self):
        self.commit("mkdir part; echo 1 > part/page")
        self.job(PLUMBING + "git update-index --add --cacheinfo 100644,$blob,Makefile; "
                 "git commit -qm Beside", cwd=self.work / "part")
        self.assert_branch_refused("outside the workspace")


class HostileGitFolder(BranchCase):
    def test_nothing_in_it_is_obeyed(self):
        ran = self.folder / "ran"
        self.job(f"""
            save .envrc Real; real=$(git rev-parse HEAD)
            git replace $real $(git commit-tree -p HEAD~ -m Disguise HEAD~^{{tree}})
            mkdir .git/hooks .git/info; echo $real > .git/info/grafts; mkfifo .git/refs/heads/pipe
            printf '#!/bin/sh\\ntouch {ran}\\n' > .git/hooks/reference-transaction
            chmod +x .git/hooks/*; echo '* filter=x diff=x' > .git/info/attributes; echo x >> file
            for key in core.fsmonitor filter.x.clean diff.x.textconv uploadpack.packObjectsHook
            do git config $key 'touch {ran}'; done
            echo '[broken' >> .git/config""")
        self.assertIn(" Real\n", self.diff("--stat").stdout)
        self.assert_branch_refused(".envrc in ")
        self.branch("--allow-sensitive")
        self.assertFalse(ran.exists())

    def test_it_cannot_borrow_from_another_repository_of_the_users(self):
        self.sh("mkdir ../private")
        self.commit("echo made-up > secret", cwd=self.folder / "private")
        commit = self.git("rev-parse HEAD", cwd=self.folder / "private")
        objects = self.folder / "private/.git/objects"
        run = self.job(f"""
            save one One; echo {commit} > .git/refs/heads/borrowed
            echo {objects} >> .git/objects/info/alternates
            for d in {" ".join(map(str, objects.glob("??")))}
            do ln -s $d .git/objects || :; done""")
        self.assertNotIn("borrowed", run.stderr)
        self.assert_branch_refused("the job made no", "--from", commit, code=121)
        self.branch()

    def test_malformed_or_mislabelled_objects_and_bombs_are_not_taken(self):
        path = "path() { echo .git/objects/$(echo $1 | sed 's,..,&/,'); }\n"
        bomb = r"""t=$(entry 100644 f $blob); for _ in $(seq 20); do
                   t=$(printf "040000 tree $t\t%s\n" a b c d e f g h | git mktree); done; on $t"""
        for script, reason in [
                ("on $(entry 40000 .git $(entry 100644 config $blob))", "hasDotgit"),
                (path + "save one One; cp -f $(path $blob) $(path $(git rev-parse HEAD:one))",
                 "cannot be taken"),
                (bomb, "over 1000000 paths")]:
            with self.subTest(script):
                self.assertIn(reason, self.job(PLUMBING + script).stderr)
                self.assert_branch_refused(reason, "--allow-sensitive")
                self.assert_rm_asks()

    def test_its_text_stays_text(self):
        run = self.job(r"""save one "$(printf 'a\033[2Jb')" """)
        for text in (run.stderr, self.diff("--stat").stdout):
            self.assertIn(r"a\x1b[2Jb", text)
