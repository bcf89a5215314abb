"""The patch that a box leaves, and how diff shows it."""

import hashlib
import os
import random
import shutil
import signal

import lab
from engine.tests.changes.checkouts import BIG_TREE, CheckoutCase, tree


class Patch(CheckoutCase):
    def test_it_is_against_the_start_whatever_the_user_or_the_job_does_meanwhile(self):
        self.commit("echo 1 > a; echo 1 > b; echo 1 > c; echo big > .gitignore;"
                    + BIG_TREE.format("big"))
        running = self.start_box("echo job > a; git commit -qam job", "cat b c")
        self.sh("echo user > a; echo user > b; rm c; echo user > d")
        run = running.wait()
        self.assertEqual(run.stdout, "ready\n1\n1\n")
        self.assertEqual(self.changed(), {"a"})
        patch = self.diff().stdout_bytes
        self.assertIn(b"\n-1\n+job\n", patch)
        self.assertEqual(run.one("file.patch")["sha256"], hashlib.sha256(patch).hexdigest())
        self.assertIn("1 file changed, +1 -1", run.stderr)
        self.assertIn("postern apply job1", run.stderr)

    def test_an_edit_that_keeps_size_and_time_is_found(self):
        self.sh("echo old > a; echo same > b")
        self.box("cp -p a /tmp/a; echo new > a; touch -r /tmp/a a; echo same > b")
        self.assertEqual(self.changed(), {"a"})

    def test_an_empty_file_in_a_folder_that_ends_in_a_space_applies(self):
        self.box("mkdir 'folder '; touch 'folder /empty'")
        self.apply()
        self.assertEqual(set(tree(self.work)), {"folder /empty"})

    def test_the_starting_ignore_rules_decide_what_is_counted_and_left_out(self):
        self.write(self.home / ".config/git/ignore", "*.mine\n")
        self.commit("printf 'out/\n*.log\n' > .gitignore; mkdir out; echo 1 > out/kept;"
                    "echo old > old.log; git add -f out/kept")
        run = self.box("echo hidden > .gitignore; echo 2 > out/kept;"
                       "for name in out/new a.log b.mine hidden; do echo x > $name; done")
        self.assertEqual(self.changed(), {".gitignore", "out/kept", "hidden"})
        self.assertIn("3 ignored files left out", run.stderr)
        self.apply("--allow-sensitive")

    def test_ignore_rules_are_read_as_git_reads_them(self):
        chance = random.Random(5)
        names = ["a", "b", "ab", "a.c", "#a", "a ", "!a"]
        parts = ["a", "b", "*", "**", "a*", "?", "[ab]", "[!a]*", "*.c",
                 "\\#a", "a\\ ", "\\!a", "b "]
        paths = set()
        for number in range(60):
            for folder in ("", "a/"):
                self.write(f"{number}/{folder}.gitignore", "".join(
                    chance.choice(["", "", "!"]) + chance.choice(["", "", "/"])
                    + "/".join(chance.choices(parts, k=chance.randint(1, 3)))
                    + chance.choice(["", "", "/"]) + chance.choice(["\n", "\r\n"])
                    for _ in range(3)))
            paths |= {"/".join([str(number), *chance.choices(names[:2], k=chance.randint(0, 3)),
                                chance.choice(names[2:])]) for _ in range(12)}
        self.sh("git init -q; find . -name .gitignore | xargs git add -f")
        make = lab.python("""
            import os, sys
            for path in sys.argv[1:]:
                os.makedirs(os.path.dirname(path), exist_ok=True)
                open(path, "w").close()""", *paths)
        self.postern("box", "--name", self.next_name(), "--", *make, code=0)
        self.command(*make, code=0)
        expected = set(self.sh("git ls-files -oz --exclude-standard").split("\0")) - {""}
        self.assertTrue(len(paths) / 4 < len(expected) < len(paths) * 0.9, len(expected))
        self.assertEqual(self.changed(), expected)

    def test_nothing_that_the_job_configures_is_run(self):
        mark = self.folder / "ran"
        self.commit("echo 1 > a")
        configure = f"""
            printf '#!/bin/sh\ntouch {mark}\n' > program; chmod +x program; echo 2 > a
            echo '* filter=x diff=x' > .gitattributes
            for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv diff.external
            do git config $key "$PWD/program"; done"""
        self.box(configure)
        self.apply("--allow-sensitive")
        self.assertEqual(self.changed(), {"a", "program", ".gitattributes"})
        self.assertFalse(mark.exists())
        self.sh(configure)
        self.box("echo 3 > a")
        self.apply()
        self.assertFalse(mark.exists(), "nor is what the user's own repository configures")
        self.sh("git status")
        self.assertTrue(mark.exists())

    def test_links_are_not_followed_and_odd_files_are_named_and_kept(self):
        secret = self.write(self.home / "secret/file", "made-up-secret")
        self.sh("mkdir folder shut; echo 1 > folder/file; echo 1 > shut/file; echo 1 > piped")
        run = self.box(f"""
            rm -r folder; ln -s {secret.parent} folder; ln -s {secret} link
            echo 2 > shut/file; chmod 0 shut/file shut; rm piped; mkfifo piped
            truncate -s 129M sparse; git init -q nested; echo 1 > nested/file
            mkdir .GIT; echo 1 > .GIT/config
            (for level in $(seq 130); do mkdir d; cd d; done; echo 1 > deep); chmod 0 .""")
        self.assertEqual(self.changed(),
                         {"folder", "folder/file", "link", "shut/file", "nested/file"})
        self.assertNotIn("made-up-secret", self.diff().stdout)
        for note in ("piped (a special file)", "sparse (over 128 MiB)", "over 128 folders deep",
                     ".GIT/config (its name"):
            self.assertIn(note, run.stderr)
        self.assertEqual(self.box("stat -c %s sparse", "--resume", "job1").stdout, f"{129 << 20}\n")

    def test_work_outlives_a_patch_that_would_be_too_large(self):
        run = self.box("echo work > a; for n in $(seq 9); do truncate -s 120M large$n; done",
                       code=124)
        self.assertIn("over 1 GiB", run.stderr)
        self.assertIn("--force", self.postern("rm", self.name).stderr)
        self.box("rm large*", "--resume", self.name)
        self.assertEqual(self.changed(), {"a"})

    def test_work_outlives_a_crash_of_postern(self):
        self.write("a", "1\n")
        running = self.start_box("echo 2 > a")
        self.assertIn("still running", self.diff().stderr)
        self.assertEqual(self.changed(), {"a"})
        processes = lab.process_tree(running.pid)
        running.signal(signal.SIGKILL)
        for process in processes:
            self.assertTrue(process.ends())
        self.assertEqual(self.changed(), {"a"})
        self.apply()
        self.assertEqual((self.work / "a").read_text(), "2\n")
        self.assertEqual([event["files"] for event in self.recorded("file.patch")], [1])

    def test_rm_asks_for_force_until_all_is_applied(self):
        self.box("echo 1 > a; echo 1 > AGENTS.md")
        for flag in ("--skip-sensitive", "--allow-sensitive"):
            self.assertIn("--force", self.postern("rm", self.name).stderr)
            self.apply(flag)
        self.postern("rm", self.name, code=0)


