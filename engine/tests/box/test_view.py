"""What a box's job sees of the files, and what it does not."""

import os
import socket
import subprocess
from pathlib import Path

import lab
from engine.tests.box.case import NO_LANDLOCK, BoxCase

CONNECT = """
    import socket, sys
    for path in sys.argv[1:]:
        try:
            socket.socket(socket.AF_UNIX).connect(path)
            print("connected")
        except OSError:
            print("refused")
"""
OWN_SOCKETS = """
    import os, socket
    for folder in ("/tmp", os.environ["HOME"], "."):
        server = socket.socket(socket.AF_UNIX)
        server.bind(folder + "/own.sock")
        server.listen()
        socket.socket(socket.AF_UNIX).connect(folder + "/own.sock")
        os.unlink(folder + "/own.sock")
"""


class AsUser(BoxCase):
    def test_the_system_is_read_only_by_mounts_alone(self):
        folder = self.folder_in("/etc")
        self.outside(f"echo host > {folder}/file")
        for under in ([], NO_LANDLOCK):
            run = self.box(f"cat {folder}/file; echo job > {folder}/file; mkdir /new /dev/new; "
                           f"chmod 777 {folder}/file", code=1, under=under)
            self.assertEqual(run.stdout, "host\n")
            self.assertEqual(run.stderr.count("Read-only file system"), 4, run)
        self.assertEqual((folder / "file").read_text(), "host\n")

    def test_no_mount_honours_setuid_or_devices(self):
        for line in self.box("cat /proc/self/mountinfo").stdout.splitlines():
            place, options = line.split()[4:6]
            if not place.startswith("/dev/") or place == "/dev/shm":
                self.assertLessEqual({"nosuid", "nodev"}, set(options.split(",")), line)

    def test_home_and_temporary_folders_are_private_and_writable(self):
        folders = [self.home, *(self.folder_in(top) for top in ("/tmp", "/var/tmp", "/dev/shm"))]
        for folder in folders:
            self.write(folder / "host", "")
        run = self.box("; ".join(f"mkdir -p {folder} && touch {folder}/job && ls {folder}"
                                 for folder in folders) + "; mktemp >/dev/null && echo $HOME")
        self.assertEqual(run.stdout.split(), ["job"] * 4 + [str(self.home)])
        self.assertEqual([folder for folder in folders if (folder / "job").exists()], [])
        self.assertEqual(run.one("file.patch")["files"], 0)

    def test_homes_other_files_run_and_state_are_absent(self):
        self.box("true")
        paths = [self.write(self.home / ".ssh/id_test", "key"), self.state,
                 self.write(self.folder / "beside-the-workspace", ""), self.folder_in("/home"),
                 self.folder_in("/root"), "/run", "/var/log", "/var/lib/apt", "/mnt", "/srv"]
        paths = [str(path) for path in paths if os.path.exists(path)]
        script = f"for path in {' '.join(paths)}; do test -e $path && echo $path; done; true"
        self.assertEqual(self.outside(script).stdout.split(), paths)
        for under in ([], NO_LANDLOCK):
            self.assertEqual(self.box(script, under=under).stdout, "")

    def test_dev_is_minimal_and_processes_are_its_own(self):
        run = self.box("echo $(ls /dev); echo x > /dev/null; head -c1 /dev/urandom >/dev/null; "
                       "cat /proc/[0-9]*/comm; true")
        devices, *names = run.stdout.splitlines()
        self.assertEqual(devices, "fd full null ptmx pts random shm stderr stdin stdout tty "
                                  "urandom zero")
        self.assertEqual(len(names), 2, run)

    def test_state_stays_hidden_below_a_read_path_under_any_name(self):
        self.state = self.home / ".local/elsewhere/postern"
        self.env["XDG_STATE_HOME"] = str(self.state.parent)
        self.box("true", "--name", "earlier")
        alias = self.folder / "shown/alias"
        alias.mkdir(parents=True)
        self.mount("--bind", self.home / ".local", alias)
        script = f"ls {self.state}/runs {alias}/elsewhere/postern/runs"
        self.assertEqual(self.outside(script).stdout.count("earlier"), 2)
        for under in ([], NO_LANDLOCK):
            run = self.box(f"test -d {alias}/elsewhere && {script}", "--read", "~/.local",
                           "--read", alias.parent, code=2, under=under)
            self.assertEqual(run.stdout, "")

    def test_files_that_only_root_may_read_are_hidden(self):
        self.need_several_uids()
        folder = self.folder_in("/etc", 0o755)
        (folder / "closed").mkdir(0o700)
        for name, mode in (("open", 0o644), ("shadow", 0o640), ("closed/key", 0o644)):
            (folder / name).write_text(name + "\n")
            (folder / name).chmod(mode)
        script = f"set +e; cd {folder}; cat open shadow closed/key; true"
        self.assertEqual(len(self.outside(script).stdout.split()), 3 if self.as_root else 1)
        self.assertEqual(self.box(script).stdout, "open\n")
        if self.as_root:
            (folder / "closed/other").write_text("other\n")
            run = self.box(f"{script}; cat closed/other", "--read", folder / "closed/key")
            self.assertEqual(run.stdout, "open\nclosed/key\n")


