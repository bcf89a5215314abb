"""The private workspace: what is in it, what is left out, and that the usual tools work there."""

import io
import json
import tarfile

import lab
from engine.tests.changes.checkouts import BIG_TREE, CheckoutCase, tree

SOURCES = "mkdir -p src/deep; echo a > src/a; echo b > src/deep/b; echo node_modules > .gitignore"
FILE_SYSTEM = "stat -f -c %T ."
RENAME = "perl -e 'rename $ARGV[0], $ARGV[1] or die $!'"
GIT_WORK = """
    test -z "$(git status --porcelain)"
    git mv src lib; git commit -qm moved
    echo more >> lib/a; git stash -q; test "$(cat lib/a)" = a; git stash pop -q
    echo new > new; git add -A; git commit -qm more
    test -z "$(git status --porcelain)"; git fsck --no-dangling; git rev-list --count HEAD
"""
GIT_WORK_CHANGES = {"src/a", "src/deep/b", "lib/a", "lib/deep/b", "new"}


class View(CheckoutCase):
    def test_uncommitted_work_is_there_and_nothing_reaches_the_checkout(self):
        self.commit(SOURCES)
        self.sh(BIG_TREE.format("node_modules") + "; echo edited > src/a; echo mine > untracked")
        before = tree(self.work, leave_out=())
        run = self.box(f"pwd; {FILE_SYSTEM}; cat src/a untracked; ls node_modules/lib | wc -l;"
                       "echo x > node_modules/lib/1; rm -rf .git src untracked node_modules; ls -A")
        self.assertEqual(run.stdout, f"{self.work}\noverlayfs\nedited\nmine\n600\n.gitignore\n")
        self.assertEqual(tree(self.work, leave_out=()), before)

    def test_a_source_folder_can_be_renamed_even_with_build_output_in_it(self):
        self.commit(SOURCES + "; echo cache >> .gitignore; mkdir src/cache; echo o > src/cache/o")
        self.sh(BIG_TREE.format("node_modules"))
        run = self.box(f"{FILE_SYSTEM}; {RENAME} src/deep src/low; {RENAME} src lib;"
                       "cat lib/cache/o")
        self.assertEqual(run.stdout, "overlayfs\no\n")
        self.assertEqual(self.changed(), {"src/a", "src/deep/b", "lib/a", "lib/low/b"})

    def test_copy_all_lets_even_a_big_ignored_tree_be_renamed(self):
        self.commit(SOURCES + ";" + BIG_TREE.format("node_modules"))
        script = f"{RENAME} node_modules/lib node_modules/old"
        self.assertIn("cross-device", self.box(script, code=18).stderr)
        self.box(script, "--copy-all")

    def test_everything_is_copied_where_an_overlay_cannot_be_had(self):
        self.commit(SOURCES + ";" + BIG_TREE.format("node_modules") + "; mkdir mounted")
        # A user namespace may not uncover what a mount hides, so the overlay is refused.
        under = ["unshare", "-Urm", "sh", "-ec", 'mount -t tmpfs none mounted; exec "$@"', "sh"]
        run = self.box(f"{FILE_SYSTEM}; ls node_modules/lib | wc -l", under=under)
        self.assertIn("ignored files were copied too", run.stderr)
        self.assertNotIn("overlayfs", run.stdout)
        self.assertIn("600\n", run.stdout)

    def test_a_folder_that_is_no_repository_works_and_obeys_its_ignore_file(self):
        self.sh(SOURCES)
        self.box("git init -q; mv src lib; mkdir node_modules; echo x > node_modules/x")
        self.apply()
        self.assertEqual(set(tree(self.work, leave_out=())), {".gitignore", "lib/a", "lib/deep/b"})

    def test_the_state_folder_is_left_out_of_a_workspace_that_holds_it(self):
        self.env["XDG_STATE_HOME"] = str(self.work / "state")
        self.write("file", "x")
        self.assertEqual(self.box("find . -type f").stdout, "./file\n")
        self.assertEqual(self.changed(), set())


