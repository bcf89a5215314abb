"""apply, undo and sync on a box that is running."""

import json
import re

from engine.tests.live.case import RunningCase

SECRET = "made-up-secret-0123456789abcdef"


class Apply(RunningCase):
    def test_each_round_brings_what_is_new_and_the_bundle_binds_them_all(self):
        self.start_running()
        self.inside("sed -i 1s/.*/one/ src/a; echo job > src/b; echo x > CLAUDE.md")
        self.apply("--allow-sensitive")
        self.sh("sed -i '30s/.*/mine/' src/a")
        self.inside("sed -i 1s/.*/two/ src/a")
        self.apply()
        self.undo()
        self.assertEqual(self.sh("sed -n '1p;$p' src/a"), "one\nmine\n")
        self.apply()
        self.inside("echo b > src/b; echo late > late")
        self.assertRegex(self.stop().stderr, r"not applied yet:\n.* late\n.* src/b\n")
        self.postern("rm", self.name, code=121)
        self.apply()
        self.assertEqual(self.sh("sed -n '1p;$p' src/a; cat src/b late"), "two\nmine\nb\nlate\n")
        kinds = [event["type"] for event in self.recorded("file.apply", "file.undo", "run.end")]
        self.assertEqual(kinds, ["file.apply"] * 2 + ["file.undo", "file.apply", "run.end",
                                                      "file.apply"])
        self.postern("export", self.name, "-o", self.home / "job.pstn", code=0)
        self.postern("verify", self.home / "job.pstn", "--trust", self.home / "job.trust.json",
                     code=0)
        self.postern("rm", self.name, code=0)

    def test_a_resumed_box_goes_on_from_the_last_round(self):
        self.start_running()
        self.inside("echo one > src/b")
        self.apply()
        self.inside("echo two > src/b")
        self.stop()
        self.assertEqual(self.box("cat src/b", "--resume", self.name).stdout, "two\n")

    def test_a_busy_job_is_read_as_it_was_at_one_moment(self):
        self.start_running()
        self.inside("""mkdir m; (cd m; seq 200 | xargs touch); echo 0 | tee a z >/dev/null
            (for n in $(seq 20000); do [ ! -e /tmp/end ] || break
               for f in z a; do echo $n > /tmp/n; cp /tmp/n big; mv big $f; done
             done; touch /tmp/ended) >/dev/null 2>&1 &""")
        self.apply()
        first, last = map(int, self.sh("cat a z").split())
        self.assertIn(last - first, (0, 1))
        self.inside("touch /tmp/end")

    def test_a_branch_moves_forward_with_each_round(self):
        self.start_running()
        self.inside("echo 1 > one; git add one; git commit -qm first; echo 2 > two")
        self.apply("--branch", "agent")
        first = self.sh("git rev-parse agent").strip()
        self.inside("echo 3 > two; git add two; git commit -qm second")
        self.apply("--branch", "agent")
        self.assertEqual(self.sh(f"git merge-base --is-ancestor {first} agent; git show agent:two;"
                                 "git status -s"), "3\n")
        self.stop()
        self.postern("rm", self.name, code=0)