class AsRoot(AsUser):
    def setUp(self):
        super().setUp()
        self.become_root()


class Read(BoxCase):
    def test_it_shows_files_and_folders_read_only(self):
        self.write(self.home / "notes/a", "a\n")
        single = self.write(self.folder / "odd, name: 1/b", "b\n")
        self.write(self.folder / "odd, name: 1/beside", "")
        script = f"cat ~/notes/a '{single}'; ls '{single.parent}'; echo x > ~/notes/a"
        self.assertEqual(self.box(script, code=2).stdout, "")
        for under in ([], NO_LANDLOCK):
            run = self.box(script, "--read", "~/notes", "--read", "../odd, name: 1/b", code=2,
                           under=under)
            self.assertEqual(run.stdout, "a\nb\nb\n")
            self.assertIn("Read-only file system", run.stderr)
        self.assertEqual(run.one("run.start")["shown"], [str(self.home / "notes"), str(single)])

    def test_a_path_through_a_link_works_under_both_names(self):
        real = self.write(self.folder / "data/file", "x\n")
        (self.home / "link").symlink_to(real.parent)
        self.assertEqual(self.box(f"cat ~/link/file {real}", "--read", "~/link").stdout, "x\nx\n")

    def test_a_folder_above_the_home_shows_neither_it_nor_the_real_workspace(self):
        self.write(self.home / "diary", "")
        self.write(".env", "KEY=1")
        self.write(self.folder / "beside", "")
        run = self.box("ls -A .. ~ . | xargs; touch new", "--read", self.folder)
        self.assertEqual(run.stdout, f".: ..: beside home records work {self.home}:\n")
        self.assertFalse((self.work / "new").exists())

    def test_a_mount_that_the_host_makes_later_stays_out(self):
        shown = self.folder / "shown"
        shown.mkdir()
        self.mount("-t", "tmpfs", "--make-shared", "shown", shown)
        (shown / "later").mkdir()
        job = self.start_postern("box", "--read", shown, "--", "sh", "-c",
                                 f"echo ready; read go; ls {shown}/later")
        job.read_line()
        self.mount("-t", "tmpfs", "later", shown / "later")
        (shown / "later/file").touch()
        self.assertEqual(job.wait().stdout, "ready\n")

    def test_what_cannot_be_shown_is_refused(self):
        self.write("file", "")
        os.mkfifo(self.folder / "fifo")
        for path, saying in (("~/absent", "No such file"), ("~", "private home"),
                             ("/", "has its own"), ("/tmp", "has its own"),
                             ("/proc/1", "has its own"), ("/dev/null", "has its own"),
                             (self.state, "Postern's state"), ("file", "--include"),
                             ("../fifo", "neither a file"), ("", "empty"), ("~bob/x", "in full")):
            with self.subTest(path):
                self.refused("--read", path, saying=saying)
        self.assertEqual(self.postern("ls", "--json").stdout, "")

    def test_a_link_is_judged_by_where_it_leads(self):
        for name, target, saying in (("to-home", self.home, "private home"),
                                     ("to-state", self.state, "Postern's state"),
                                     ("to-proc", "/proc/1", "has its own")):
            with self.subTest(name):
                (self.folder / name).symlink_to(target)
                self.refused("--read", self.folder / name, saying=saying)


