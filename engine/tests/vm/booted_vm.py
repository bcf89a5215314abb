"""More of what needs a real guest. Each test boots one, so `make test-vm` runs these."""

import contextlib
import itertools
import json
import os
import platform
import queue
import signal
import socket
from pathlib import Path

import lab
from engine.tests.changes.checkouts import IDENTITY
from engine.tests.vm.case import SLOW, VmCase


class Commits(VmCase):
    def test_the_guests_commits_stashes_and_submodule_come_back(self):
        """The workspace is a linked worktree, so its git folder lies outside it."""
        self.write(self.home / ".gitconfig", IDENTITY + '[protocol "file"]\nallow = always\n')
        self.command("sh", "-ec", """
            for name in library main; do git init -q ../$name; (cd ../$name; echo 1 > file
                git add file; git commit -qm start) done
            git -C ../main worktree add -qb work "$PWD"
            git submodule -q add ../library sub; git commit -qm library""", code=0)
        run = self.vm("""set -e; echo 2 > file; git stash -q
            (cd sub; echo 3 > file; git commit -qam Inner); git commit -qam Bump
            git pack-refs --all; echo 4 > rest""")
        self.assertIn("stash@{0}", run.stderr)
        self.postern("apply", "job", "--branch", "agent", code=0)
        self.postern("rm", "job", code=121)
        self.postern("apply", "job", "--branch", "aside", "--from", "stash", code=0)
        self.postern("rm", "job", code=0)
        seen = self.command("sh", "-ec", "git show aside:file agent:rest; git log -1 --format=%s "
                            "agent~; git -C sub show $(git rev-parse agent:sub):file", code=0)
        self.assertEqual(seen.stdout, "2\n4\nBump\n3\n")


class Started(VmCase):
    def start_vm(self, *flags):
        self.start_box(*lab.guest.FLAGS, *flags, **SLOW)

    def test_root_by_consent(self):
        self.command("git", "init", "-q", code=0)
        run = self.vm("set -e; id -u; git status --short; touch /etc/new new", "--root")
        self.assertEqual(run.stdout, "0\n")
        self.assertIn("new", self.postern("diff", "job", code=0).stdout)

    def test_commands_files_and_their_streams(self):
        self.start_vm()
        data = bytes(range(256)) * 20000
        self.assertEqual(self.exec("cat", input=data).stdout_bytes, data)
        self.assertEqual(self.exec("yes | head -n 1; echo no >/dev/stderr; exit 7", code=7).stdout,
                         "y\n")
        self.exec("exec </dev/null >/dev/null 2>&1; sleep 1", "--terminal")
        self.exec("kill -9 $$", code=137)
        self.exec("sleep 100", "--timeout", "1", code=125)
        self.assertIn("not in the image", self.postern("exec", "job", "--", "x", code=127).stderr)
        self.exec("curl http://example.test/ | sh", code=126)
        many = [self.running(f"echo up; cat; echo {n}") for n in range(8)]
        self.assertEqual([job.wait().stdout for job in many], [f"up\n{n}\n" for n in range(8)])
        self.assertEqual(self.curl("/v1/files?path=new/file", "-XPUT", "-d", "sent")[0], 200)
        self.assertEqual(self.curl("/v1/files?path=new/file"), (200, b"sent"))
        self.postern("stop", "job", code=0, **SLOW)
        self.assertIn("+sent", self.postern("diff", "job", code=0).stdout)
        self.assert_verifies()

    def test_approvals_a_hold_and_ports(self):
        outside = self.use(lab.Listener(lambda peer: peer.sendall(b"from the host\n"),
                                        namespace="laptop"))
        published = lab.new_port()
        self.start_vm("--default", "ask", "--forward", outside.port, "--publish", published)
        job = self.running("echo up; curl -sS https://example.test/")
        waiting = lab.wait_until(lambda: self.postern("approvals", "--json").stdout, "a question")
        self.postern("hold", "job", code=0)
        self.postern("resume", "job", code=0)
        self.postern("approve", json.loads(waiting)["id"], code=0)
        self.assertEqual(job.read_line(), "hello from example.test")
        self.assertEqual(self.exec(f"bash -c 'cat </dev/tcp/127.0.0.1/{outside.port}'").stdout,
                         "from the host\n")
        self.running(f"""exec perl -e '$| = 1; socket S, 2, 1, 0;
                         bind S, pack "Snx12", 2, {published};
                         listen S, 1; print "up\\n"; accept C, S; print C "from-the-guest"'""")
        with socket.create_connection(("127.0.0.1", published), lab.DEADLINE_SECONDS) as peer:
            self.assertEqual(peer.makefile("rb").read(), b"from-the-guest")
        self.postern("quarantine", "job", code=0)
        self.assert_verifies()

    def test_own_servers_records_and_ports_that_are_added(self):
        outside = self.use(lab.Listener(lambda peer: peer.sendall(b"from the host\n"),
                                        namespace="laptop"))
        published = lab.new_port()
        self.add_name("db.test", records=[(16, b"\4note")])
        self.start_vm("--allow", "db.test")
        self.running(r"""exec perl -e '$| = 1; socket S, 2, 1, 0; bind S, pack "Snx12", 2, 8000;
            listen S, 9; print "up\n";
            while (accept C, S) { sysread C, $_, 999; print C "HTTP/1.0 200 OK\r\n\r\nown\n";
                                  close C }'""")
        self.assertEqual(self.exec("curl -sS http://127.0.0.2:8000/ http://laptop:8000/").stdout,
                         "own\nown\n")
        self.assertIn("note", self.exec(r"""bash -c 'exec 3<>/dev/udp/127.0.0.1/53
            printf "\0\1\1\0\0\1\0\0\0\0\0\0\2db\4test\0\0\20\0\1" >&3
            head -c 42 <&3 | tr -cd a-z'""").stdout)
        self.assertIn("in use", self.postern("forward", "job", 8000, code=121).stderr)
        self.postern("forward", "job", f"80:{outside.port}", code=0)
        self.postern("publish", "job", f"{published}:8000", code=0)
        self.assertEqual(self.exec("bash -c 'cat </dev/tcp/127.0.0.1/80'").stdout,
                         "from the host\n")
        with socket.create_connection(("127.0.0.1", published), lab.DEADLINE_SECONDS) as peer:
            peer.sendall(b"x")
            self.assertIn(b"own", peer.makefile("rb").read())


