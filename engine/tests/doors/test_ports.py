"""--forward, --publish, and the token-protected ports of --wall none."""

import base64
import socket
from urllib.parse import urlsplit

import lab
from engine.tests.doors.case import (DoorCase, connect_request, proxy_request, read_all,
                                     read_exactly, read_head, read_response, read_socks_reply,
                                     socks_request)
from lab import addresses as at


def shout(peer):
    peer.sendall(read_all(peer).upper())


class Forward(DoorCase):
    def test_one_port_of_the_machine_comes_in_and_is_recorded(self):
        chosen, other = (self.use(lab.Listener(shout, lab.new_port(), namespace="laptop"))
                         for _ in range(2))
        job = self.guard(flags=["--forward", chosen.port])
        for address in ("127.0.0.1", "::1"):
            self.assertEqual(job.exchange("capture", address, chosen.port, b"hi"), b"HI", address)
        self.assertEqual(job.exchange("capture", "127.0.0.1", other.port, b"hi"), b"")
        run = job.finish(opened=2, bytes_up=4, bytes_down=4)
        self.assertEqual({event["port"] for event in run.of("policy.allow")}, {chosen.port})
        self.assertEqual(other.clients(), [])

    def test_a_server_on_the_ipv6_loopback_is_found(self):
        server = self.use(lab.Listener(shout, lab.new_port(), "::1", "laptop"))
        job = self.guard(flags=["--forward", server.port])
        self.assertEqual(job.exchange("capture", "127.0.0.1", server.port, b"hi"), b"HI")

    def test_a_port_with_nothing_behind_it_is_a_recorded_failure(self):
        port = lab.new_port()
        job = self.guard(flags=["--forward", port])
        self.assertEqual(job.exchange("capture", "127.0.0.1", port, b"hi"), b"")
        job.finish(failed=1)

    def test_a_port_of_the_doors_is_refused(self):
        self.assertIn("3128", self.postern("run", "--forward", 3128, "--", "true", code=121).stderr)


class Publish(DoorCase):
    def test_a_server_of_the_job_shows_on_the_loopback_of_the_machine_only(self):
        for address in ("127.0.0.1", "::1"):
            port = lab.new_port()
            job = self.guard(flags=["--publish", port])
            self.use(lab.Listener(shout, port, address, job.pid))
            with socket.create_connection(("127.0.0.1", port), lab.DEADLINE_SECONDS) as own:
                own.sendall(b"hi")
                own.shutdown(socket.SHUT_WR)
                self.assertEqual(read_all(own), b"HI", address)
            with lab.inside("internet"), self.assertRaises(ConnectionRefusedError):
                socket.create_connection((at.LAPTOP, port))
            self.assertEqual(job.finish(opened=1).one("policy.allow")["port"], port)
            self.assertFalse(lab.is_listening(port, namespace="laptop"))

    def test_a_port_in_use_stops_the_start(self):
        taken = self.use(lab.Listener(namespace="laptop"))
        run = self.postern("run", "--publish", taken.port, "--", "echo", "ran")
        self.assertIn(run.code, (121, 122))
        self.assertEqual(run.stdout, "")
        self.assertIn(str(taken.port), run.stderr)


class Mapped(DoorCase):
    def check(self, job, outside, published):
        """The job's 80 leads to `outside`, and the host's `published` to the job's 81."""
        for address in ("127.0.0.1", "::1"):
            self.assertEqual(job.exchange("capture", address, 80, b"hi"), b"HI", address)
        self.assertEqual(job.exchange("connect", "localhost", outside.port, b"hi"), b"")
        self.use(lab.Listener(shout, 81, "127.0.0.1", job.pid))
        with socket.create_connection(("127.0.0.1", published), lab.DEADLINE_SECONDS) as own:
            own.sendall(b"ho")
            own.shutdown(socket.SHUT_WR)
            self.assertEqual(read_all(own), b"HO")
        run = job.finish(opened=3)
        self.assertEqual([event["port"] for event in run.of("connection.open")],
                         [outside.port, outside.port, 81])
        return run

    def test_one_port_leads_to_another(self):
        outside, port = self.use(lab.Listener(shout, namespace="laptop")), lab.new_port()
        self.check(self.guard(flags=["--forward", f"80:{outside.port}",
                                     *self.policy(f'network.publish = ["{port}:81"]')]),
                   outside, port)

    def test_ports_are_added_to_a_running_job(self):
        outside, port = self.use(lab.Listener(shout, namespace="laptop")), lab.new_port()
        for command in ("guard", "box"):
            job = self.job(command, "--name", command)
            for _ in range(2):
                self.postern("forward", command, f"80:{outside.port}", code=0)
                self.postern("publish", command, f"{port}:81", code=0)
            run = self.check(job, outside, port)
            self.assertEqual([(run.one(kind)["port"], run.one(kind)["host_port"])
                              for kind in ("port.forward", "port.publish")],
                             [(80, outside.port), (81, port)])

    def test_with_no_name_ports_go_to_the_latest_running_box(self):
        outside, port = self.use(lab.Listener(shout, namespace="laptop")), lab.new_port()
        job = self.job("box")
        self.postern("forward", f"80:{outside.port}", code=0)
        self.postern("publish", f"{port}:81", code=0)
        self.check(job, outside, port)

    def test_a_port_that_cannot_be_added_leaves_nothing(self):
        taken, port = self.use(lab.Listener(namespace="laptop")), lab.new_port()
        job = self.guard(flags=["--name", "job", "--forward", "7000:7001"])
        self.use(lab.Listener(shout, 7002, "::1", job.pid))
        for command, ports, code, said in (
                ("publish", taken.port, 121, "free that port of the host's"),
                ("publish", "80:3000", 121, "from 1024 up"),
                ("forward", 7002, 121, "free that port of the job's"),
                ("forward", "7000:9", 1, "leads to port 7001 already"),
                ("publish", f"{port}:7000", 1, "a loop"),
                ("publish", f"{port}:3128", 1, "Postern itself"),
                ("publish", "0.0.0.0:80:80", 121, "with no address"),
                ("forward", "80:", 121, "[PORT:]HOST_PORT")):
            self.assertIn(said, self.postern(command, "job", ports, code=code).stderr)
        self.assertRaises(ConnectionRefusedError, job.socket, ("127.0.0.1", 7002))
        self.assertFalse(lab.is_listening(port, namespace="laptop"))
        run = job.finish()
        self.assertEqual(run.of("port.forward") + run.of("port.publish"), [])


