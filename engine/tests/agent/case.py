"""A home with an agent's files, and a shell in the agent's place."""

import json

import lab

MARK = "made-up-credential"
KEY = f"{MARK}-key-4711"
MENU = r"\[v\]iew, \[a\]pply, \[b\]ranch, \[k\]eep or \[d\]rop\? "


class AgentCase(lab.TestCase):
    def setUp(self):
        super().setUp()
        programs = self.folder / "programs/bin"
        for name in ("claude", "codex", "gemini"):
            self.write(programs / name, '#!/bin/sh\n[ "$1" = -c ] && exec sh -e "$@"; echo "$@"\n',
                       0o755)
        self.write(programs.parent / "pyvenv.cfg", "")
        self.env["PATH"] = f"{programs}:/usr/bin:/bin"
        self.write("src/file", "one\n")
        self.furnish({".gitconfig": "[user]\nname = Alice\nemail = alice@example.test\n"})
        self.command("sh", "-ec", "git init -qb main; git add .; git commit -qm Start", code=0)

    def furnish(self, files):
        for name, content in files.items():
            self.write(self.home / name,
                       content if isinstance(content, (str, bytes)) else json.dumps(content))

    def link(self, name, target):
        path = self.write(self.home / name, "")
        path.unlink()
        path.symlink_to(target)

    def log_in(self):
        self.furnish({".claude/.credentials.json": {
            "claudeAiOauth": {"accessToken": KEY, "refreshToken": f"{MARK}-refresh"}}})

    def agent(self, script, *flags, profile="claude", code=0, **options):
        return self.postern("agent", profile, *flags, "--", "-c", script, code=code, **options)

    def assert_no_credential_is_kept(self):
        files = [path for path in self.state.rglob("*") if path.is_file()]
        self.assertTrue(files)
        self.assertEqual([path for path in files if MARK.encode() in path.read_bytes()], [])
