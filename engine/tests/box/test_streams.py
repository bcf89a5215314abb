"""A box's standard streams carry bytes, as they would with no box, and give it nothing more."""

import os
import signal
import socket
import stat

import lab

MEDDLE = lab.python("""
    import os
    from contextlib import suppress
    for fd in range(3):
        for call, *rest in ((os.fchmod, 0o4777), (os.utime, (1, 1)), (os.ftruncate, 0)):
            with suppress(OSError):
                call(fd, *rest)
    with suppress(OSError):
        os.write(os.open("/dev/stdin", os.O_WRONLY | os.O_NONBLOCK), b"")
        os.open("/dev/stdin", os.O_WRONLY | os.O_TRUNC | os.O_NONBLOCK)
    print(*map(os.isatty, range(3)), "done")""")
LINES = "".join(f"{number}\n" for number in range(40000))


class StreamCase(lab.TestCase):
    def shell(self, script, **more):
        return self.command("bash", "-c", script, code=0, **more)

    def status(self, path):
        found = os.stat(path)
        return stat.S_IMODE(found.st_mode), found.st_mtime > 1


class BytesOnly(StreamCase):
    def test_a_file_keeps_its_mode_times_and_earlier_contents(self):
        for under in ([], ["without", "landlock", "--"]):
            prompt = self.write(self.home / "prompt", "asked\n")
            log = self.write(self.home / "log", "earlier\n")
            with prompt.open() as reader, log.open("a") as writer:
                self.postern("box", "--", *MEDDLE, stdin=reader, stdout=writer, under=under, code=0)
            self.assertEqual([self.status(prompt), self.status(log)], [(0o644, True)] * 2)
            self.assertEqual(prompt.read_text() + log.read_text(),
                             "asked\nearlier\nFalse False False done\n")

    def test_a_terminal_stays_one_and_keeps_its_mode(self):
        terminal = self.use(lab.Terminal())
        path = os.ttyname(terminal.slave)
        before = self.status(path)
        streams = {"stdout": terminal.slave, "stderr": terminal.slave}
        for job in (MEDDLE, ["sh", "-c", "echo again >/dev/stdout"]):
            self.postern("box", "--", *job, code=0, **streams)
        terminal.expect("(?s)False True True done.*again")
        self.assertEqual(self.status(path), before)

    def test_the_job_cannot_feed_the_next_reader_of_its_pipe(self):
        run = self.shell("echo mine | { postern box -- sh -c 'read a; echo planted >/dev/stdin' ;"
                         "cat; }")
        self.assertNotIn("planted", run.stdout)

    def test_a_socket_is_never_the_jobs_to_hold(self):
        for command in ("guard", "box"):
            ours, theirs = socket.socketpair()
            with ours, theirs:
                ours.sendall(b"one\ntwo\n")
                self.postern(command, "--", "sh", "-ec", "test -p /dev/stdin -a -p /dev/stdout; "
                             "read a; echo $a", stdin=theirs, stdout=theirs, code=0)
                self.assertEqual((ours.recv(99), theirs.recv(99)), (b"one\n", b"two\n"))

    def test_a_guard_does_not_reach_its_policy_through_a_stream(self):
        policy = self.write("p.toml", "version = 1\n")
        self.shell("postern guard --policy p.toml -- sh -c '! echo >>/dev/stdin' <p.toml")
        self.assertEqual(policy.read_text(), "version = 1\n")


class AsWithoutABox(StreamCase):
    """Each script runs with $R as a box, and as exec."""

    def assert_both(self, script, wanted):
        self.write(self.home / "lines", LINES)
        self.postern("start", "--name", "job", code=0)
        self.addCleanup(self.postern, "stop", "job")
        for runner in ("postern box --", "postern exec job --"):
            shown = self.shell(script, env={"R": runner}).stdout
            self.assertTrue(shown == wanted, f"{runner}: {shown[:200]!r}...{shown[-200:]!r}")

    def test_unread_input_is_left_for_the_next_command(self):
        self.assert_both("""{ read a; $R head -n 2; echo -; cat; } <~/lines
                            cat ~/lines | { $R true; $R head -c 100000; echo -; cat; }
                            cat ~/lines | $R wc -l""",
                         f"1\n2\n-\n{LINES[6:]}{LINES[:100000]}-\n{LINES[100000:]}40000\n")

    def test_piped_input_comes_more_than_a_page_at_a_time(self):
        self.assert_both("""cat ~/lines ~/lines ~/lines | $R dd bs=64K of=/dev/null 2>&1 |
                            awk -F'[+ ]' '/records in/ { print $1 + $2 < %d }'"""
                         % (3 * len(LINES) // 4096), "1\n")

    def test_output_and_errors_keep_their_order_and_the_status(self):
        self.assert_both("""$R sh -c 'for i in $(seq 0 2 999); do echo $i; echo $((i + 1)) >&2; done
                            exit 7' >~/log 2>&1; echo $?; grep -v postern ~/log""",
                         "7\n" + LINES[:LINES.index("1000")])

    def test_a_reader_that_leaves_ends_the_job_with_sigpipe(self):
        self.assert_both("$R yes | head -n 1; echo ${PIPESTATUS[0]}", "y\n141\n")


class Edges(StreamCase):
    def test_a_file_too_big_to_copy_is_left_where_the_job_stopped(self):
        run = self.shell("""printf 'one\\ntwo\\n' >~/big; truncate -s 65M ~/big
                            { postern box -- sh -c 'read a; echo $a'; head -n 1; } <~/big""")
        self.assertEqual(run.stdout, "one\ntwo\n")

    def test_output_that_cannot_be_written_is_no_success(self):
        with open("/dev/full", "w") as full:
            run = self.postern("box", "--", "echo", "lost", stdout=full, code=124)
        self.assertIn("No space left", run.stderr)

    def test_no_write_ends_within_a_line_where_another_writer_could_split_it(self):
        reader, writer = map(self.use, socket.socketpair(type=socket.SOCK_SEQPACKET))
        job = lab.python("import os; os.write(1, b'123456789\\n' * 2000)")
        self.postern("box", "--", *job, stdout=writer, code=0)
        writer.close()
        writes = [*iter(lambda: reader.recv(65536), b"")]
        self.assertEqual((sum(map(len, writes)), {each[-1:] for each in writes}), (20000, {b"\n"}))

    def stalled(self, script):
        reader, writer = os.pipe()
        self.addCleanup(os.close, reader)
        running = self.start_postern("box", "--", "sh", "-c", script, stdout=writer)
        os.close(writer)
        running.wait_for_stderr("written")
        return running, reader

    def test_a_slow_reader_gets_all_that_a_job_wrote_before_it_ended(self):
        running, reader = self.stalled("head -c 100000 /dev/zero; echo written >&2")
        with open(reader, "rb", closefd=False) as stream:
            self.assertEqual(len(stream.read()), 100000)
        self.assert_code(running.wait(), 0)

    def test_a_stalled_reader_holds_the_job_back_and_a_signal_still_ends_it(self):
        running, _ = self.stalled("head -c 100000 /dev/zero; echo written >&2; "
                                  "head -c 200000 /dev/zero; echo unhindered >&2")
        running.signal(signal.SIGTERM)
        run = running.wait()
        self.assert_code(run, 143)
        self.assertNotIn("unhindered", run.stderr)
