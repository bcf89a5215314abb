"""A pod's first process and the shipped policy, with Kubernetes' part played by the test."""

import signal
from pathlib import Path

import lab
from engine.tests.box.case import BoxCase

BASE = Path(__file__).resolve().parents[3] / "integrations/kubernetes"
KEY = "made-up-key-of-the-model"


class Pod(BoxCase):
    def setUp(self):
        super().setUp()
        self.fleet = self.folder / "fleet"
        self.results = self.fleet / "volume/results"
        self.write(self.fleet / "policy/policy.toml",
                   (BASE / "policy.toml").read_text().replace("/fleet", str(self.fleet)))
        # As the kubelet lays out a Secret.
        self.write(self.fleet / "model/..data/key", KEY)
        (self.fleet / "model/key").symlink_to("..data/key")
        self.outside(f"""set -e; git init -q; echo 1 >file; git add file; mkdir {self.fleet}/volume
            git -c user.name=a -c user.email=a@a.test commit -qm first
            git bundle create -q {self.fleet}/volume/repository.bundle HEAD""")
        self.trust = self.write(self.folder / "trust.json", self.postern("key", "--trust").stdout)
        self.write(self.fleet / "signer/key", (self.state / "signer/key").read_text())

    def pod(self, index, task):
        if task:
            self.write(self.fleet / f"tasks/task-{index}", task)
        home = self.write(self.folder / f"pod-{index}/.keep", "").parent
        home.chmod(0o2777)  # As an emptyDir is.
        return self.start(BASE / "postern-task", "sh", env={
            "HOME": str(home), "XDG_STATE_HOME": "", "FLEET": str(self.fleet),
            "POD_NAME": f"pod-{index}", "JOB_COMPLETION_INDEX": str(index),
            "REPOSITORY": str(self.fleet / "volume/repository.bundle")})

    def test_each_task_leaves_its_patch_and_a_bundle_under_one_pinned_key(self):
        self.use(lab.Site("api.anthropic.com"))
        pods = [self.pod(*each) for each in enumerate([
            f"""curl -sSH "x-api-key: $ANTHROPIC_API_KEY" https://api.anthropic.com/ >answer
                echo $ANTHROPIC_API_KEY >held; cat {self.fleet}/*/key >>held; true""",
            "curl -s http://denied.test/; echo 2 >file; git -c user.name=a -c user.email=a@a.test "
            "commit -qam second",
            "echo obey >AGENTS.md",
            "trap '' TERM; echo 3 >file; echo up; sleep 600"])]
        self.assertEqual(pods[3].read_line(), "up")
        pods[3].signal(signal.SIGTERM)
        for pod, code in zip(pods, [0, 120, 1, 143]):
            run = pod.wait()
            self.assert_code(run, code)
            self.assertNotIn("detached", run.stderr)
        self.assertEqual([each.headers["x-api-key"] for each in self.since.requests()], [KEY])
        patches = {path.name: path.read_text() for path in self.results.iterdir()
                   if path.suffix != ".pstn"}
        self.assertEqual(sorted(patches),
                         ["pod-0.patch", "pod-1.patch", "pod-2.held.diff", "pod-3.patch"])
        self.assertRegex(patches["pod-0.patch"], r"(?s)\+hello from.*\+postern-placeholder-\w+\n\Z")
        self.assertIn("+2\n", patches["pod-1.patch"])
        self.assertIn("+3\n", patches["pod-3.patch"])
        run = self.postern("verify", *self.results.glob("*.pstn"), "--trust", self.trust,
                           "--require-wall", "files", "--require-protections", "--require-commit",
                           self.outside("git rev-parse HEAD").stdout.strip(), code=0)
        self.assertIn("4 of 4 bundles verified", run.stdout)

    def test_a_task_can_commit_and_what_the_patch_lacks_is_kept(self):
        self.assert_code(self.pod(0, """set -e; echo 2 >file; git commit -qam second
            git checkout -qb fix; echo branched >AGENTS.md; git add .; git commit -qm third
            git checkout -q -; echo stashed >file; git stash -q""").wait(), 0)
        self.assertIn("+2\n", (self.results / "pod-0.patch").read_text())
        log = self.outside(f"git fetch -q {self.results}/pod-0.held.git 'refs/heads/*:refs/heads/*'"
                           " && git log -p --branches=held").stdout
        self.assertIn("+branched\n", log)
        self.assertIn("+stashed\n", log)

    def test_a_task_fails_if_some_of_its_work_ends_with_the_pod(self):
        self.outside(f"""set -e; echo notes.txt >.gitignore; git add .gitignore
            git -c user.name=a -c user.email=a@a.test commit -qm second
            git bundle create -q {self.fleet}/volume/repository.bundle HEAD""")
        run = self.pod(0, "echo 2 >file; echo mine >notes.txt").wait()
        self.assert_code(run, 1)
        self.assertRegex(run.stderr, r"(?s)notes\.txt.*ends with the pod")
        self.assertIn("+2\n", (self.results / "pod-0.patch").read_text())

    def test_what_is_missing_is_named_before_a_job_starts(self):
        def refused(index, task, saying):
            run = self.pod(index, task).wait()
            self.assertEqual((run.code, run.stdout), (121, ""))
            self.assertIn(saying, run.stderr)

        refused(0, None, "there is no task-0")
        for index, (name, saying) in enumerate([("model/key", "model/key"),
                                                ("volume/repository.bundle", "cannot clone"),
                                                ("signer/key", "postern-signer")], 1):
            (self.fleet / name).unlink()
            refused(index, "echo ran", saying)
        self.assertEqual(list(self.results.iterdir()), [])
