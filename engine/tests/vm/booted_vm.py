"""More of what needs a real guest. Each test boots one, so `make test-vm` runs these."""

import json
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
        job = self.start_postern(
            "box", *lab.guest.FLAGS, "--name", "first", "--cpus", "2", "--memory", "256MiB",
            "--disk", "32MiB", "--processes", "50", "--", "bash", "-c",
            "head -c 40M /dev/zero >big; rm big; echo kept >~/note; echo work >file; "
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
            # The mark is there only while the guest's changes leave, which may be for a moment.
            run = self.state / "runs/job"
            lab.wait_until(lambda: (run / "incomplete").exists()
                           or '"process.exit"' in (run / "events.jsonl").read_text(),
                           "the job's end")
            sizes.put(len(peer.makefile("rb").read()))

        server = self.use(lab.Listener(read_late))
        self.vm(f"bash -c 'head -c 1500000 /dev/zero >/dev/tcp/{server.address}/{server.port}'",
                "--allow", server.endpoint)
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


class AsRoot(VmCase):
    def setUp(self):
        lab.TestCase.setUp(self)
        self.become_root()
        lab.guest.install(self.state, 0)

    def test_a_panic_is_explained_and_leaves_a_record(self):
        """It first makes sure that the kernel is a guest's."""
        run = self.vm("grep -q postern_link /proc/cmdline && "
                      "echo c >/proc/sysrq-trigger", code=124)
        self.assertIn("Kernel panic", run.stderr)
        self.assert_verifies()
