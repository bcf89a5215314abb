"""The job runs as it would without Postern, and never outlives it."""

import os
import signal
import socket

import lab
from engine.tests.doors.case import DoorCase, read_all

WALLS = ("net", "none")


class Passing(lab.TestCase):
    def test_arguments_arrive_as_they_were_typed(self):
        words = ["", "two words", "--json", "--", "*", "$HOME", "é\n", os.fsdecode(b"\xff")]
        run = self.postern("run", "--", "printf", r"%s\0", *words, code=0)
        self.assertEqual(run.stdout_bytes.split(b"\0")[:-1], [*map(os.fsencode, words)])
        self.assertEqual(run.one("process.start")["argv"][2:-1], words[:-1])

    def test_the_streams_are_the_jobs_own(self):
        data = os.urandom(1 << 20)
        for wall in WALLS:
            run = self.postern("trace", "--wall", wall, "--", "sh", "-c",
                               "cat /dev/stdin; echo mine >/dev/stderr", input=data, code=0)
            self.assertTrue(run.stdout_bytes == data)
            self.assertIn("mine", run.stderr.splitlines())

    def test_closed_streams_do_not_become_files_of_postern(self):
        run = self.postern("run", "--", "sh", "-c", "echo stray; echo stray >&2; exit 3", code=3,
                           under=["sh", "-c", 'exec "$@" <&- >&- 2>&-', "-"])
        self.assert_adds_up(run, code=3)

    def test_a_run_ends_where_no_signal_may_be_sent(self):
        without = ["without", "signals", "--"]
        run = self.postern("guard", "--", "sh", "-c", "exit 3", under=without, code=3)
        self.assert_adds_up(run, code=3)
        self.postern("guard", "--", "true", under=[*without, "without", "userns", "--"], code=122)

    def test_a_reader_that_leaves_ends_the_job_with_sigpipe(self):
        run = self.postern("run", "--", "yes", under=["sh", "-c", '"$@" | head -1', "-"])
        self.assertEqual(run.one("run.end")["code"], 128 + signal.SIGPIPE)

    def test_the_user_folder_umask_and_signal_state_are_kept(self):
        show = ["sh", "-c", "id -u; id -g; pwd; umask; ulimit -n; ls /proc/self/fd; "
                            "grep -E 'Sig(Blk|Ign)' /proc/self/status"]
        shell = ["sh", "-c", 'umask 027; ulimit -Sn 777; exec "$@"', "-"]
        self.assertEqual(self.postern("guard", "--", *show, under=shell, code=0).stdout,
                         self.command(*shell, *show).stdout)

    def test_signals_reach_the_job_and_the_door_stays_open(self):
        names = ("HUP", "INT", "QUIT", "TERM", "USR1", "USR2")
        for wall in WALLS:
            running = self.start_postern("run", "--wall", wall, "--", *lab.python("""
                import os, signal, sys
                wanted = [signal.Signals["SIG" + name] for name in sys.argv[1:]]
                signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
                print("ready")
                for _ in wanted:
                    print(signal.sigwait(wanted).name)
                os.execlp("curl", "curl", "-fsS", "http://example.test/")""", *names))
            running.read_line()
            for name in names:
                running.signal(signal.Signals["SIG" + name])
                self.assertEqual(running.read_line(), "SIG" + name)
            self.assert_adds_up(running.wait(), code=0, opened=1)


class Environment(lab.TestCase):
    def variables(self, *flags, **inherited):
        run = self.postern("run", *flags, "--", "env", "-0", env=inherited, code=0)
        pairs = [entry.split("=", 1) for entry in run.stdout.split("\0")[:-1]]
        self.assertEqual(len(pairs), len(dict(pairs)), "a variable is set twice")
        return dict(pairs)

    def test_the_proxy_variables_are_set_in_both_cases_and_the_rest_is_kept(self):
        found = self.variables(OWN="a=b", HTTP_PROXY="http://old.test", all_proxy="http://old.test")
        for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
            self.assertEqual(found[name], "http://127.0.0.1:3128")
        self.assertEqual((found["NODE_USE_ENV_PROXY"], found["OWN"]), ("1", "a=b"))
        self.assertNotIn("old.test", str(found))

    def test_an_inherited_no_proxy_is_discarded(self):
        for wall in WALLS:
            found = self.variables("--wall", wall, NO_PROXY="old.test", no_proxy="old.test",
                                   No_Proxy="old.test")
            self.assertNotIn("old.test", str(found))
            self.assertIn("localhost", found["no_proxy"])


