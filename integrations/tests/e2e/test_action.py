"""The GitHub Action's scripts and example, with the runner's part played by the test."""

import hashlib
import re
import shutil
import textwrap
from pathlib import Path

import lab
from engine.tests.box.case import BoxCase

ROOT = Path(__file__).resolve().parents[3]
ACTION = ROOT / "integrations/action"
METADATA = (ACTION / "action.yml").read_text()
EXAMPLE = (ACTION / "example.yml").read_text()
INSTALL_STEP, BOX_STEP = re.findall(r"^ +run: '(.*)'$", METADATA, re.M)


class ActionCase(BoxCase):
    def act(self, code=0, env=None, **inputs):
        """Runs the main step as action.yml wires it."""
        defaults = dict(re.findall(r'^  (\w+):\n(?:    .*\n)*?    default: "(.*)"', METADATA, re.M))
        wired = re.findall(r"(INPUT_\w+): \$\{\{ inputs\.(\w+) \}\}", METADATA)
        self.assertEqual({name for _, name in wired}, {"command", *defaults})
        outputs, summary = (self.write(self.folder / name, "") for name in ("outputs", "summary"))
        run = self.command("bash", "-e", "-c", BOX_STEP, code=code, env={
            **{variable: {**defaults, **inputs}[name] for variable, name in wired}, **(env or {}),
            "GITHUB_ACTION_PATH": str(ACTION), "GITHUB_OUTPUT": str(outputs),
            "GITHUB_STEP_SUMMARY": str(summary), "RUNNER_TEMP": str(self.folder / "records")})
        self.outputs = dict(line.split("=", 1) for line in outputs.read_text().splitlines())
        self.summary = summary.read_text()
        return run


class Step(ActionCase):
    def test_it_puts_out_the_patch_the_bundle_and_a_summary(self):
        self.write("json.py", "raise SystemExit('the workspace was imported')")
        self.act(120, command="sh\n-c\ncat > task; curl -s example.test denied.test; true\n",
                 input="do it\n", allow="example.test\n\nother.test")
        patch = Path(self.outputs["patch"]).read_bytes()
        self.assertIn(b"+do it\n", patch)
        self.assertEqual([self.outputs[key] for key in ("code", "changed", "patch-sha256")],
                         ["120", "true", hashlib.sha256(patch).hexdigest()])
        self.assertEqual({*self.outputs, "commit", "commits"},
                         set(re.findall(r"outputs\.([\w-]+) }}", METADATA)))
        self.postern("verify", self.outputs["bundle"], "--trust", self.outputs["trust"], code=0)
        self.assertRegex(self.summary, r"(?s)exit 120.*task.*denied.test:80.*example.test:80")
        self.assertFalse((self.work / "task").exists())

    def test_it_puts_out_the_commits_as_a_branch_and_a_bundle(self):
        self.outside("git init -q; git config user.name a; git config user.email a@a.test; "
                     "git commit -q --allow-empty -m first; git clone -q . ~/later")
        commit = "sh\n-c\necho x > {0}; git add -f {0}; git commit -qm Work".format
        self.act(1, command=commit("AGENTS.md"), branch="agent/1")
        self.assertEqual({"commit", "commits", "patch"} & set(self.outputs), set())
        self.act(command=commit("new"), branch="agent/1")
        fetched = self.outside(f"cd ~/later; git fetch -q {self.outputs['commits']} agent/1; "
                               "git log -1 --format='%H %s' FETCH_HEAD")
        self.assertEqual(fetched.stdout, f"{self.outputs['commit']} Work\n")
        self.assertIn("Work", self.summary)
        self.act(command="true", branch="agent/2")
        self.assertNotIn("commit", self.outputs)

    def test_inputs_never_reach_a_shell(self):
        self.assertNotIn("${{", "".join(re.findall(r"run: .*", METADATA)))
        hostile = f"$(touch {self.home}/owned); `touch {self.home}/owned` \"' *"
        run = self.act(command=f"printf\n[%s]\n{hostile}", env={"X": "x"}, input=hostile)
        self.assertIn(f"[{hostile}]", run.stdout)
        self.assertEqual(self.outputs["changed"], "false")
        for name in ("workspace", "policy", "allow", "presets", "secrets", "read", "options",
                     "apply"):
            self.act(121, command="true", **{name: hostile})
        self.act(121, command="true", options="--")
        self.act(121, command="\n")
        self.assertFalse((self.home / "owned").exists())

    def test_the_job_cannot_steer_the_runner_or_the_summary(self):
        run = self.act(command="sh\n-c\necho ::error::a; echo ::error::b >&2; env; "
                               "touch '<img src=x>'", env={"GITHUB_TOKEN": "made-up-token"})
        first, *middle, last = run.stdout.splitlines()
        self.assertEqual(last, f"::{first.removeprefix('::stop-commands::')}::")
        self.assertLessEqual({"::error::a", "::error::b"}, set(middle))
        self.assertEqual(run.stderr, "")
        self.assertNotRegex(run.stdout, "made-up-token|GITHUB_|INPUT_")
        self.assertIn("&lt;img src=x&gt;", self.summary)

    def test_a_refused_patch_is_not_put_out(self):
        command = "sh\n-c\nmkdir -p .github/workflows; echo x > .github/workflows/ci.yml"
        self.act(1, command=command, apply="true")
        self.assertEqual((self.outputs.get("patch"), self.outputs["changed"]), (None, "false"))
        self.assertIn("bundle", self.outputs)
        self.act(command=command, apply="allow-sensitive")
        self.assertTrue((self.work / ".github/workflows/ci.yml").exists())