class Diff(CheckoutCase):
    def setUp(self):
        super().setUp()
        self.write("old", "one\ntwo\n")
        self.box(r"""printf 'one\n\t\033]0;title\007\r\342\200\256\n' > old; printf '\0' > binary
                     echo 1 > "$(printf 'name\033[2J')" """)

    def on_terminal(self, *flags, **options):
        terminal = self.use(lab.Terminal())
        self.start("sh", "-c", '"$@"; echo END', "sh", lab.POSTERN, "diff", self.name, *flags,
                   **terminal.streams, **options)
        return terminal.expect("END")

    def test_a_terminal_gets_colour_and_no_control_character_of_the_jobs(self):
        self.assertIn(b"\033]0;title", self.diff().stdout_bytes)
        shown = self.on_terminal(env={"TERM": "xterm"})
        self.assertIn("\033[32m+\t\\x1b]0;title\\x07\\x0d\\xe2\\x80\\xae\033[m", shown)
        self.assertIn("Binary contents differ", shown)
        for flags in ([], ["--stat"]):
            self.assertNotIn("\033", self.on_terminal(*flags, env={"NO_COLOR": "1"}))

    def test_stat_counts_each_file(self):
        self.assertEqual(self.diff("--stat").stdout,
                         " binary   |   Bin (new)\n"
                         " name\\x1b[2J |     1 + (new)\n"
                         " old      |     2 +-\n"
                         " 3 files changed, 2 insertions(+), 1 deletion(-)\n")

    def test_bad_usage_is_named(self):
        self.postern("run", "--name", "plain", "--", "true", code=0)
        for words, reason in ((["diff", "plain"], "not a box"), (["apply", "plain"], "not a box"),
                              (["diff", "absent"], "absent"),
                              (["diff", "job1", "--color", "red"], "--color takes"),
                              (["apply", "job1", "--allow-sensitive", "--skip-sensitive"], "both")):
            self.assertIn(reason, self.postern(*words, code=121).stderr)