class Credentials(CheckoutCase):
    SECRETS = [".env", ".env.production", "deploy/server.pem", "deploy/tls.KEY", ".netrc", ".npmrc",
               ".ssh/config", ".aws/credentials", "node_modules/lib/.env", "cache/id_rsa",
               "node_modules/a/b/.docker/config.json", "node_modules/c/cacert.pem"]
    HARMLESS = {".env.example": "EXAMPLE", "environment.ts": "code", "a/.env/pyvenv.cfg": "venv",
                "node_modules/certifi/cacert.pem": "-----BEGIN CERTIFICATE-----"}
    SEARCH = "grep -rl --exclude-dir=.git made-up-secret . | sort"

    def setUp(self):
        super().setUp()
        for name in self.SECRETS:
            self.write(name, "as it was committed")
        for name, text in self.HARMLESS.items():
            self.write(name, text)
        self.commit("printf 'node_modules\ncache\n.env\n' > .gitignore;"
                    + BIG_TREE.format("node_modules"))
        for name in self.SECRETS:
            self.write(name, "-----BEGIN CERTIFICATE----- PRIVATE KEY made-up-secret")

    def test_they_are_left_out_listed_and_never_come_back_as_deletions(self):
        self.assertEqual(len(self.sh(self.SEARCH).split()), len(self.SECRETS))
        for flags in ([], ["--copy-all"]):
            run = self.box(f"{self.SEARCH}; cat {' '.join(self.HARMLESS)} > /dev/null;"
                           "git status --porcelain; ls -AR > /dev/null; rm -r deploy", *flags)
            self.assertEqual(run.stdout, "")
            for name in self.SECRETS:
                self.assertIn(f"  {name.split('/')[0] if name[0] == '.' else name}\n", run.stderr)
            self.assertEqual(self.changed(), set())

    def test_a_flag_lets_in_only_the_one_that_it_names(self):
        self.write(".ssh/known_hosts", "made-up-secret")
        run = self.box(self.SEARCH, "--include", ".env", "--include", ".ssh/known_hosts",
                       "--include", self.work / "node_modules/lib/.env")
        self.assertEqual(run.stdout, "./.env\n./.ssh/known_hosts\n./node_modules/lib/.env\n")
        self.assertIn("no such file", self.box(":", "--include", ".evn", code=121).stderr)

    def test_one_that_the_user_makes_during_the_job_stays_out(self):
        running = self.start_box(":", self.SEARCH)
        self.write(".env.local", "made-up-secret")
        self.write("deploy/new.key", "made-up-secret")
        self.assertEqual(running.wait().stdout, "ready\n")


class Git(CheckoutCase):
    def assert_git_works(self, **options):
        before = tree(self.folder, leave_out=(".local", "records"))
        self.assertEqual(self.box(GIT_WORK, **options).stdout, "3\n")
        self.assertEqual(tree(self.folder, leave_out=(".local", "records")), before)
        self.assertEqual(self.changed(), GIT_WORK_CHANGES)
        self.apply()
        self.assertEqual(self.sh("cat lib/a", **options), "a\nmore\n")

    def test_in_a_repository_whose_objects_are_not_copied(self):
        self.commit(SOURCES + ";" + BIG_TREE.format("node_modules"))
        self.assert_git_works()
        head = self.sh("git rev-parse HEAD").strip()
        self.assertEqual(list(self.run_folder.rglob(head[2:])), [])

    def test_in_a_worktree(self):
        self.commit(SOURCES)
        self.sh("git worktree add -q ../linked")
        self.assert_git_works(cwd=self.folder / "linked")

    def test_in_a_subfolder_whose_neighbours_are_absent(self):
        self.commit(f"echo x > neighbour; echo '*.o' > .gitignore; mkdir part; cd part; {SOURCES}")
        self.box("test ! -e ../neighbour; touch x.o; test -z \"$(git status --porcelain)\"",
                 cwd=self.work / "part")
        self.assertEqual(self.changed(), set())
        self.assert_git_works(cwd=self.work / "part")

    def test_in_a_clone_that_borrows_its_objects(self):
        self.commit(SOURCES)
        self.sh("git clone -q --shared . ../clone")
        self.assert_git_works(cwd=self.folder / "clone")

    def add_submodule(self):
        self.sh("mkdir ../library")
        self.commit(SOURCES, cwd=self.folder / "library")
        self.commit("git submodule -q add ../library sub; echo new > .gitignore")

    def test_in_a_submodule(self):
        self.add_submodule()
        self.assert_git_works(cwd=self.work / "sub")

    def test_around_a_submodule(self):
        self.add_submodule()
        self.box(f"(cd sub; {GIT_WORK}); git add -A; git commit -qm bump; git submodule status")
        self.assertEqual(self.changed(), {f"sub/{path}" for path in GIT_WORK_CHANGES})
        self.apply()
        self.assertEqual((self.work / "sub/new").read_text(), "new\n")

    def test_credentials_in_its_configuration_are_left_out(self):
        self.add_submodule()
        self.sh(BIG_TREE.format("sub/node_modules") + """
            git init -q sub/node_modules/cloned
            printf '[http]\nextraHeader = made-up-secret\n[my]\nsetting = kept\n' > .git/more
            git config include.path more
            git update-ref -m 'pull https://me:made-up-secret@example.test/' refs/heads/old HEAD
            for repository in . sub sub/node_modules/cloned; do (
                cd $repository
                git config remote.web.url https://me:made-up-secret@example.test/a.git
                git config url.https://made-up-secret@example.test/.insteadOf short:
                git config http.https://example.test/.extraHeader 'Authorization: made-up-secret'
                git config credential.helper '!echo password=made-up-secret'
            ) done""")
        search = "grep -rl made-up-secret . | wc -l"
        self.assertEqual(self.sh(search), "5\n")
        run = self.box(f"{search}; git config my.setting; git -C sub config remote.web.url")
        self.assertEqual(run.stdout, "0\nkept\nhttps://example.test/a.git\n")
        self.assertIn("credential.helper in .git/config", run.stderr)
        self.assertNotIn("made-up-secret", run.stderr)

    def test_git_clean_empties_the_box_and_not_the_checkout(self):
        self.commit(SOURCES)
        self.sh(BIG_TREE.format("node_modules") + "; echo x > untracked; echo x > .env")
        self.assertEqual(self.box("git clean -qxfd; ls -A").stdout, ".git\n.gitignore\nsrc\n")
        self.assertEqual(self.changed(), {"untracked"})
        self.assertTrue((self.work / "node_modules/lib/600").exists())