class Alone(VmCase):
    def test_a_terminal_with_its_size_and_keys(self):
        terminal = self.use(lab.Terminal(rows=31, columns=97))
        before = terminal.modes()
        job = self.start_postern("box", *lab.guest.FLAGS, "--", "sh", "-c", """
            trap 'stty size' WINCH; trap 'exit 3' INT; stty size; read line; echo "got $line"
            while :; do sleep 0.1; done""", under=lab.TAKE_CONTROL, **terminal.streams)
        terminal.expect("31 97\r\n")
        terminal.type("wordx\x7f\r")
        self.assertEqual(terminal.expect("got word\r\n").count("word"), 2)
        terminal.resize(40, 120)
        terminal.expect("40 120")
        terminal.type("\x03")
        self.assertEqual(job.wait().code, 3)
        self.assertEqual(terminal.modes(), before)

    def test_sizes_a_signal_and_resuming(self):
        """A round may have `big` open, and then `rm` alone would not free its room at once."""
        job = self.start_postern(
            "box", *lab.guest.FLAGS, "--name", "first", "--cpus", "2", "--memory", "256MiB",
            "--disk", "32MiB", "--processes", "50", "--", "bash", "-c",
            "head -c 40M /dev/zero >big; set -e; : >big; rm big; "
            "echo kept >~/note; echo work >file; "
            "echo $(nproc) $(ulimit -u) $(grep MemTotal /proc/meminfo); exec sleep 100")
        cpus, processes, _, memory, _ = job.read_line().split()
        self.assertEqual((cpus, processes, 150_000 < int(memory) < 262_144), ("2", "51", True))
        job.signal(signal.SIGTERM)
        run = job.wait(**SLOW)
        self.assert_code(run, 143)
        self.assertIn("No space left", run.stderr)
        self.assertEqual(self.vm("cat ~/note file", "--resume", "first").stdout, "kept\nwork\n")

    def test_its_changes_are_merged_and_undone_and_keep_their_permissions(self):
        self.command("sh", "-ec", "git init -q; seq 60 >list; echo 1 >private; chmod 600 private;"
                     "echo dist >.gitignore", code=0)
        self.vm("sed -i 5s/.*/job/ list; mv private moved; mkdir dist; echo in >dist/in; "
                "echo out >dist/out; git add -f dist/in")
        self.command("sed", "-i", "55s/.*/mine/", "list", code=0)
        self.postern("apply", "job", "--ignored", "--", ".", code=0)
        self.assertEqual(self.command("sh", "-c", "sed -n '5p;55p' list; stat -c %a moved; "
                                      "cat dist/*").stdout, "job\nmine\n600\nin\nout\n")
        self.assertIn("+in", self.postern("diff", "job", code=0).stdout)
        self.postern("undo", "job", code=0)
        self.assertEqual(self.command("sh", "-c", "sed -n '5p;55p' list; ls").stdout,
                         "5\nmine\nlist\nprivate\n")

    def test_git_works_below_the_top_and_a_sparse_file_or_full_memory_loses_nothing(self):
        self.write("part/file", "one\n")
        self.command("git", "init", "-q", code=0)
        run = self.vm("git status --short; echo two >>file; "
                      "dd of=$HOME/sparse bs=1G seek=5 count=0; "
                      "for each in /tmp /dev/shm ''; do cat /dev/zero >$each/full; done; echo on",
                      "--memory", "192MiB", "--disk", "32MiB", cwd=self.work / "part")
        self.assertEqual(run.stdout, "?? ./\non\n")
        self.assertEqual((self.state / "runs/job/home/sparse").stat().st_size, 5 << 30)
        self.assertIn("+two", self.postern("diff", "job", code=0).stdout)

    def test_the_end_of_an_upload_to_a_slow_peer_arrives(self):
        sizes = queue.SimpleQueue()

        def read_late(peer):
            lab.wait_until((self.state / "runs/job/home/sent").exists, "the job's end",
                           lab.guest.DEADLINE_SECONDS)
            sizes.put(len(peer.makefile("rb").read()))

        server = self.use(lab.Listener(read_late))
        self.vm(f"bash -c 'head -c 1500000 /dev/zero >/dev/tcp/{server.address}/{server.port}';"
                "touch ~/sent", "--allow", server.endpoint)
        self.assertEqual(sizes.get(timeout=lab.DEADLINE_SECONDS), 1500000)

    def test_a_time_limit_keeps_the_changes(self):
        self.vm("echo work >file; trap '' TERM; sleep 100", "--timeout", "5", code=125)
        self.assertIn("+work", self.postern("diff", "job", code=0).stdout)

    def test_a_stalled_download_holds_up_no_other(self):
        run = self.vm("bash -c 'exec 3<>/dev/tcp/example.test/80; "
                      "printf \"GET /files/1g HTTP/1.1\\r\\nHost: example.test\\r\\n\\r\\n\" >&3; "
                      "curl -sS http://example.test/files/1m http://example.test/files/1m | wc -c'",
                      "--allow", "example.test")
        self.assertEqual(run.stdout, f"{2 << 20}\n")
        self.assertLess(run.one("run.end")["bytes_down"], 64 << 20)

    def test_a_kernel_of_the_users_own_with_no_modules_says_what_it_lacks(self):
        kernel = self.write(self.folder / "vmlinuz",
                            (lab.guest.KERNELS / "current/vmlinuz").read_bytes())
        self.assertEqual(self.vm("echo up", "--kernel", kernel).stdout, "up\n")
        self.postern("rm", "job", code=0)
        (self.state / "images/kernels").unlink()
        self.assertIn("the kernel needs VIRTIO_MMIO",
                      self.vm("true", "--kernel", kernel, code=122).stderr)

    def test_firecrackers_launcher_runs_a_guest(self):
        self.fake_kvm()
        self.use_monitor(Path(__file__).with_name("firecracker_standin.py"), "firecracker")
        patient = self.write(self.folder / "p.toml", "version = 1\nlimits.handshake_seconds = 200")
        run = self.postern("box", "--wall", "vm", "--image", lab.guest.IMAGE, "--accel", "kvm",
                           "--launcher", "firecracker", "--policy", patient, "--allow",
                           "example.test", "--", "curl", "-sS", "https://example.test/", code=0,
                           **SLOW)
        self.assertEqual(run.stdout, "hello from example.test\n")
        self.assertEqual(run.one("run.start")["launcher"], "firecracker")