class Sync(RunningCase):
    def check_edits_and_commits(self):
        self.start_running()
        self.inside("sed -i 1s/.*/job/ src/a; git commit -qam job; echo rest > rest")
        self.commit("sed -i '30s/.*/mine/' src/a; git rm -q src/b; mkdir new; echo n > new/n")
        self.sh("echo loose > loose; chmod +x loose; ln -s loose link")
        self.sync()
        self.assertEqual(self.inside("sed -n '1p;$p' src/a; cat new/n link; test -x loose;"
                                     "test ! -e src/b; git status -s; git log --format=%s -1"),
                         "job\nmine\nn\nloose\n?? link\n?? loose\n?? rest\n"
                         "Merge the workspace's newer commits\n")
        self.assertEqual(self.changed(), {"src/a", "rest"})
        self.assertIn("already has", self.sync().stderr)
        self.stop()
        self.assertNotIn("+mine", self.diff().stdout)
        self.apply()
        self.assertEqual(self.sh("sed -n '1p;$p' src/a; cat loose"), "job\nmine\nloose\n")
        self.assertIn("--resume", self.sync(code=121).stderr)

    def test_edits_and_commits_are_merged_and_stay_out_of_the_patch(self):
        self.check_edits_and_commits()

    def test_the_same_through_an_overlay(self):
        self.use_overlay()
        self.check_edits_and_commits()

    def test_commits_arrive_though_the_job_had_looked_for_their_objects(self):
        self.start_running(under=["without", "landlock", "--"])
        self.inside('for n in $(seq 0 255); do test -e "$(head -1 .git/objects/info/alternates)/'
                    '$(printf %02x $n)" || :; done')
        self.commit("for n in 1 2 3 4 5 6; do echo $n > src/new$n; done")
        self.sync()
        self.assertEqual(self.inside("git fsck >&2; git rev-parse HEAD"),
                         self.sh("git rev-parse HEAD"))

    def test_a_conflict_stays_as_the_job_has_it_or_gets_markers(self):
        self.start_running()
        self.inside("echo job > src/b")
        self.sh("echo mine > src/b")
        self.assertIn("src/b: in conflict", self.sync(code=1).stderr)
        self.assertEqual(self.inside("cat src/b"), "job\n")
        self.sync("--conflict-markers", code=1)
        self.apply(code=1)
        self.inside("grep -q '<<<' src/b; echo both > src/b")
        self.apply()
        self.assertEqual(self.sh("cat src/b"), "both\n")

    def test_credentials_secrets_and_what_is_excluded_stay_out(self):
        self.commit("echo harmless > .env")
        self.start_running("--exclude", "private", "--allow", "example.test", "--secret",
                           "KEY=env:REAL@example.test", env={"REAL": SECRET})
        self.sh(f"mkdir .aws private; echo {SECRET} > notes; echo fine > fine; echo x > {SECRET};"
                "echo hidden | tee .env src/id_rsa .aws/config private/x big")
        self.assertIn("notes: yours holds a secret", self.sync(code=1).stderr)
        self.assertEqual(self.inside("cat .env fine; grep -rl -e hidden -e made-up . || ls"),
                         "harmless\nfine\nfine\nsrc\n")
        self.assertNotIn(SECRET, (self.run_folder / "events.jsonl").read_text())

    def test_no_link_of_the_jobs_is_followed(self):
        self.sh("mkdir ../outside; echo mine > ../outside/b")
        self.start_running()
        self.inside(f"mkdir kept; ln -s {self.folder}/outside out; ln -s kept in; ln -s src/a f")
        self.sh("mkdir out in; echo new | tee out/b out/c in/c f")
        self.sync(code=1)
        self.assertEqual(self.sh("cat ../outside/*"), "mine\n")
        self.assertEqual(self.inside("ls kept; head -1 src/a"), "1\n")

    def test_the_api_applies_syncs_and_undoes(self):
        def post(route, body="{}"):
            return json.loads(self.command("curl", "-sS", "--unix-socket", "api.sock", "-d", body,
                                           f"http://job/v1/{route}", cwd=self.run_folder).stdout)
        self.start_running()
        self.inside("echo job | tee src/b CLAUDE.md other")
        self.assertEqual(post("apply")["code"], 1)
        done = post("apply", '{"skip_sensitive": true, "paths": ["src", "CLAUDE.md"]}')
        self.assertTrue(any(re.match("applied 1 file", line) for line in done["lines"]), done)
        self.assertEqual((post("undo")["code"], self.sh("git status -s; echo m > m")), (0, ""))
        self.assertEqual((post("sync")["code"], self.inside("cat m")), (0, "m\n"))
        self.assertIn("workspace", post("apply", '{"workspace": "/tmp"}')["error"])