class Places(BoxCase):
    def test_the_home_or_the_system_is_no_workspace(self):
        self.refused(saying="would show the job your home", cwd=self.home)
        for path in (self.folder, "/"):
            self.refused("--workspace", path, saying="would show the job your home")
        for path in ("/usr", "/var", "/proc/1", "/dev"):
            self.refused("--workspace", path, saying="folder of the system")
        self.refused("--workspace", "absent", saying="No such file")

    def test_the_job_starts_where_the_user_is_or_at_the_top(self):
        below = self.write("src/a", "").parent
        self.assertEqual(self.box("pwd", "--workspace", "..", cwd=below).stdout, f"{below}\n")
        run = self.box("pwd", "--workspace", self.work, cwd=self.home)
        self.assertEqual(run.stdout, f"{self.work}\n")

    def test_a_workspace_in_the_home_shows_nothing_beside_it(self):
        project = self.write(self.home / "code/project/a", "").parent
        self.write(self.home / "code/other/a", "")
        self.assertEqual(self.box("ls ~/code; touch ~/code/x", cwd=project).stdout, "project\n")

    def test_state_inside_the_workspace_is_absent(self):
        env = {"XDG_STATE_HOME": str(self.work / "state")}
        self.box("test -d state && ! test -e state/postern", env=env)
        self.outside("test -e state/postern")

    def test_odd_homes_are_private_and_writable(self):
        self.write(self.home / "diary", "")
        (self.folder / "link").symlink_to(self.home)
        for home in (self.folder / "link", "/", "/nonexistent", "/usr/sbin", "/dev/null"):
            with self.subTest(home):
                run = self.box("touch ~/new; ls ~/", env={"HOME": str(home)})
                self.assertEqual(run.stdout, "new\n")

    def test_other_walls_and_no_save_are_refused(self):
        for flags, saying in ((["--wall", "net"], "files wall"), (["--wall", "none"], "refuses"),
                              (["--no-save"], "--no-save")):
            self.refused(*flags, saying=saying)


class Landlock(BoxCase):
    def setUp(self):
        super().setUp()
        if self.box("true").one("run.start")["landlock_abi"] < 2:
            self.skipTest("this kernel's Landlock cannot guard files")

    def test_a_folder_whose_descriptor_gets_in_stays_shut(self):
        self.write(self.home / "diary", "dear diary\n")
        home = os.open(self.home, os.O_RDONLY)
        self.addCleanup(os.close, home)
        job = lab.python("""
            import os, socket, sys
            peer = socket.socket(socket.AF_UNIX)
            peer.connect(sys.argv[1])
            home = socket.recv_fds(peer, 1, 1)[1][0]
            for name, flags in (("diary", os.O_RDONLY), ("planted", os.O_CREAT)):
                try:
                    os.open(name, flags, dir_fd=home)
                    print("opened")
                except PermissionError:
                    print("refused")
        """, path := self.folder / "giver")
        giver = self.use(socket.socket(socket.AF_UNIX))
        giver.bind(str(path))
        giver.listen()
        giver.settimeout(lab.DEADLINE_SECONDS)
        self.give(path)
        for under, answer in (([], "refused"), (NO_LANDLOCK, "opened")):
            running = self.start_postern("box", "--read", path, "--allow-unix-sockets", "--", *job,
                                         under=under)
            with giver.accept()[0] as peer:
                socket.send_fds(peer, [b"x"], [home])
            self.assertEqual(running.wait().stdout.split(), [answer] * 2)

    def test_streams_that_are_files_open_again_for_what_they_allow(self):
        source, sink = self.write(self.home / "in", "text\n"), self.write(self.home / "out", "")
        with source.open() as reader, sink.open("w") as writer:
            run = self.box("cat /dev/stdin > /dev/stdout; echo x > /dev/stdin", code=2,
                           stdin=reader, stdout=writer)
        self.assertEqual((source.read_text(), sink.read_text()), ("text\n", "text\n"), run)


class Unhindered(BoxCase):
    def test_files_move_between_folders(self):
        self.postern("box", "--", *lab.python("""
            import os
            for top in (".", "/tmp", os.environ["HOME"]):
                os.makedirs(top + "/a/b")
                os.rename(top + "/a/b", top + "/b")
        """), code=0)

    def test_the_terminal_opens_again(self):
        terminal = self.use(lab.Terminal())
        job = self.start_postern("box", "--", "sh", "-c", "echo a >/dev/stdout; echo b >/dev/tty",
                                 under=lab.TAKE_CONTROL, **terminal.streams)
        terminal.expect(r"a\s+b\s")
        self.assert_code(job.wait(), 0)


