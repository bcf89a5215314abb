"""Which files of the workspace a box gets: committed ones, --include and --exclude."""

from engine.tests.changes.checkouts import BIG_TREE, CheckoutCase, tree

RENAME = "perl -e 'rename $ARGV[0], $ARGV[1] or die $!'"
SEARCH = "grep -rl --exclude-dir=.git made-up . | sort"


class ChoiceCase(CheckoutCase):
    def plant(self, *names):
        for name in names:
            self.write(name, "made-up\n")

    def seen(self, *flags):
        self.run_ = self.box(SEARCH, *flags)
        return {line[2:] for line in self.run_.stdout.splitlines()}


class Committed(ChoiceCase):
    def test_a_file_is_there_whatever_its_name_while_head_holds_it(self):
        same = {"test/key.pem", ".env.test", "src/.env.ts", "test/.ssh/id_rsa", "crlf.key",
                "a b.key"}
        self.plant(*same, "edited.pem", "assumed.pem")
        self.commit()
        self.plant("staged.pem", "test/.ssh/config", ".env")
        self.sh(r"git add staged.pem; git update-index --assume-unchanged assumed.pem;"
                r"echo more | tee -a edited.pem assumed.pem; printf 'made-up\r\n' > crlf.key")
        self.assertEqual(self.seen(), same)
        self.assertIn("  edited.pem\n", self.run_.stderr)
        self.assertEqual(self.changed(), set())
        self.assertEqual(self.seen("--exclude", ".git"), set())

    def test_one_that_a_filter_decrypts_stays_out(self):
        self.plant(".env")
        self.commit("echo '.env filter=cipher' > .gitattributes;"
                    "git config filter.cipher.clean 'tr a-z b-za'")
        self.assertEqual(self.sh("git status --porcelain"), "")
        self.assertEqual(self.seen(), set())

    def test_in_a_submodule_and_from_a_subfolder(self):
        self.plant("part/a.pem", "part/inner/b.pem")
        self.commit(cwd=self.work / "part/inner")
        self.commit()
        self.assertEqual(self.box(SEARCH, cwd=self.work / "part").stdout,
                         "./a.pem\n./inner/b.pem\n")

    def test_settings_stay_out_only_if_they_hold_a_login(self):
        self.sh("git init -q --bare bare; git -C bare remote add a https://me:made-up@a.test/")
        self.write("a/.yarnrc.yml", "npmAuthToken: made-up\n")
        self.write("a/.bundle/config", "BUNDLE_GEMS__TEST: me:made-up\n")
        self.write("b/.yarnrc.yml", 'npmAuthToken: "${made-up}"\n')
        self.write("b/config", "password = made-up\n")
        self.assertEqual(self.seen(), {"b/.yarnrc.yml", "b/config"})


class Patterns(ChoiceCase):
    def test_include_takes_patterns(self):
        wanted = {"a.pem", "deep/b.pem", "fixtures/x/.env", ".ssh/id.pub", "[a].key"}
        self.plant(*wanted, ".env", ".ssh/id", ".aws/credentials", "a.key")
        flags = [f"--include={word}" for word in ("*.pem", "fixtures/*", "**/*.pub", "[a].key",
                                                  "*.pme")]
        self.assertEqual(self.seen(*flags), wanted)
        self.assertIn("  .aws\n", self.run_.stderr)
        self.assertEqual(self.run_.stderr.count("matches no"), 1)
        self.assertIn("include *.pme matches no credential file", self.run_.stderr)

    def test_exclude_hides_more_and_nothing_comes_back_as_a_deletion(self):
        self.plant("kept", "deep/top", "top", "a.sql", "private/a", "key.pem", "big/lib/dump.sql")
        self.commit("echo big > .gitignore;" + BIG_TREE.format("big"))
        policy = self.write(self.home / "p.toml", 'version = 1\n[box]\nexclude = ["private/"]\n')
        flags = ["--policy", policy, "--include=key.pem", "--exclude=*.sql", "--exclude=/top",
                 "--exclude", self.work / "key.pem"]
        self.assertEqual(self.seen(*flags), {"kept", "deep/top"})
        self.assertIn("git's history shows what was committed:\npostern:   a.sql", self.run_.stderr)
        self.assertEqual(self.box("git status --porcelain", *flags).stdout, "")
        self.assertEqual(self.changed(), set())

    def test_a_pattern_that_cannot_be_meant_is_refused(self):
        for pattern in ("!a", ".", "../a", "~", "~/*.pem", ""):
            with self.subTest(pattern):
                self.box(":", "--exclude", pattern, code=121)


class WorkingFolders(ChoiceCase):
    def test_a_tools_folder_in_a_big_tree_can_be_renamed(self):
        folders = ["node_modules/.vite/deps", "node_modules/.cache/small", "node_modules/.prisma",
                   "target/tmp"]
        self.plant(*(f"{folder}/a" for folder in folders), "node_modules/.vite/.env")
        self.commit("printf 'node_modules\ntarget\n' > .gitignore;" + BIG_TREE.format("target")
                    + "; mkdir node_modules/.cache/big; truncate -s 200M node_modules/.cache/big/a")
        before = tree(self.work, leave_out=("big",))
        run = self.box("; ".join(f"{RENAME} {folder} {folder}.old; cat {folder}.old/a"
                                 for folder in folders)
                       + "; test -e node_modules/.cache/big/a; ! test -e node_modules/.vite/.env")
        self.assertEqual(run.stdout, "made-up\n" * len(folders))
        self.assertEqual(tree(self.work, leave_out=("big",)), before)
        self.assertEqual(self.changed(), set())

    def test_a_small_folder_deep_in_a_builds_output_can_be_renamed(self):
        folders = ["out/server", "out/debug/incremental/a-1", "out/debug/.cache",
                   "out/debug/node_modules/.vite"]
        self.plant(*(f"{folder}/a" for folder in folders), "out/server/.env", "env/pyvenv.cfg",
                   "env/bin/a", "out/debug/node_modules/package/a")
        self.commit("printf 'out\nenv\n' > .gitignore;"
                    + ";".join(map(BIG_TREE.format, ("out/debug/node_modules", "env"))))
        before = tree(self.work, leave_out=())
        run = self.box("; ".join(f"{RENAME} {folder} {folder}.old; cat {folder}.old/a"
                                 for folder in folders)
                       + "; test ! -e out/server.old/.env; cat env/bin/a; ls out/debug")
        self.assertEqual(run.stdout, "made-up\n" * 5 + "incremental\nnode_modules\n")
        self.assertEqual(tree(self.work, leave_out=()), before)
        self.assertEqual(self.changed(), set())

    def test_vites_cache_starts_empty_if_it_is_too_big_to_copy(self):
        self.commit("echo node_modules > .gitignore; mkdir -p node_modules/.vite/deps;"
                    "truncate -s 200M node_modules/.vite/deps/a")
        run = self.box(f"cd node_modules; mkdir .vite .vite/deps; {RENAME} .vite/deps .vite/old")
        self.assertIn("node_modules/.vite (a cache too big to copy)", run.stderr)
