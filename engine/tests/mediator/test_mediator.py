"""The job's own sockets where Landlock cannot tell them from the host's."""

import os
import shutil
import socket
import subprocess
import textwrap

import lab
from engine.tests.box.case import NO_LANDLOCK

PRELUDE = """
import ctypes, errno, os, signal, socket, struct, sys, threading

def serve(address, kind=socket.SOCK_STREAM, backlog=8, family=socket.AF_UNIX):
    server = socket.socket(family, kind)
    server.bind(address)
    server.listen(backlog)
    return server

def reach(address, kind=socket.SOCK_STREAM, family=socket.AF_UNIX, client=None):
    with client or socket.socket(family, kind) as client:
        print(errno.errorcode.get(client.connect_ex(address), "ok"))
"""


class Mediator(lab.TestCase):
    def mediated(self, *command, code=0):
        run = self.postern("guard", "--", *command, code=code, under=NO_LANDLOCK)
        self.assertEqual(run.one("run.start")["unix_sockets"], "mediated")
        return run

    def assert_as_outside(self, source, expected):
        job = lab.python(PRELUDE + textwrap.dedent(source))
        outside = self.work / "outside"
        outside.mkdir()
        self.give(outside)
        self.assertEqual(self.command(*job, cwd=outside, code=0).stdout.split(), expected.split())
        self.assertEqual(self.mediated(*job).stdout.split(), expected.split())

    def test_two_file_systems_may_give_their_sockets_one_number(self):
        for folder in (self.work / "a", self.work / "b"):
            folder.mkdir()
            subprocess.run(["mount", "-t", "tmpfs", "none", folder], check=True)
            self.addCleanup(subprocess.run, ["umount", folder], check=True)
        run = self.mediated(*lab.python(PRELUDE + textwrap.dedent("""
            kept = [serve("a/s"), serve("b/s")]
            print(os.stat("a/s").st_ino == os.stat("b/s").st_ino)
            for path in ("a/s", "b/s"):
                with socket.socket(socket.AF_UNIX) as client:
                    client.connect(path)
                    print(client.getpeername())
            """)))
        self.assertEqual(run.stdout.split(), ["True", "a/s", "b/s"])

    def test_each_way_to_name_a_socket_gives_what_it_gives_outside(self):
        self.assert_as_outside("""
            os.mkdir("deep")
            kept = [serve("deep/s", backlog=64), serve("packets", socket.SOCK_SEQPACKET),
                    serve("\\0name"), serve("x" * 107)]
            os.symlink(os.path.abspath("deep"), "link")
            os.link("deep/s", "hard")
            folder = os.open("deep", os.O_PATH)
            for path in ("deep/s", os.path.abspath("deep/s"), "link/s", "hard", "\\0name",
                         f"/proc/self/fd/{folder}/s", "x" * 107):
                reach(path)
            reach("packets", socket.SOCK_SEQPACKET)
            os.chdir("deep")
            thread = threading.Thread(target=reach, args=["s"])
            thread.start(); thread.join()
            ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # not dumpable, as ssh-agent
            reach("s")
            serve("stale").close()
            quiet = socket.socket(socket.AF_UNIX)
            quiet.bind("quiet")
            for path in ("stale", "quiet", ".", "absent", "s/", "../packets"):
                reach(path)
        """, "ok " * 10 + "ECONNREFUSED " * 3 + "ENOENT ENOTDIR EPROTOTYPE")

    def test_tcp_and_bad_arguments_give_what_they_give_outside(self):
        self.assert_as_outside("""
            server = serve(("127.0.0.1", 0), family=socket.AF_INET)
            address, client = server.getsockname(), socket.socket()
            client.connect(address)
            print(os.get_blocking(client.fileno()))
            reach(address, client=client)
            reach(address, client=socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK))
            server.close()
            reach(address, family=socket.AF_INET)
            libc, unix = ctypes.CDLL(None, use_errno=True), socket.socket(socket.AF_UNIX)
            fd, long = unix.fileno(), b"\\1\\0" + b"x" * 200
            for arguments in ((99, long, 9), (0, long, 2), (fd, None, 9), (fd, long, 111),
                              (fd, long, 129), (fd, long, -1), (fd, long, 0), (fd, long, 110)):
                libc.connect(*arguments)
                print(errno.errorcode[ctypes.get_errno()])
        """, f"True EISCONN EINPROGRESS ECONNREFUSED EBADF ENOTSOCK EFAULT {'EINVAL ' * 4} ENOENT")

    def test_a_call_that_blocks_holds_up_no_other_and_ends_as_outside(self):
        self.assert_as_outside("""
            full, other = serve("full", backlog=0), serve("other")
            reach("full")
            waiting = threading.Thread(target=reach, args=["full"])
            waiting.start()
            client = socket.socket(socket.AF_UNIX)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", 0, 20000))
            reach("full", client=client)
            reach("other")
            full.accept()
            waiting.join()

            def give_up(*_):
                raise TimeoutError
            signal.signal(signal.SIGALRM, give_up)
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.02)
                reach("full")
            except TimeoutError:
                print("interrupted")
        """, "ok EAGAIN ok ok interrupted")

    def test_closed_sockets_make_room_and_open_ones_have_a_limit(self):
        run = self.mediated(*lab.python(PRELUDE + textwrap.dedent("""
            import resource
            resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
            kept = [serve(str(number)) for number in range(4000)]
            try:
                serve("one more")
            except OSError as error:
                print(errno.errorcode[error.errno])
            kept.pop().close()
            last = serve("last")
            reach("0"); reach("last")""")))
        self.assertEqual(run.stdout.split(), ["ENOBUFS", "ok", "ok"])

    def test_pythons_pool_and_manager_work(self):
        job = self.write("job.py", textwrap.dedent("""
            import multiprocessing
            if __name__ == "__main__":
                context = multiprocessing.get_context("forkserver")
                with context.Pool(1) as pool, context.Manager() as manager:
                    print(list(manager.list(pool.map(abs, [-1, -2]))))"""))
        self.assertEqual(self.mediated("python3", "-S", job).stdout, "[1, 2]\n")

    def test_tmux_works_also_over_the_socket_of_an_earlier_run(self):
        if not shutil.which("tmux"):
            self.skipTest("tmux is not installed")
        script = "tmux -S s -f /dev/null new -d -s mine cat && tmux -S s ls -F '#S'"
        for _ in range(2):
            self.assertEqual(self.mediated("sh", "-c", script).stdout, "mine\n")

    def test_one_outside_is_named_with_its_flag_and_hears_nothing(self):
        with socket.socket(socket.AF_UNIX) as outside:
            outside.bind(str(self.work / "s"))
            outside.listen()
            outside.setblocking(False)
            self.give(self.work)
            run = self.mediated(*lab.python(PRELUDE + "reach('s'); sys.exit(3)"), code=3)
            self.assertRaises(BlockingIOError, outside.accept)
        self.assertEqual(run.stdout, "EACCES\n")
        self.assertRegex(run.stderr, "a Unix socket outside.*--allow-unix-sockets")

    def running(self, *words, under=NO_LANDLOCK):
        job = self.start_postern(*words, "--", "sh", "-c", "echo up; cat", under=under)
        job.read_line()
        processes = [self.use(each) for each in lab.process_tree(job.pid)]
        return job, [each for each in processes if each.name.startswith("postern-mediat")]

    def test_it_is_confined_and_the_job_ends_with_it(self):
        job, [mediator] = self.running("guard")
        self.assertEqual([mediator.status(key) for key in ("CapEff", "CapPrm", "NoNewPrivs")],
                         [f"{1 << 19:016x}", f"{1 << 19 | 1 << 12:016x}", "1"])
        self.assertGreater(int(mediator.status("Seccomp_filters")),
                           int(self.use(lab.Process(job.pid)).status("Seccomp_filters")))
        self.assertEqual(os.stat(mediator.path / "cwd/.."), os.stat(mediator.path / "cwd"))
        mediator.signal()
        job.wait_for_stderr("the mediator died")
        self.assertEqual(job.wait().code, 124)

    def test_there_is_none_where_none_is_needed(self):
        for words in (["box"], ["guard", "--allow-unix-sockets"]):
            self.assertEqual(self.running(*words)[1], [])
        job, mediators = self.running("guard", under=[])
        self.assertEqual(len(mediators), job.wait().one("run.start")["landlock_abi"] < 9)

    def test_it_takes_none_of_the_jobs_processes(self):
        run = self.postern("box", "--cache", "~/c/", "--processes", "2", "--", "sh", "-c",
                           "/bin/echo one; /bin/echo two | cat", under=NO_LANDLOCK)
        self.assertEqual(run.one("run.start")["unix_sockets"], "mediated")
        self.assertRegex(run.stdout + run.stderr, "(?s)^one\n.*fork")