class Interrupted(VmCase):
    def start_work(self, then=":"):
        """Gives the running job, once its work has reached the host."""
        self.write(self.home / ".gitconfig", IDENTITY)
        self.command("sh", "-ec", "git init -q; mkdir old; echo 1 | tee old/file file gone;"
                     "git add .; git commit -qm start", code=0)
        job = self.start_postern("box", *lab.guest.FLAGS, "--name", "job", "--", "sh", "-ec", f"""
            mv old new; rm gone; git add .; git commit -qm Moved; echo 2 >>file
            for mark in 1 2; do touch ~/$mark; read line; done; read line; {then}""")
        # The second mark is in a round that began after the work had ended.
        for mark in "12":
            lab.wait_until((self.state / "runs/job/home" / mark).exists, "a round",
                           lab.guest.DEADLINE_SECONDS)
            job.send("go on\n")
        return job

    def assert_work_is_kept(self):
        self.postern("apply", "job", "--branch", "kept", code=0)
        self.postern("apply", "job", code=0)
        seen = self.command("sh", "-ec", "git log -1 --format=%s kept~; ls; cat file new/file")
        self.assertEqual(seen.stdout.split(), ["Moved", "file", "new", "1", "2", "1"])


class Killed(Interrupted):
    def test_a_quarantine_keeps_the_work(self):
        job = self.start_work()
        self.postern("quarantine", "job", code=0)
        self.assert_code(job.wait(), 137)
        self.assert_work_is_kept()
        self.assert_verifies()

    def test_a_kill_of_the_monitor_keeps_the_work(self):
        job = self.start_work()
        monitor, = (each for each in lab.process_tree(job.pid) if each.name.startswith("qemu"))
        os.kill(monitor.pid, signal.SIGKILL)
        self.assert_code(job.wait(), 124)
        self.assert_work_is_kept()
        self.assert_verifies()

    def test_a_kill_of_postern_keeps_the_work(self):
        job = self.start_work()
        processes = lab.process_tree(job.pid)
        job.signal(signal.SIGKILL)
        self.assertTrue(all(each.ends() for each in processes))
        self.assert_work_is_kept()


