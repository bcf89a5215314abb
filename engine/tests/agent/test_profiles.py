"""What a profile brings into a box, and what it keeps out."""

import json
import tomllib

from engine.tests.agent.case import KEY, MARK, AgentCase

OWN = ".config/postern/profiles/mine.toml"
MINE = 'version = 1\n[box]\nenv = ["MODE=mine"]\n[agent]\ncommand = ["claude"]\n'
NOISE = "a1b2c3d4e5f6a7b8c9d0e1f2"


class Carrying(AgentCase):
    def test_settings_come_in_less_every_credential(self):
        self.log_in()
        secret = f"{MARK}-1"
        self.furnish({
            ".claude/CLAUDE.md": f"Be brief.\r\nexport GH_TOKEN={secret}\nUse the token wisely.\n",
            ".claude/skills/a/SKILL.md": f"See https://me:{secret}@example.test/ or ghp_{NOISE}.\n",
            ".claude/skills/a/.env": secret,
            ".claude/skills/a/deploy": f"-----BEGIN PRIVATE KEY-----\n{secret}",
            ".claude/skills/a/wide.md": f"TOKEN={secret}".encode("utf-16"),
            ".claude/skills/a/notes": f"the key is {KEY}",
            ".claude/plugins/p/.mcp.json": {"p": {"command": "p", "env": {"P": secret}}},
            ".claude/projects/old/talk.jsonl": secret,
            ".claude/settings.json": b"\xef\xbb\xbf// mine\r\n" + json.dumps({
                "model": "opus", "apiKeyHelper": f"echo {secret}", "path": "a\\",
                "permissions": {"deny": ["Bash(gh auth token:*)", "Read(./secrets/**)"]},
                "env": {"X": secret, "MAX_THINKING_TOKENS": "9000", "DB_PASSWORD": "123456",
                        "ANTHROPIC_MODEL": "opus"},
                "statusLine": {"command": f"show --api-key '{MARK} two' now"}}).encode(),
            ".claude.json": {"oauthAccount": {"email": secret}, "projects": {
                "/other": {"mcpServers": {"x": {"command": secret}}},
                str(self.work): {"history": [secret], "mcpServers": {"here": {"command": "h"}}}},
                "mcpServers": {
                    "auth": {"command": "/nix/store/" + NOISE + "/run", "env": {
                        "A": secret, "B": "${B}"}, "args": [
                            "--key", MARK, "-e", f"A={MARK}", "-H", f"X-Id: {MARK}",
                            f"--token={MARK}", f"postgres://u:{MARK}@db/x", "--port", "80"]},
                    "web": {"url": f"https://example.test/{NOISE}/mcp?api_key={MARK}&v=2",
                            "headers": {"X-Id": MARK, "Authorization": "Bearer ${WEB}"},
                            "oauth": {"clientSecret": MARK}}}}})
        self.write(self.home / ".claude/skills/a/run", "#!/bin/sh\ntrue\n", 0o755)
        run = self.agent("~/.claude/skills/a/run; echo $CLAUDE_CODE_OAUTH_TOKEN", "--name", "a")
        self.assertRegex(run.stdout, "^postern-placeholder-")
        self.assertRegex(run.stderr, "postern: claude: a placeholder for your Claude login; "
                         "brought in instructions, skills, settings, MCP servers, plug-ins; left "
                         "out the login itself, a credential in ~/.claude/CLAUDE.md, .* more\n")
        self.assert_no_credential_is_kept()
        home = self.state / "runs/a/home"
        self.assertEqual((home / ".claude/CLAUDE.md").read_bytes(),
                         b"Be brief.\r\nexport GH_TOKEN=REMOVED\nUse the token wisely.\n")
        self.assertEqual((home / ".claude/skills/a/SKILL.md").read_text(),
                         "See https://example.test/ or REMOVED\n")
        self.assertEqual(sorted(path.name for path in (home / ".claude/skills/a").iterdir()),
                         ["SKILL.md", "run"])
        self.assertEqual(json.loads((home / ".claude/settings.json").read_text()), {
            "model": "opus", "path": "a\\",
            "permissions": {"deny": ["Bash(gh auth token:*)", "Read(./secrets/**)"]},
            "env": {"MAX_THINKING_TOKENS": "9000", "ANTHROPIC_MODEL": "opus"},
            "statusLine": {"command": "show --api-key 'REMOVED' now"}})
        self.assertEqual(json.loads((home / ".claude.json").read_text()), {
            "hasCompletedOnboarding": True,
            "projects": {str(self.work): {"mcpServers": {"here": {"command": "h"}},
                                          "hasTrustDialogAccepted": True}},
            "mcpServers": {
                "auth": {"command": "/nix/store/" + NOISE + "/run", "env": {"B": "${B}"}, "args": [
                    "--key", "REMOVED", "-e", "A=REMOVED", "-H", "X-Id:REMOVED", "--token=REMOVED",
                    "postgres://db/x", "--port", "80"]},
                "web": {"url": "https://example.test/REMOVED/mcp?api_key=REMOVED&v=2",
                        "headers": {"Authorization": "Bearer ${WEB}"}, "oauth": {}}}})

    def test_codex_gets_its_toml_and_a_login_of_placeholders(self):
        self.furnish({".codex/config.toml": f"""model_auto_compact_token_limit = 200_000
            [features]\nplugins = true\nmine = true
            [mcp_servers."a.b"]\nurl = "https://example.test/"\nbearer_token_env_var = "T"
            http_headers = {{ X = "{MARK}" }}\nenv_http_headers = {{ X = "T" }}\nwait = 1.5
            [model_providers.p]\nenv_key = "P"\nexperimental_bearer_token = "{MARK}"\n""",
                      ".codex/auth.json": {"tokens": {"access_token": KEY, "id_token": MARK,
                                                      "refresh_token": MARK, "account_id": "me"}}})
        run = self.agent("cat ~/.codex/auth.json", "--name", "a", profile="codex")
        tokens = json.loads(run.stdout)["tokens"]
        self.assertEqual((tokens["account_id"], tokens["access_token"][:20]),
                         ("me", "postern-placeholder-"))
        config = tomllib.loads((self.state / "runs/a/home/.codex/config.toml").read_text())
        self.assertEqual(config["mcp_servers"]["a.b"], {
            "url": "https://example.test/", "bearer_token_env_var": "T", "http_headers": {},
            "env_http_headers": {"X": "T"}, "wait": 1.5})
        self.assertEqual((config["model_providers"], config["model_auto_compact_token_limit"],
                          config["features"]["plugins"], config["features"]["mine"]),
                         ({"p": {"env_key": "P"}}, 200000, False, True))
        self.assert_no_credential_is_kept()

    def test_a_side_request_opens_no_more_and_narrows_nothing(self):
        self.furnish({OWN: MINE + 'side_requests = ["GET example.test/quiet"]\n'})
        script = "for path in quiet ''; do curl -sf https://example.test/$path || echo no; done"
        for flags, code, said in (([], 120, "okno"), (["--deny", "example.test"], 120, "nono"),
                                  (["--allow", "example.test"], 0, "okhello from example.test")):
            run = self.agent(script, *flags, profile="mine", code=code)
            self.assertEqual(run.stdout.replace("\n", ""), said)

    def test_a_linked_skill_comes_in_but_its_own_links_lead_nowhere_else(self):
        self.log_in()
        self.furnish({"dotfiles/skill/SKILL.md": "linked\n", "diary": MARK, ".aws/config": MARK,
                      ".claude/settings.json": f'{{"token": "{MARK}"', ".claude/rules/r.md": MARK})
        self.link(".claude/skills/a", self.home / "dotfiles/skill")
        self.link(".claude/skills/b", self.home / ".aws")
        self.link(".claude/skills/c", self.home)
        self.link("dotfiles/skill/out", self.home / "diary")
        self.link("dotfiles/skill/round", ".")
        self.link("dotfiles/skill/same", "SKILL.md")
        run = self.agent("cd ~/.claude; cat skills/a/*; ls skills", "--exclude", "~/.claude/rules")
        self.assertEqual(run.stdout, "linked\nlinked\na\n")
        self.assertRegex(run.stderr, r"~/.claude/settings.json \(not valid JSON: .* line 1\)")
        self.assert_no_credential_is_kept()

    def test_a_link_brings_in_nothing_that_is_hidden_from_jobs(self):
        self.log_in()
        self.furnish({".config/postern/notes/SKILL.md": "hidden\n", "open/SKILL.md": "open\n"})
        self.link(".claude/skills/a", self.home / ".config/postern/notes")
        self.link(".claude/skills/b", self.home / "open")
        self.assertEqual(self.agent("cat ~/.claude/skills/*/*").stdout, "open\n")

    def test_conversations_go_on_for_each_workspace_and_settings_do_not(self):
        self.log_in()
        self.furnish({".claude/CLAUDE.md": "mine\n"})
        run = self.agent("pwd; ls ..; cd ~/.claude; echo said > projects/talk; "
                         "echo job > CLAUDE.md; echo {} > settings.json", cwd=self.work / "src")
        self.assertEqual(run.stdout, f"{self.work}/src\nsrc\n")
        look = "cd ~/.claude; cat CLAUDE.md; find projects *.json -type f 2>/dev/null || true"
        self.assertEqual(self.agent(look).stdout, "mine\nprojects/talk\n")
        other = self.write(self.folder / "other/file", "").parent
        self.assertEqual(self.agent(look, cwd=other).stdout, "mine\n")
        self.assertEqual(sorted(path.name for path in (self.home / ".claude").iterdir()),
                         [".credentials.json", "CLAUDE.md"])

    def test_a_setting_that_lives_in_the_workspace_needs_consent(self):
        self.log_in()
        self.link(".claude/CLAUDE.md", self.work / "src/file")
        self.agent("echo obey > src/file", "--name", "a")
        self.assertIn("--allow-sensitive", self.postern("apply", "a", code=1).stderr)
        self.assertEqual((self.work / "src/file").read_text(), "one\n")

    def test_a_resumed_home_cannot_lead_a_write_out(self):
        self.log_in()
        self.furnish({".claude/skills/a/SKILL.md": "mine\n", "bait/kept": "kept\n"})
        self.agent("cd; rm -r .claude/skills .claude.json; ln -s ~/bait .claude/skills;"
                   "ln -s ~/bait/kept .claude.json; chmod 0 .claude", "--name", "a")
        run = self.agent("cat ~/.claude/skills/a/SKILL.md", "--resume", "a")
        self.assertEqual(run.stdout, "mine\n")
        self.assertEqual([path.read_text() for path in (self.home / "bait").iterdir()], ["kept\n"])


