"""What a verifier can require of a run, and many bundles at once."""

import hashlib
import json
import shutil

import lab
from engine.tests.verify.recorded import RecordCase

STORED = lab.CHECKOUT / "engine/tests/formats/1"
GIT = "git -c user.name=lab -c user.email=lab@lab.test"


class Demands(RecordCase):
    def shell(self, script):
        return self.command("sh", "-ec", script, code=0).stdout.strip()

    def commit(self):
        return self.shell(f"""git init -q; printf '*.pstn\\n*.json\\n' >.gitignore; mkdir sub
                              echo 1 >sub/file; git add -A; {GIT} commit -qm one
                              git rev-parse HEAD""")

    def origins(self):
        runs = self.box("true"), self.postern("guard", "--", "true", code=0)
        return {(run.one("run.start")["commit"], run.one("run.start")["dirty"]) for run in runs}

    def problem(self, name, *demands):
        found = self.findings(name, *demands, code=1)
        self.assertFalse(found["verified"])
        return found["problem"]

    def test_the_start_names_the_commit_and_whether_the_job_got_more(self):
        commit = self.commit()
        for change, dirty in (("touch sub/file ignored.json", False), ("echo >new", True),
                              ("echo 2 >sub/file", True), ("rm sub/file", True),
                              ("chmod +x sub/file", True), ("echo >new; git add new", True)):
            self.shell(f"git reset -q --hard; git clean -fq; {change}")
            self.assertEqual(self.origins(), {(commit, dirty)}, change)
        start = self.box("true").one("run.start")
        self.assertIn(bytes.fromhex(start["build"]), open(lab.POSTERN, "rb").read(4096))

    def test_a_new_out_file_in_the_checkout_leaves_it_clean(self):
        self.commit()
        for dirty in False, True:  # the second job is given the first one's events
            self.command(lab.POSTERN, "box", "--out", "sub/events", "--", "true", code=0)
            start = (self.work / "sub/events").read_text().splitlines()[0]
            self.assertIn(f'"dirty":{str(dirty).lower()}', start)

    def test_a_file_that_git_is_told_to_pass_over_counts_as_changed(self):
        commit = self.commit()
        for mark in ("assume-unchanged", "skip-worktree"):
            self.shell(f"git update-index --no-assume-unchanged sub/file; echo 2 >sub/file\n"
                       f"git update-index --{mark} sub/file")
            self.assertEqual(self.origins(), {(commit, True)}, mark)
        self.shell("rm sub/file")  # as in a sparse checkout
        self.assertEqual(self.origins(), {(commit, False)})

    def test_a_run_in_the_checkout_itself_meets_the_demand(self):
        self.assertNotIn("commit", self.postern("guard", "--", "true", code=0).one("run.start"))
        commit = self.commit()
        self.shell("mkdir -p ~/.config/git; echo .mine >~/.config/git/ignore; touch .mine")
        for command in ("run", "trace"):
            self.postern(command, "--name", command, "--out", "events", "--", "true",
                         cwd=self.work / "sub", out=False, code=0)
            self.shell("rm sub/events")
            self.export(command)
            self.verify(command, "--require-commit", commit)

    def test_no_filter_of_the_repository_runs_to_find_that_out(self):
        commit = self.commit()
        self.shell("""echo '* filter=x' >.git/info/attributes; touch -d 2001-01-01 sub/file
                      git config filter.x.clean "touch $HOME/ran .git/ran; cat"
                      git config filter.x.required true
                      git config core.fsmonitor "touch $HOME/ran; false" """)
        self.assertEqual(self.origins(), {(commit, True)})
        self.assertFalse((self.home / "ran").exists() or (self.work / ".git/ran").exists())
        self.shell("git -c core.fsmonitor= status; test -e ~/ran")

    def test_each_demand_passes_or_names_what_fell_short(self):
        commit = self.commit()
        self.box("true", "--name", "job")
        self.export()
        policy = hashlib.sha256(self.members()["policy.toml"]).hexdigest()
        for wall in ("net", "files"):
            self.verify("job", "--require-wall", wall, "--require-policy", policy.upper(),
                        "--require-commit", commit)
        self.verify("job", "--require-protections", code=1 if self.findings()["off"] else 0)
        self.assertRegex(self.problem("job", "--require-wall", "vm", "--require-policy", "0" * 64,
                                      "--require-commit", "0" * 40),
                         f"wall is files, and vm .*; the policy is {policy}.*; .* is {commit}")
        self.write("new", "")
        self.box("true", "--name", "dirty")
        self.export("dirty")
        self.assertIn("was dirty", self.problem("dirty", "--require-commit", commit))
        for bad in (("--require-wall", "box"), ("--require-policy", ""),
                    ("--require-commit", commit[:8])):
            self.assertIn(bad[0], self.verify("job", *bad, code=121).stderr)

    def test_the_json_says_all_that_the_text_says(self):
        self.record("job", "--default", "allow", script="exit 3", code=3)
        self.export()
        found, text = self.findings(), " ".join(self.verify().stdout.split())
        self.assertEqual((found["off"], found["code"]), (self.bundled_events()[0]["off"], 3))
        self.assertIn(found["off"][-1], self.problem("job", "--require-protections"))
        self.assertEqual(text, " ".join(f"{row['label']}: {row['value']} {row['note']}".strip()
                                        for row in found["rows"]))

    def test_an_older_bundle_lacks_the_commit(self):
        for name in ("job.pstn", "job.trust.json"):
            shutil.copy(STORED / name, self.work)
        self.verify("job", "--require-wall", "net")
        self.assertIn("names no starting commit", self.problem("job", "--require-commit", "0" * 40))

    def test_many_bundles_give_one_table_and_one_exit_code(self):
        for name, wall in (("a", "net"), ("b", "none")):
            self.postern("run", "--name", name, "--wall", wall, "--", "true", code=0)
            self.export(name)
        both = ("verify", "a.pstn", "b.pstn", "--trust", "a.trust.json")
        self.assertIn("2 of 2 bundles verified", self.postern(*both, code=0).stdout)
        table = self.postern(*both, "gone\033.pstn", "--require-wall", "net", code=1).stdout
        self.assertRegex(table, r"(?s)a.pstn +VERIFIED +a +0 +net .*b.pstn +FAILED +b .*"
                         r"gone\\x1b.pstn +FAILED.*b.pstn: the wall is none.*1 of 3 bundles")
        lines = self.postern(*both, "--json", "--require-wall", "net", code=1).stdout.splitlines()
        self.assertEqual([(each["file"], each["verified"]) for each in map(json.loads, lines)],
                         [("a.pstn", True), ("b.pstn", False)])