class Install(BoxCase):
    """sudo, apparmor_parser, the build and the kernel's setting are stand-ins."""

    def install(self, restricted):
        checkout, tools, log = self.folder / "checkout", self.folder / "tools", self.home / "log"
        self.script(checkout / "integrations/action/install", (ACTION / "install").read_text())
        self.write(checkout / "packaging/apparmor/postern", "profile")
        self.script(checkout / "netns-lab/packages", f'echo packages "$@" >> {log}')
        self.write(checkout / "Makefile",
                   f"all:\n\tmkdir -p build; cp {Path(lab.POSTERN).parent}/postern* build\n")
        self.script(tools / "sudo", 'shift 2; exec "$@"')
        self.script(tools / "apparmor_parser", f'cat "$2" >> {log}')
        self.write(self.folder / "kernel/apparmor_restrict_unprivileged_userns", restricted)
        Path("/etc/apparmor.d").mkdir(exist_ok=True)
        for place in ("/usr/local/bin", "/etc/apparmor.d"):
            self.mount("-t", "tmpfs", "none", place)
        self.mount("--bind", self.folder / "kernel", "/proc/sys/kernel")
        run = self.command("bash", "-c", INSTALL_STEP, code=0, env={
            "GITHUB_ACTION_PATH": str(checkout / "integrations/action"),
            "PATH": f"{tools}:/usr/local/bin:/usr/bin:/bin"})
        self.assertRegex(run.stdout, r"postern \d")
        self.assertTrue(Path("/usr/local/bin/postern-init").exists())
        return log.read_text()

    def test_it_loads_the_profile_where_namespaces_are_restricted(self):
        self.assertEqual(self.install("1\n"), "packages build\nprofile")

    def test_it_leaves_apparmor_alone_elsewhere(self):
        self.assertEqual(self.install("0\n"), "packages build\n")


class Example(ActionCase):
    def actionlint(self):
        program = shutil.which("actionlint") or shutil.which(
            "actionlint", path=ROOT / "build/actionlint/bin")
        if not program:
            self.skipTest("needs actionlint on PATH, or micromamba for `make test` to fetch it")
        return program

    def test_actionlint_accepts_the_projects_own_workflow(self):
        text = (ROOT / ".github/workflows/ci.yml").read_text()
        for given, code in ((text, 0), (text.replace("matrix.shard", "matrix.part"), 1)):
            self.command(self.actionlint(), "-", input=given, code=code)

    def test_actionlint_accepts_it_and_its_use_of_the_action(self):
        program = self.actionlint()
        self.outside("git init -q")
        self.write("action/action.yml", METADATA)
        local = EXAMPLE.replace("OWNER/postern/integrations/action@COMMIT", "./action")
        for text, code in ((local, 0), (local.replace("presets:", "preset:"), 1)):
            self.write(".github/workflows/agent.yml", text)
            self.command(program, code=code)

    def test_its_agent_reaches_the_model_with_the_real_key(self):
        self.use(lab.Site("api.anthropic.com", config="location / { return 200 answer; }"))
        given = dict(re.findall(r"^ +(presets|secrets): (.+)$", EXAMPLE, re.M))
        ask = 'curl -sSf https://api.anthropic.com/ -H "x-api-key: $ANTHROPIC_API_KEY"'
        key = "made-up-key-0123456789abcdef"
        self.act(command=f"sh\n-c\n{ask}", env={"MODEL_KEY": key}, **given)
        self.assertEqual([each.headers["x-api-key"] for each in self.since.requests()], [key])

    def test_its_last_job_pushes_only_the_patch_that_the_agent_made(self):
        self.outside("git init -q; git init -q --bare ~/remote; git remote add origin ~/remote; "
                     "git -c user.name=a -c user.email=a@a.test commit -q --allow-empty -m first")
        self.act(command="touch\nnew")
        patch = self.write(self.home / "box/changes.patch", Path(self.outputs["patch"]).read_text())
        self.script(self.home / "bin/gh", 'printf "%s\\n" "$@"')
        step = ["bash", "-e", "-c", textwrap.dedent(EXAMPLE.rpartition("run: |\n")[2])]
        env = {"RUNNER_TEMP": str(self.home), "PATH": f"{self.home}/bin:/usr/bin:/bin",
               "GITHUB_RUN_ID": "1", "GITHUB_RUN_ATTEMPT": "1", "GITHUB_REF_NAME": "main",
               "PATCH_SHA256": self.outputs["patch-sha256"], "TASK": "$(false) task"}
        genuine = patch.read_text()
        patch.write_text(genuine.replace("/new", "/other"))
        self.command(*step, env=env, code=1)
        patch.write_text(genuine)
        self.assertIn("$(false) task\n", self.command(*step, env=env, code=0).stdout)
        self.assertEqual(self.outside("git -C ~/remote ls-tree --name-only agent/1-1").stdout,
                         "new\n")