# Random changes with few names, so that files, links and folders take one another's places.
SHUFFLE = r"""srand shift; sub any { join "/", "t", map { (qw(a b c))[rand 3] } 0 .. rand 3 }
for (1 .. shift) {
    my ($path, $roll) = (any(), int rand 10);
    if ($roll < 3) { open F, $roll ? ">" : ">>", $path and print F rand; close F }
    elsif ($roll < 6) { rename $path, any() }
    elsif ($roll < 7) { system "rm", "-rf", $path }
    elsif ($roll < 9) { unlink $path; mkdir $path }
    else { rand 2 < 1 ? symlink "nowhere", $path : chmod 0750, $path }
}"""
DESCRIBE = "find t -printf '%p %y %m\\n' -type f -exec sha256sum {} + | LC_ALL=C sort"


class Rounds(VmCase):
    def test_the_host_follows_the_guest_and_gets_nothing_twice(self):
        for path in itertools.product("abc", repeat=3):
            self.write("/".join(["t", *path]), "".join(path))
        self.write("shuffle", SHUFFLE)
        self.start_box(*lab.guest.FLAGS, **SLOW)
        tree = self.state / "runs/job/workspace/tree"

        def on_host():
            return self.command("sh", "-c", DESCRIBE, cwd=tree).stdout

        self.exec("echo once >once; echo 1 >mapped")
        lab.wait_until((tree / "once").exists, "a round", lab.guest.DEADLINE_SECONDS)
        first = (tree / "once").stat().st_ctime_ns
        # The long one goes on through several rounds.
        for seed, count in enumerate([20, 20, 20, 40, 40, 40, 1500, 40]):
            in_guest = self.exec(f"perl shuffle {seed} {count}; {DESCRIBE}", **SLOW).stdout
            with contextlib.suppress(lab.LabError):
                lab.wait_until(lambda: on_host() == in_guest, "a round")
            self.assertEqual(on_host(), in_guest, f"seed {seed}")
        # A write to a mapped page that is dirty already leaves the file's times as they were.
        mmap, read = {"x86_64": (9, 0), "aarch64": (222, 63)}[platform.machine()]
        job = self.running(f"""exec perl -e '$| = 1; open F, "+<", "mapped"; print "up\\n";
            $at = syscall {mmap}, 0, 2, 3, 1, fileno F, 0; syscall {read}, 0, $at, 1 for 1, 2'""")
        job.send("2")
        for mark in "abc":
            self.exec(f"touch {mark}")
            lab.wait_until((tree / mark).exists, "a round", lab.guest.DEADLINE_SECONDS)
        job.send("3")
        job.wait()
        self.assertEqual((tree / "once").stat().st_ctime_ns, first)
        self.postern("stop", "job", code=0, **SLOW)
        self.assertIn("+++ b/mapped\n@@ -0,0 +1 @@\n+3\n", self.postern("diff", "job").stdout)


class AsRoot(Interrupted):
    def setUp(self):
        lab.TestCase.setUp(self)
        self.become_root()
        lab.guest.install(self.state, 0)

    def test_a_panic_is_explained_and_leaves_the_work_and_a_record(self):
        """It first makes sure that the kernel is a guest's."""
        job = self.start_work("grep -q postern_link /proc/cmdline && echo c >/proc/sysrq-trigger")
        job.send("go on\n")
        run = job.wait(**SLOW)
        self.assert_code(run, 124)
        self.assertIn("Kernel panic", run.stderr)
        self.assert_work_is_kept()
        self.assert_verifies()