class Status(lab.TestCase):
    DENIED = "curl -s http://denied.test/; exit "

    def test_the_jobs_own_status_comes_back(self):
        for wall in WALLS:
            for script, code, field in (("exit 0", 0, "code"), ("exit 255", 255, "code"),
                                        ("kill -9 $$", 137, "signal")):
                run = self.postern("run", "--wall", wall, "--", "sh", "-c", script, code=code)
                self.assertIn(field, run.one("process.exit"))
                self.assert_adds_up(run, code=code)

    def test_guard_exits_120_after_a_denial(self):
        run = self.postern("guard", "--", "sh", "-c", self.DENIED + "0", code=120)
        self.assertEqual(run.one("process.exit")["code"], 0)
        self.assert_adds_up(run, code=120, denied=1)

    def test_a_failing_job_and_no_deny_exit_keep_their_status(self):
        self.postern("guard", "--", "sh", "-c", self.DENIED + "3", code=3)
        self.postern("guard", "--no-deny-exit", "--", "sh", "-c", self.DENIED + "0", code=0)

    def test_a_script_that_cannot_load_is_not_called_missing(self):
        self.write("windows.sh", "#!/bin/sh\r\ntrue\r\n").chmod(0o755)
        self.write("orphan", "#!/absent/python\n").chmod(0o755)
        path = {"PATH": f"/usr/bin:/bin:{self.work}"}
        for wall in ("guard", "box"):
            for command in ("./windows.sh", "orphan"):
                self.assertIn(f"{command} is there, but its interpreter",
                              self.postern(wall, "--", command, env=path, code=127).stderr)
        self.assertIn("./absent: No such file",
                      self.postern("guard", "--", "./absent", code=127).stderr)

    def test_bad_usage_is_121_and_names_the_cause(self):
        self.write("bad.toml", "version = 1\n[policy]\nalow = []\n")
        for flags, cause in ((["--alow", "a.test"], "--allow"), (["--allow", "a b"], "a b"),
                             (["--policy", "bad.toml"], "bad.toml:3"), (["--wall", "x"], "net"),
                             (["--policy", "none.toml"], "none.toml"),
                             (["--timeout", "x"], "--timeout"), (["--name", "../x"], "name")):
            run = self.postern("guard", *flags, "--", "echo", "ran", code=121)
            self.assertEqual(run.stdout, "")
            self.assertIn(cause, run.stderr)
        self.postern("guard", code=121)

    def test_a_wall_that_cannot_be_built_is_122(self):
        for feature, cause in (("userns", "namespace"), ("seccomp", "system-call filter")):
            run = self.postern("run", "--", "echo", "ran", under=["without", feature, "--"],
                               code=122)
            self.assertEqual(run.stdout, "")
            self.assertIn(cause, run.stderr)

    def test_a_record_that_cannot_be_kept_is_124(self):
        run = self.postern("run", "--out", "/dev/full", "--", "echo", "ran", code=124)
        self.assertEqual(run.stdout, "")

    def test_a_command_that_cannot_run_is_126_and_a_missing_one_127(self):
        self.write("text", "not a program")
        for wall in WALLS:
            for command, code in (("./text", 126), ("/tmp", 126), ("no-such-command", 127)):
                run = self.postern("run", "--wall", wall, "--", command, code=code)
                self.assertIn(command, run.stderr)
                self.assert_adds_up(run, code=code)


class Lifetime(DoorCase):
    def test_what_the_job_leaves_running_ends_with_it(self):
        running = self.start_postern("run", "--", "sh", "-c",
                                     "setsid sleep 600 >/dev/null 2>&1 & echo; read line; true")
        running.read_line()
        tree = [self.use(process) for process in lab.process_tree(running.pid)]
        self.assert_code(running.wait(), 0)
        self.assertEqual([process for process in tree if not process.ends(20)], [])

    def test_nothing_survives_sigkill_of_any_process_of_postern(self):
        count = len(self.job("run").processes) - 1
        self.assertGreaterEqual(count, 4, "the supervisor, the signer, the doors and init")
        for index in range(count):
            job = self.job("run")
            with self.subTest(job.processes[index].name):
                own = job.connect("collector.test", 7)
                job.processes[index].signal(signal.SIGKILL)
                self.assertEqual([each for each in job.processes if not each.ends(20)], [])
                self.assertEqual(read_all(own), b"")
                self.assertIn(job.running.wait().code, [124, 137] if index else [-signal.SIGKILL])


class UnixSockets(lab.TestCase):
    PROBE = lab.python("""
        import socket, sys

        def reaches(path, serve):
            try:
                if serve:
                    server = socket.socket(socket.AF_UNIX)
                    server.bind(path)
                    server.listen()
                socket.socket(socket.AF_UNIX).connect(path)
            except OSError:
                return False
            return True

        near, far = socket.socketpair()
        near.send(b"pair")
        print(far.recv(4).decode(), reaches("own", True), reaches("\\0own", True),
              reaches("outside", False))""")

    def probe(self, *flags, **options):
        with socket.socket(socket.AF_UNIX) as outside:
            outside.bind(str(self.work / "outside"))
            outside.listen()
            self.give(self.work)
            run = self.postern("guard", *flags, "--", *self.PROBE, code=0, **options)
        return run.stdout.split(), run.one("run.start")

    def test_the_jobs_own_work_and_the_machines_do_not(self):
        found, _ = self.probe()
        self.assertEqual(found, ["pair", "True", "True", "False"])

    def test_without_landlock_a_mediator_tells_them_apart(self):
        found, start = self.probe(under=["without", "landlock", "--"])
        self.assertEqual(found, ["pair", "True", "True", "False"])
        self.assertEqual(start["unix_sockets"], "mediated")

    def test_without_either_only_pairs_work_and_the_record_says_so(self):
        found, start = self.probe(under=["without", "mediator", "--"])
        self.assertEqual(found, ["pair", "False", "False", "False"])
        self.assertIn("landlock", start["off"])
        self.assertEqual(start["unix_sockets"], "refused")

    def test_the_flag_lifts_the_protection_on_the_record(self):
        found, start = self.probe("--allow-unix-sockets")
        self.assertEqual(found, ["pair", "True", "True", "True"])
        self.assertIn("unix_sockets", start["off"])