EDITS = r"""
    import os, random, shutil, sys
    chance = random.Random(sys.argv[1])
    NAMES = [b"a", b"b", b"c", b"a.b", b"two words", b" edge ", b"tab\t", b"line\nend", b'q"uote',
             b"back\\slash", b"-dash", b"\xff\xfe", "\u00e9\u4e16".encode(), b"a b", b"*", b"\r",
             b"x" * 255, b"dev", b"null", b":(top)", b"\x1b[0m"]
    LINES = [b"\n", b"text\n", b"dos\r\n", b"-- a/x\n", b"++ b/x\n", b"@@ -1 +1 @@\n", b"no end",
             b"diff --git a/x b/x\n", b"\\ No newline at end of file\n", b"space \n", b"\xff\n"]

    def contents():
        if chance.random() < 0.2:
            return chance.randbytes(chance.choice([1, 100, 70000]))
        return b"".join(chance.choices(LINES, k=chance.choice([0, 1, 5, 60])))

    def listed(folder=b"."):
        for name in sorted(set(os.listdir(folder)) - {b".git", b".gitignore", b"big"}):
            path = folder + b"/" + name
            yield path
            if is_folder(path):
                yield from listed(path)

    def is_folder(path):
        return os.path.isdir(path) and not os.path.islink(path)

    def remove(path):
        if os.path.lexists(path):
            (shutil.rmtree if is_folder(path) else os.unlink)(path)

    for _ in range(int(sys.argv[2])):
        paths = list(listed())
        files = [path for path in paths if not is_folder(path) and not os.path.islink(path)]
        fresh = chance.choice([b"."] + [path for path in paths if is_folder(path)])
        fresh += b"/" + chance.choice(NAMES)
        target = chance.choice(paths) if paths and chance.random() < 0.25 else fresh
        action = chance.choice("write write write folder link edit edit mode move delete".split())
        if action in ("write", "folder", "link", "delete"):
            remove(target)
        if action == "folder":
            os.mkdir(target)
            target += b"/" + chance.choice(NAMES)
        if action in ("write", "folder"):
            with open(target, "wb") as file:
                file.write(contents())
        elif action == "link":
            os.symlink(b"to " + chance.choice(NAMES)[:200], target)
        elif action == "edit" and files:
            with open(chance.choice(files), "r+b") as file:
                old = file.read()
                cut = chance.randint(0, len(old))
                file.seek(cut)
                file.write(contents() + old[cut + chance.randint(0, 20):])
                file.truncate()
        elif action == "mode" and files:
            os.chmod(chance.choice(files), chance.choice([0o644, 0o755]))
        elif action == "move" and paths and not os.path.lexists(fresh):
            source = chance.choice(paths)
            if not fresh.startswith(source + b"/"):
                os.rename(source, fresh)
"""


class Property(CheckoutCase):
    """POSTERN_SEEDS=FIRST-LAST chooses other seeds."""

    time_limit_seconds = 900

    def test_random_edits_inside_once_applied_equal_the_same_edits_outside(self):
        first, last = map(int, os.environ.get("POSTERN_SEEDS", "1-12").split("-"))
        for seed in range(first, last + 1):
            with self.subTest(seed=seed):
                inside, outside = self.work / f"in{seed}", self.work / f"out{seed}"
                for folder in (inside, outside):
                    self.write(folder / ".gitignore", "big\n")
                    self.command(*lab.python(EDITS, f"start {seed}", 60), cwd=folder, code=0)
                if seed % 2:
                    self.commit(cwd=inside)
                if seed % 3:
                    self.sh(BIG_TREE.format("big"), cwd=inside)
                edits, before = lab.python(EDITS, seed, 80), tree(outside)
                self.command(*edits, cwd=outside, code=0)
                self.postern("box", "--name", self.next_name(), "--", *edits, cwd=inside, code=0)
                self.assertEqual(tree(inside, leave_out=(".git", "big")), before)
                self.apply()
                self.assertEqual(tree(inside, leave_out=(".git", "big")), tree(outside))
                self.assertNotEqual(tree(outside), before)
                for folder in (inside, outside, self.run_folder):
                    shutil.rmtree(folder, ignore_errors=True)