class Sockets(BoxCase):
    def listen(self, path):
        server = socket.socket(socket.AF_UNIX)
        self.addCleanup(server.close)
        server.bind(str(path))
        server.listen()
        Path(path).chmod(0o777)
        return path

    def check(self, paths, *flags):
        connect = lab.python(CONNECT, *paths)
        self.assertEqual(set(self.command(*connect).stdout.split()), {"connected"})
        for under in ([], NO_LANDLOCK):
            run = self.postern("box", *flags, "--", *connect, code=0, under=under)
            self.assertEqual(set(run.stdout.split()), {"refused"})
            self.postern("box", *flags, "--", *lab.python(OWN_SOCKETS), code=0, under=under)

    def test_its_own_work_and_those_in_shown_folders_do_not(self):
        shown = self.folder_in(self.folder)
        self.check([self.listen(self.folder_in("/etc") / "s"), self.listen(shown / "s"),
                    self.listen(self.work / "s")], "--read", shown)

    def test_the_same_in_a_folder_with_mounts_in_it(self):
        shown = self.folder_in(self.folder)
        inner = self.folder_in(shown)
        self.mount("-t", "tmpfs", "inner", inner)
        self.write(inner / "file", "inner\n")
        (shown / "link").symlink_to(self.write(shown / "file", "outer\n").name)
        self.check([self.listen(shown / "s"), self.listen(inner / "s")], "--read", shown)
        run = self.box(f"cat {inner}/file {shown}/link; touch {shown}/new {inner}/new", "--read",
                       shown, under=NO_LANDLOCK, code=1)
        self.assertEqual((run.stdout, run.stderr.count("Read-only")), ("inner\nouter\n", 2))

    def test_where_no_overlay_fits_those_outside_are_refused_all_the_same(self):
        """Overlays stack two deep at most, so a third is refused."""
        below = self.folder_in(self.folder)
        for _ in range(2):
            shown, upper, work = (self.folder_in(self.folder) for _ in range(3))
            try:
                self.mount("-t", "overlay", "-o", f"lowerdir={below},upperdir={upper},"
                           f"workdir={work},userxattr", "stack", shown)
            except subprocess.CalledProcessError:
                self.skipTest("the lab's scratch folder cannot hold two overlays")
            below = shown
        connect = lab.python(CONNECT, self.listen(shown / "s"))
        self.assertEqual(self.command(*connect).stdout, "connected\n")
        run = self.postern("box", "--read", shown, "--", *connect, code=0, under=NO_LANDLOCK)
        self.assertEqual(run.stdout, "refused\n")

    def test_a_box_cannot_reach_another_through_their_cache(self):
        server = self.start_postern("box", "--cache", "~/c/", "--", *lab.python("""
            import os, socket, sys
            server = socket.socket(socket.AF_UNIX)
            server.bind(os.path.expanduser("~/c/s"))
            server.listen()
            print("ready")
            sys.stdin.read()
        """), under=NO_LANDLOCK)
        server.read_line()
        connect = ["--cache", "~/c/", "--", *lab.python(CONNECT, self.home / "c/s")]
        self.assertEqual(self.postern("box", "--allow-unix-sockets", *connect).stdout,
                         "connected\n")
        for under in ([], NO_LANDLOCK):
            self.assertEqual(self.postern("box", *connect, under=under).stdout, "refused\n")

    def test_boxes_that_share_a_cache_have_their_own_and_the_first_cannot_reach_the_second(self):
        cache = ["box", "--cache", "~/c/", "--"]
        first = self.start_postern(*cache, "sh", "-c", 'echo ready; read go; exec "$@"', "-",
                                   *lab.python(CONNECT, self.home / "c/s"), under=NO_LANDLOCK)
        first.read_line()
        second = self.start_postern(*cache, *lab.python("""
            import os, socket, sys
            server = socket.socket(socket.AF_UNIX)
            server.bind(os.path.expanduser("~/c/s"))
            server.listen()
            socket.socket(socket.AF_UNIX).connect(server.getsockname())
            print("reached its own")
            sys.stdin.read()
        """), under=NO_LANDLOCK)
        self.assertEqual(second.read_line(), "reached its own")
        self.assertEqual(first.wait().stdout, "ready\nrefused\n")

    def test_one_is_reached_only_with_both_flags(self):
        path = self.listen(self.folder / "s")
        self.refused("--read", path, saying="--allow-unix-sockets")
        for flags, answer in (([], "refused\n"), (["--read", path], "connected\n")):
            run = self.postern("box", "--allow-unix-sockets", *flags, "--",
                               *lab.python(CONNECT, path))
            self.assertEqual(run.stdout, answer)