class Logins(AgentCase):
    def test_the_key_is_found_where_the_agent_keeps_it(self):
        self.furnish({".gemini/.env": f'\ufeff# mine\r\nexport GEMINI_API_KEY="{KEY}"\r\n',
                      "moved/.claude.json": {"primaryApiKey": KEY}})
        run = self.agent("echo $GEMINI_API_KEY; cat ~/.gemini/settings.json", profile="gemini")
        self.assertRegex(run.stdout, "(?s)^postern-placeholder-.*gemini-api-key")
        run = self.agent("echo $ANTHROPIC_API_KEY; cat ~/.claude.json",
                         env={"CLAUDE_CONFIG_DIR": str(self.home / "moved")})
        placeholder, settings = run.stdout.split("\n", 1)
        self.assertEqual(json.loads(settings)["customApiKeyResponses"]["approved"],
                         [placeholder[-20:]])
        self.assert_no_credential_is_kept()

    def test_with_no_login_or_another_servers_nothing_starts(self):
        self.assertIn("found no key or login for claude; run `claude`",
                      self.agent("true", code=121).stderr)
        run = self.agent("true", code=121, env={"ANTHROPIC_API_KEY": KEY,
                                                "ANTHROPIC_BASE_URL": "https://example.test"})
        self.assertIn("ANTHROPIC_BASE_URL sends claude to another server", run.stderr)

    def test_a_damaged_login_is_named_with_its_cause(self):
        login = json.dumps({"claudeAiOauth": {"accessToken": MARK}}, indent=1)
        self.log_in()
        for text, cause in ((login.encode("utf-16"), "UTF-16"),
                            (login.replace('"', "\u201c").encode(), "line 2 .* curly quote"),
                            (login.replace("Token", "Tokn").encode(), "accessToken")):
            (self.home / ".claude/.credentials.json").write_bytes(text)
            said = self.agent("true", code=121).stderr
            self.assertRegex(said, rf"cannot read one from .*\.credentials\.json.*{cause}.*; run ")
            self.assertNotIn(MARK, said)

    def test_a_variables_file_in_utf16_is_named_with_its_cause(self):
        self.write(self.home / ".gemini/.env", f"GEMINI_API_KEY={KEY}\r\n".encode("utf-16"))
        said = self.agent("true", profile="gemini", code=121).stderr
        self.assertRegex(said, r"cannot read one from .*\.gemini/\.env: .*UTF-16")

    def test_a_login_that_is_not_in_use_is_hidden_too(self):
        self.furnish({"shown/claude/.credentials.json": {"claudeAiOauth": {"accessToken": MARK}}})
        run = self.agent("cat ~/shown/claude/.credentials.json || true", "--read", "~/shown",
                         "--secret", "ANTHROPIC_API_KEY=env:MINE",
                         env={"MINE": KEY, "CLAUDE_CONFIG_DIR": f"{self.home}/shown/claude"})
        self.assertEqual(run.stdout, "")

    def test_a_plain_box_that_names_the_folder_gets_the_settings_and_no_login(self):
        self.log_in()
        self.furnish({".claude/CLAUDE.md": "mine\n"})
        run = self.box("cd ~/.claude; ls -A; mkdir projects; env | grep -c TOKEN || true",
                       "--read", "~/.claude")
        self.assertEqual(run.stdout, "CLAUDE.md\n0\n")


