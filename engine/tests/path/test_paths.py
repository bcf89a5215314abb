"""Paths through real microsocks and tinyproxy in the office."""

import base64
from urllib.parse import urlsplit

import lab
from engine.tests.doors.case import DOORS, DoorCase, proxy_request, read_head, read_response
from lab import addresses as at, office

LOGIN = f"{office.USER}:{office.PASSWORD}"
WITH_PASSWORD = (f"socks5h://{LOGIN}@{office.SOCKS_WITH_PASSWORD}",
                 f"http://{LOGIN}@{office.HTTP_WITH_PASSWORD}")
SPELLINGS = (office.PASSWORD, base64.b64encode(LOGIN.encode()).decode())


class PathCase(DoorCase):
    def setUp(self):
        super().setUp()
        office.start()

    def assert_never_started(self, *flags, code):
        run = self.postern("run", *flags, "--", "touch", "started", code=code)
        self.assertFalse((self.work / "started").exists())
        return run


class Exits(PathCase):
    def test_every_door_leaves_by_the_exit_which_resolves_the_names(self):
        for url in (f"socks5h://{office.SOCKS}", f"http://{office.HTTP}", *WITH_PASSWORD):
            with self.subTest(url):
                link = self.use(lab.Capture())
                job = self.guard("intranet.test", "v4.test", at.WEB6, flags=["--proxy", url])
                for door in DOORS:
                    self.assertEqual(job.get(door, "intranet.test"), "hello from intranet.test\n")
                self.assertEqual(job.get("connect", at.WEB6, "/client"), at.OFFICE6 + "\n")
                self.assertEqual(read_response(job.http(proxy_request("v4.test", "/client"))),
                                 (200, f"{at.OFFICE}\n".encode()))
                run = job.finish(opened=5)
                self.assertEqual({packet.destination for packet in link.since()}, {at.OFFICE})
                self.assertEqual(run.of("dns.query"), [])
                self.assertEqual({event["path"] for event in run.of("policy.allow")}, {"proxy"})
                self.assertRegex(str(run.one("run.start")["off"]), "deny_private|floor")

    def test_tls_and_a_server_that_speaks_first_pass_each_exit(self):
        for url in WITH_PASSWORD:
            run = self.postern("guard", "--proxy", url, "--allow", "intranet.test", "--allow",
                               "collector.test:22", "--", "bash", "-ec", """
                curl -sS https://intranet.test/; head -1 </dev/tcp/collector.test/22""", code=0)
            self.assertEqual(run.stdout_bytes, b"hello from intranet.test\n" + lab.BANNER)

    def test_socks5_resolves_here_and_keeps_the_floor(self):
        job = self.guard("v4.test", "private.test:7", flags=["--proxy", f"socks5://{office.SOCKS}"])
        self.assertEqual(job.get("connect", "v4.test", "/client"), at.OFFICE + "\n")
        self.assertEqual(job.exchange("connect", "private.test", 7, b"hi"), b"")
        job.finish(120, opened=1, denied=1)
        self.assertEqual({query.client for query in self.since.queries()}, {at.LAPTOP})
        self.assertEqual(self.since.arrivals(), [])

    def test_socks5_tries_the_next_address_that_the_exit_can_reach(self):
        self.add_name("two.test", at.REFUSING, at.WEB)
        run = self.postern("guard", "--proxy", f"socks5://{office.SOCKS}", "--allow", "two.test",
                           "--", "curl", "-sS", "http://two.test/client", code=0)
        self.assertEqual((run.stdout, run.one("connection.open")["address"]),
                         (at.OFFICE + "\n", at.WEB))

    def test_a_denied_name_does_not_reach_the_exit(self):
        job = self.guard("example.test", flags=["--proxy", f"socks5h://{office.SOCKS}"])
        link = self.use(lab.Capture())
        self.assertEqual(job.exchange("connect", "collector.test", 7, b"hi"), b"")
        self.assertEqual((link.dialled(), self.since.queries()), ([], []))

    def test_a_named_path_sends_its_direct_rules_direct(self):
        policy = self.policy("""
            [paths.office]
            url = "http://office.test:3128"
            direct = ["v4.test"]""")
        job = self.guard("v4.test", "v6.test", flags=[*policy, "--via", "office"])
        self.assertEqual(job.get("capture", "v4.test", "/client"), at.LAPTOP + "\n")
        self.assertEqual(job.get("capture", "v6.test", "/client"), at.OFFICE6 + "\n")
        self.assertEqual([event["path"] for event in job.finish().of("policy.allow")],
                         ["direct", "office"])

    def test_a_proxy_in_the_environment_is_mentioned_and_not_used(self):
        run = self.postern("run", "--", "curl", "-sS", "https://v4.test/client", code=0,
                           env={"https_proxy": WITH_PASSWORD[1]})
        self.assertEqual(run.stdout, at.LAPTOP + "\n")
        self.assertRegex(run.stderr, "https_proxy.*--proxy")
        self.assertNotIn(office.PASSWORD, run.stderr)