class Npm(CheckoutCase):
    def pack(self, version):
        archive = io.BytesIO()
        files = {"package.json": json.dumps({"name": "dep", "version": version}),
                 **{f"lib/{number}.js": "" for number in range(510)}}
        with tarfile.open(fileobj=archive, mode="w:gz") as tar:
            for name, text in files.items():
                member = tarfile.TarInfo(f"package/{name}")
                member.size = len(text)
                tar.addfile(member, io.BytesIO(text.encode()))
        self.write(f"dep-{version}.tgz", archive.getvalue())

    def test_ci_and_update_replace_packages_that_come_from_below(self):
        lab.need("npm")
        npm = "npm --offline --no-audit --no-fund --no-update-notifier --loglevel=error"
        version = "grep -o '[12].0.0' node_modules/dep/package.json >&2"
        self.pack("1.0.0")
        self.pack("2.0.0")
        self.write("package.json", json.dumps({"dependencies": {"dep": "file:dep-1.0.0.tgz"}}))
        self.commit(f"echo node_modules > .gitignore; {npm} install", timeout=90)
        run = self.box(f"{FILE_SYSTEM} >&2; {npm} ci; {version}", timeout=90)
        self.assertIn("overlayfs\n1.0.0\n", run.stderr)
        self.assertEqual(self.changed(), set())
        run = self.box(f"sed -i s/1.0.0/2.0.0/ package.json; {npm} update; {version}", timeout=90)
        self.assertIn("2.0.0\n", run.stderr)
        self.assertEqual(self.changed(), {"package.json", "package-lock.json"})
        self.assertIn("1.0.0", (self.work / "node_modules/dep/package.json").read_text())


class Resume(CheckoutCase):
    def setUp(self):
        super().setUp()
        self.commit(SOURCES + "; echo out >> .gitignore; echo t > top;"
                    + BIG_TREE.format("node_modules"))
        self.box("echo job > src/a; rm top; mkdir new out; echo n > new/n; echo built > out/o")

    def test_unapplied_work_goes_on_beside_the_users_newer_edits(self):
        self.write("src/deep/b", "user\n")
        run = self.box("cat src/a src/deep/b new/n out/o; test ! -e top; echo 2 > second",
                       "--resume", "job1")
        self.assertEqual(run.stdout, "job\nuser\nn\nbuilt\n")
        self.box(":", "--resume", "job2")
        self.assertEqual(self.changed(), {"src/a", "top", "new/n", "second"})
        self.apply()
        self.assertEqual(self.sh("cat src/a src/deep/b second; test ! -e top"), "job\nuser\n2\n")

    def test_a_file_that_the_user_changed_meanwhile_is_still_a_conflict(self):
        self.write("src/a", "user\n")
        self.box(":", "--resume", "job1")
        self.assert_refused("src/a (you have changed it too)")

    def test_applied_work_is_not_carried_again(self):
        self.apply()
        self.write("src/a", "user\n")
        self.assertEqual(self.box("cat src/a", "--resume", "job1").stdout, "user\n")
        self.assertEqual(self.changed(), set())