class NoWall(DoorCase):
    def start_job(self):
        """The running job, and the URLs of its HTTP and SOCKS5 ports."""
        running = self.start_postern("run", "--wall", "none", "--", "sh", "-c",
                                     'echo "$https_proxy"; echo "$POSTERN_SOCKS_PROXY"; exec cat')
        return running, urlsplit(running.read_line()), urlsplit(running.read_line())

    def dial(self, url, data):
        own = socket.create_connection((url.hostname, url.port), lab.DEADLINE_SECONDS)
        self.addCleanup(own.close)
        own.sendall(data)
        return own

    def test_curl_is_judged_and_the_record_says_that_nothing_is_enforced(self):
        run = self.postern("run", "--wall", "none", "--allow", "example.test", "--", "sh", "-c",
                           "echo $http_proxy; curl -s https://example.test/ http://example.test/ "
                           "https://denied.test/; true", code=120)
        self.assertEqual(run.stdout.count("hello from"), 2)
        start = run.one("run.start")
        self.assertEqual((start["wall"], start["enforced"]), ("none", False))
        self.assertIn("enforce", run.stderr)
        self.assert_adds_up(run, opened=2, denied=1)
        self.assertNotIn(urlsplit(run.stdout.split()[0]).password, run.record.read_text())
        self.assertNotIn("proxy-authorization", self.since.requests()[1].headers)

    def test_the_http_port_needs_this_runs_token(self):
        (_, url, _), (_, other_run, _) = self.start_job(), self.start_job()

        def field(password):
            login = base64.b64encode(f"{url.username}:{password}".encode()).decode()
            return f"Proxy-Authorization: Basic {login}"

        for fields in ([], [field("")], [field(url.password[:-1])], [field(other_run.password)]):
            for data in (connect_request("collector.test", 7, *fields),
                         proxy_request("collector.test", "/", *fields)):
                self.assertEqual(read_response(self.dial(url, data))[0], 407)
        self.assertEqual((self.since.arrivals(), self.since.queries()), ([], []))
        own = self.dial(url, connect_request("collector.test", 7, field(url.password)))
        self.assertIn(b" 200 ", read_head(own))

    def test_the_socks_port_needs_this_runs_token(self):
        _, _, url = self.start_job()
        target = socks_request("collector.test", 7)

        def login(password):
            words = (url.username.encode(), password.encode())
            return b"\5\1\2\1" + b"".join(bytes([len(word)]) + word for word in words)

        self.assertEqual(read_exactly(self.dial(url, b"\5\1\0" + target), 2), b"\5\xff")
        for wrong in (url.password[:-1], url.password + "0", "0" * len(url.password)):
            self.assertNotEqual(read_exactly(self.dial(url, login(wrong) + target), 4), b"\5\2\1\0")
        self.assertEqual(self.since.arrivals(), [])
        own = self.dial(url, login(url.password) + target)
        self.assertEqual((read_exactly(own, 4), read_socks_reply(own)), (b"\5\2\1\0", 0))

    def test_guard_refuses_it_and_so_do_options_that_need_a_wall(self):
        for words in (["guard"], ["run", "--forward", 8000], ["run", "--publish", 8000]):
            run = self.postern(*words, "--wall", "none", "--", "echo", "ran", code=121)
            self.assertEqual(run.stdout, "")