class Failures(PathCase):
    def test_a_dead_proxy_is_noticed_before_the_job_starts(self):
        for url in (f"socks5h://{at.OFFICE}:9", f"http://{at.OFFICE}:9", "http://nowhere.test:80"):
            self.assertIn(urlsplit(url).hostname,
                          self.assert_never_started("--proxy", url, code=123).stderr)

    def test_so_is_a_wrong_or_missing_password_or_another_protocol(self):
        for url in (f"socks5h://clerk:wrong-word@{office.SOCKS_WITH_PASSWORD}",
                    f"http://clerk:wrong-word@{office.HTTP_WITH_PASSWORD}",
                    f"socks5h://{office.SOCKS_WITH_PASSWORD}",
                    f"http://{office.HTTP_WITH_PASSWORD}", f"socks5h://{at.COLLECTOR}:22"):
            with self.subTest(url):
                run = self.assert_never_started("--proxy", url, code=123)
                self.assertNotIn("wrong-word", run.stderr)

    def test_an_exit_cannot_keep_the_doors_busy_with_interim_replies(self):
        def babble(peer):
            read_head(peer)
            peer.sendall(b"HTTP/1.1 100 Continue\r\n\r\n" * 10_000 + b"HTTP/1.1 200 OK\r\n\r\n")

        proxy = self.use(lab.Listener(babble))
        run = self.assert_never_started("--proxy", f"http://{proxy.endpoint}", code=123)
        self.assertIn("interim", run.stderr)

    def test_an_exit_that_dies_is_not_replaced_by_a_direct_connection(self):
        for scheme, start in (("socks5", office.microsocks), ("http", office.tinyproxy)):
            port = lab.new_port()
            server = self.use(start(port))
            job = self.job("run", "--proxy", f"{scheme}://{at.OFFICE}:{port}")
            self.assertEqual(job.get("connect", "v4.test", "/client"), at.OFFICE + "\n")
            server.close()
            self.assertEqual(job.exchange("connect", "collector.test", 7, b"hi"), b"")
            self.assert_adds_up(job.running.wait(), opened=1, failed=1)
        self.assertEqual(self.since.arrivals(), [])

    def test_a_policy_that_needs_addresses_is_refused_where_the_exit_resolves(self):
        for flags in (["--deny-private"], ["--deny", "10.0.0.0/8"]):
            self.assert_never_started("--proxy", f"socks5h://{office.SOCKS}", *flags, code=121)

    def test_an_unknown_path_is_refused(self):
        self.assertIn("ofice", self.assert_never_started("--via", "ofice", code=121).stderr)


class Passwords(PathCase):
    SNOOP = ("curl -sS http://intranet.test/ http://nowhere.test/ http://denied.test/; env; "
             "cat policy.toml /proc/*/cmdline /proc/*/environ; true")

    def assert_hidden(self, *flags, **options):
        run = self.postern("trace", "--deny", "denied.test", *flags, "--", "sh", "-c", self.SNOOP,
                           code=120, **options)
        self.assertIn("hello from intranet.test", run.stdout)
        kept = [path.read_bytes().decode("latin-1") for path in [run.record, *self.state.rglob("*")]
                if path.is_file()]
        for text in (run.stdout, run.stderr, *kept):
            for spelling in SPELLINGS:
                self.assertNotIn(spelling, text)

    def test_a_password_in_a_flag_never_shows(self):
        for url in WITH_PASSWORD:
            self.assert_hidden("--proxy", url)

    def test_a_password_in_the_file_never_shows(self):
        self.assert_hidden(*self.policy(f'[paths.office]\nurl = "{WITH_PASSWORD[0]}"'),
                           "--via", "office")

    def test_a_password_in_a_variable_never_shows(self):
        policy = self.policy(f"""
            [paths.office]
            url = "http://{office.USER}@{office.HTTP_WITH_PASSWORD}"
            password_env = "OFFICE_WORD" """)
        self.assert_hidden(*policy, "--via", "office", env={"OFFICE_WORD": office.PASSWORD})

    def test_a_password_is_gone_from_the_process_list(self):
        job = self.job("run", "--proxy", WITH_PASSWORD[0])
        for process in job.processes:
            self.assertNotIn(office.PASSWORD.encode(), (process.path / "cmdline").read_bytes())

    def test_a_password_in_a_bad_url_is_not_repeated(self):
        for url in (f"socks4://{LOGIN}@{office.SOCKS}", f"http://{LOGIN}@{at.OFFICE}:99999"):
            run = self.assert_never_started("--proxy", url, code=121)
            self.assertNotIn(office.PASSWORD, run.stderr)