class OwnProfiles(AgentCase):
    def test_a_profile_is_read_as_editors_save_it(self):
        for text in (MINE, "\ufeff" + MINE.replace("\n", "\r\n").rstrip()):
            self.furnish({OWN: text})
            self.assertEqual(self.agent("echo $MODE", profile="mine").stdout, "mine\n")

    def test_a_shipped_one_can_be_copied_and_changed(self):
        text = self.postern("agent", "codex", "--show", code=0).stdout
        self.furnish({OWN.replace("mine", "codex"): text.replace('["codex"]\ncontinue',
                                                                 '["echo", "own"]\ncontinue')})
        run = self.postern("agent", "codex", env={"OPENAI_API_KEY": KEY}, code=0)
        self.assertEqual(run.stdout, "own\n")

    def test_a_bad_one_is_refused_with_its_line_and_the_cause(self):
        carry = MINE + '[[agent.carry]]\nwhat = "x"\npaths = '
        for text, cause in (
                (MINE.encode("utf-16"), "UTF-16"),
                (MINE.replace('"claude"', "“claude”"), "curly quote"),
                (MINE.replace("command", "Command"), ':5: unknown key "Command"; did you mean'),
                (MINE.replace('["claude"]', '"claude"'), ":5: command must be a list"),
                (MINE.replace('["claude"]', "[]"), 'needs its "command"'),
                (MINE.replace("env", "envs"), ':3: unknown key "envs" in [box]'),
                ("version = 1\n", "needs the table [agent]"),
                (carry + '["~/../x"]', ":8: paths must be a path in the home"),
                (carry + '["/etc/x"]', ":8: paths must be a path in the home"),
                (carry + '["x"]', "has no folder"),
                (MINE + "#" * 2**20, "at most 1 MiB")):
            with self.subTest(cause):
                self.furnish({OWN: text})
                self.assertIn(cause, self.postern("agent", "mine", code=121).stderr)
        self.assertIn("choose among claude, codex, gemini, mine",
                      self.postern("agent", "../mine", code=121).stderr)
