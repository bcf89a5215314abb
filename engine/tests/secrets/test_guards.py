"""A secret goes nowhere else, comes back from nowhere, and is in no place that the job can read."""

import ctypes
import gzip
import json
import shlex
from pathlib import Path

import lab
from engine.tests.secrets.case import CURL, FORMS, MASKED, VALUE, Ok, SecretCase
from matrix.agents import standin

STATUS = "curl -s -o /dev/null -w '%{http_code} '"
VERSIONS = ("--http1.1", "--http2")


class Outward(SecretCase):
    def test_a_placeholder_outside_its_header_is_blocked(self):
        places = {'"https://example.test/?k=$KEY"': "target",
                  '-H "X-Test: $KEY" https://example.test/': "header",
                  '-d "$KEY" https://example.test/': "body",
                  '-d "$(echo "x$KEY" | base64 -w 20)" https://example.test/': "body"}
        script = "; ".join(f"{STATUS} {version} {place}"
                           for version in VERSIONS for place in places)
        run = self.box(script, code=120)
        self.assertEqual(run.stdout, "403 " * 8)
        self.assertEqual(self.leaks(run),
                         [("KEY", "placeholder", where) for where in places.values()] * 2)
        self.assertEqual(self.since.requests(), [])
        self.assertIn("blocked the placeholder of KEY", run.stderr)
        self.assertEqual(self.box(script.replace("$KEY", "harmless")).stdout, "200 " * 8)

    def test_the_value_is_blocked_in_every_form_even_where_placeholders_pass(self):
        heard = standin.serve(self, "api.test", Ok)
        run = self.box(f"""while read -r form; do {STATUS} -d "<$form>" https://api.test/; done
                           {STATUS} -d "$KEY" https://api.test/
                           {STATUS} -H "X-Test: $KEY" https://api.test/""",
                       "--placeholders-in-bodies", host="api.test", code=120,
                       input="".join(f"{form}\n" for form in FORMS.values()))
        self.assertEqual(run.stdout, "403 " * len(FORMS) + "200 403 ")
        self.assertEqual(self.leaks(run)[:-1], [("KEY", "value", "body")] * len(FORMS))
        self.assertEqual([request.body[:20] for request in heard], [b"postern-placeholder-"])

    def test_a_long_upload_is_cut_at_the_value(self):
        for version in VERSIONS:
            run = self.box(f"(head -c 3000000 /dev/zero; cat) | {STATUS} {version} -T - "
                           "https://example.test/upload/long; true", input=VALUE, code=120)
            self.assertEqual(self.leaks(run), [("KEY", "value", "body")])
            lab.barrier()
            self.assertFalse((lab.web.UPLOADS / "long").exists())

    def test_a_cut_upload_never_leaves_its_client_waiting(self):
        """One in three did, where curl sent the stream's last frame itself."""
        run = self.box(f"""read -r value; for i in 1 2 3 4 5 6 7 8; do
                           (head -c 1500000 /dev/zero; echo "$value"; head -c 3000000 /dev/zero) |
                           {STATUS} -m 20 --http2 -T - https://example.test/upload/long; echo $?
                           done""", input=VALUE + "\n", code=120)
        self.assertEqual(run.stdout, "403 0\n" * 8)

    def test_a_refusal_gives_the_job_the_path_and_a_flag_that_works(self):
        script = "curl -s https://example.test/@acme%2ftool https://example.test/@other%2ftool?q"
        flags = ["--allow", "example.test", "--allow-request", "GET example.test/@acme/*"]
        run = self.postern("guard", *flags, "--", "sh", "-c", script, code=120)
        self.assertNotIn("@other", str(run.of("request.deny")))
        hint = shlex.split(run.stdout.partition("to allow it: ")[2])
        self.assertEqual(hint, ["--allow-request", "GET example.test/@other%2Ftool"])
        self.postern("guard", *flags, *hint, "--", "sh", "-c", script, code=0)

    def test_nothing_is_swapped_over_plain_http_on_another_port_or_for_another_host(self):
        run = self.box(f"""for url in http://example.test/ https://other.test/ \
                               https://example.test:8443/ https://v4.test/; do
                           {STATUS} -H "Authorization: $KEY" $url; done
                           {STATUS} --noproxy '*' -H "Authorization: $KEY" http://example.test/
                           {STATUS} -p -d "$KEY" http://example.test/; {STATUS} http://example.test/
                        """, "--allow", "other.test", "--inspect", "other.test", "--allow",
                       "example.test:8443", "--allow", "v4.test", code=120)
        self.assertEqual(run.stdout, "403 403 200 200 403 403 200 ")
        self.assertEqual([leak["port"] for leak in run.of("secret.leak")], [80, 443, 80, 80])
        self.assertEqual([(seen or "")[:20] for seen in self.credentials_seen()],
                         ["postern-placeholder-"] * 2 + [""])
        self.assertEqual(run.of("secret.use"), [])
        self.assert_adds_up(run)

    def test_host_must_agree_with_the_connection(self):
        fronted = "-H 'Host: other.test' https://example.test/"
        self.assertEqual(self.command("sh", "-c", f"{STATUS} {fronted}").stdout, "200 ")
        self.since = lab.Mark()
        run = self.box("; ".join(f'{STATUS} {version} -H "Authorization: $KEY" {fronted}'
                                 for version in VERSIONS), "--allow", "other.test", code=120)
        self.assertEqual(run.stdout, "421 421 ")
        self.assertEqual([denial["rule"] for denial in run.of("request.deny")], ["host"] * 2)
        self.assertEqual(self.since.requests(), [])

    def test_the_handshake_must_name_the_host_even_where_names_go_unchecked(self):
        for name in ("-servername other.test", "-noservername"):
            run = self.box(f"""printf 'GET / HTTP/1.0\r\nHost: example.test\r\n\r\n' |
                               openssl s_client -quiet -connect example.test:443 {name}; true""",
                           "--default", "allow", code=120)
            self.assertEqual((run.stdout, self.since.requests()), ("", []))

    def test_request_rules_cover_both_versions_and_plain_http(self):
        cases = {"/files/1k": 200, "/x/../files/1k": 200, "/files/../client": 403,
                 "/files/%2e%2e/client": 403, "/files/..%2fclient": 400, "/files/1M": 403,
                 "/files/1k -X PUT": 403}
        script = "".join(f"{STATUS} --path-as-is {version} https://example.test{path}; "
                         for version in VERSIONS for path in cases)
        run = self.postern("guard", "--allow", "example.test",
                           "--allow-request", "GET example.test/files/*",
                           "--deny-request", "* example.test/files/1m",
                           "--", "sh", "-c", f"{script} {STATUS} http://example.test/", code=120)
        self.assertEqual(run.stdout.split(), [str(each) for each in cases.values()] * 2 + ["403"])
        self.assertEqual([request.target for request in self.since.requests()], ["/files/1k"] * 4)
        self.assertNotIn("client", json.dumps(run.of("request.deny")))


class Mirror(standin.Handler):
    def answer(self, request):
        value = request.headers["Authorization"].split()[1]
        if request.target == "/gzip":
            self.reply(gzip.compress(value.encode()), headers={"Content-Encoding": "gzip"})
            return
        self.start_reply(200, {"X-Echo": value, "Transfer-Encoding": "chunked"})
        for byte in "\n".join([*FORMS.values(), ""]).encode():
            self.send_chunk(bytes([byte]))
        self.wfile.write(f"0\r\nX-Last: {value}\r\n\r\n".encode())


class Inward(SecretCase):
    def test_the_value_is_redacted_from_headers_bodies_and_trailers(self):
        heard = standin.serve(self, "api.test", Mirror)
        script = f"{CURL} --compressed -r 0-9 --suppress-connect-headers -D - https://api.test/"
        self.assertIn(FORMS["hex"], self.command("sh", "-c", script, env={"KEY": VALUE}).stdout)
        run = self.box(script, host="api.test")
        self.assertIn(f"X-Echo: {MASKED}\r\n", run.stdout)
        self.assertIn(f"X-Last: {MASKED}\r\n", run.stdout)
        lines = run.stdout.split("\r\n\r\n")[1].split("\n")[:-2]
        self.assertEqual([len(line) for line in lines], [len(form) for form in FORMS.values()])
        self.assertLessEqual(max(len(line.replace("*", "")) for line in lines), 6)
        self.assertEqual(run.one("secret.redact")["name"], "KEY")
        self.assertEqual(heard[1].headers["Accept-Encoding"], "identity")

    def test_a_compressed_response_is_not_passed_on(self):
        standin.serve(self, "api.test", Mirror)
        script = f"{CURL} --compressed https://api.test/gzip"
        self.assertEqual(self.command("sh", "-c", script, env={"KEY": VALUE}).stdout, VALUE)
        run = self.box(script, host="api.test")
        self.assertIn("postern: the server encoded its response", run.stdout)


def read_memory(pid, start, size):
    """Not by /proc/PID/mem, which for init belongs to the machine's root."""
    copy, span = ctypes.create_string_buffer(size), ctypes.c_size_t * 2
    one, no_flags = ctypes.c_ulong(1), ctypes.c_ulong(0)
    if ctypes.CDLL(None, use_errno=True).process_vm_readv(
            pid, span(ctypes.addressof(copy), size), one, span(start, size), one, no_flags) != size:
        raise OSError(ctypes.get_errno(), f"cannot read the memory of {pid}")
    return copy.raw


def memory_holds(pid, needle):
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        start, end = (int(edge, 16) for edge in line.split()[0].split("-"))
        if line.split()[1].startswith("rw") and end - start < 1 << 28:
            if needle in read_memory(pid, start, end - start):
                return True
    return False


class Custody(SecretCase):
    def test_only_the_doors_hold_the_value_while_the_job_runs(self):
        if lab.sanitized():
            self.skipTest("the sanitizer keeps its own copy of the environment")
        self.env["COPY"] = f"also {VALUE}"
        running = self.start_postern(*self.options(), "--", "sh", "-c",
                                     f"{CURL} https://example.test/ >&2; echo; read line; true")
        running.read_line()
        processes = lab.process_tree(running.pid)
        self.assertGreaterEqual(len(processes), 5)
        holders = [each for each in processes if memory_holds(each.pid, VALUE[16:].encode())]
        self.assertEqual([each.name for each in holders], ["postern-inspect"])
        peek = self.command("head", "-c1", f"/proc/{holders[0].pid}/maps", code=1)
        self.assertIn("Permission denied", peek.stderr)
        self.assert_code(running.wait(), 0)
        self.assertEqual([path for path in self.folder.rglob("*")
                          if path.is_file() and VALUE.encode() in path.read_bytes()], [])

    def test_a_run_with_no_secret_loads_no_tls_library(self):
        running = self.start_postern("box", "--", "sh", "-c", "echo; read line; true")
        running.read_line()
        for each in lab.process_tree(running.pid):
            self.assertNotRegex(Path(f"/proc/{each.pid}/maps").read_text(), "libssl|libnghttp2")

    def test_a_value_comes_from_a_file_that_the_job_cannot_read(self):
        source = self.write(self.home / "shown/key", VALUE + "\n")
        self.write(self.home / "shown/other", "visible\n")
        run = self.postern("box", "--allow", "example.test", "--read", source.parent, "--secret",
                           f"KEY=file:{source}@example.test#X-Api-Key", "--", "sh", "-c",
                           f'cat {source.parent}/*; curl -s -H "x-api-key: $KEY" '
                           "https://example.test/", code=0)
        self.assertEqual(run.stdout, "visible\nhello from example.test\n")
        self.assertEqual(self.since.requests()[0].headers["x-api-key"], VALUE)


class BeforeTheStart(SecretCase):
    def refused(self, *options, job="started", **more):
        run = self.box(["echo", job], *options, code=121, **more)
        self.assertEqual(run.stdout, "")
        self.assertEqual([path for path in self.folder.rglob("*") if self.work not in path.parents
                          and path.is_file() and VALUE.encode() in path.read_bytes()], [])
        return run.stderr

    def test_a_value_in_the_workspace_is_refused_by_its_place(self):
        self.write(".gitignore", "ignored\n")
        self.command("git", "init", "-q", code=0)
        for name, form in (("src/config.py", "raw"), ("ignored/deep/cache", "base64-1")):
            path = self.write(name, "." * 131060 + FORMS[form])
            self.assertIn(f"the file {path}", self.refused())
            path.unlink()
        for place, make in (("the link", lambda: (self.work / "link").symlink_to(VALUE)),
                            ("the name of a file in", lambda: self.write(FORMS["hex"], ""))):
            (self.work / "link").unlink(missing_ok=True)
            make()
            self.assertIn(f"{place} {self.work}", self.refused())

    def test_each_part_of_a_shared_search_is_made(self):
        for number in range(10):
            path = self.write("down/" * (number % 5) + f"file{number}", VALUE)
            self.assertIn(f"the file {path}", self.refused())
            path.unlink()

    def test_a_value_in_a_credential_file_that_the_box_leaves_out_is_no_obstacle(self):
        self.write(".env", f"KEY={VALUE}\n")
        self.box("! cat .env")

    def test_a_value_on_the_command_line_or_in_a_passed_variable_is_refused(self):
        self.assertIn("command line", self.refused(job=f"token={VALUE}"))
        self.assertIn("command line", self.refused("--env", f"OTHER={VALUE}"))
        self.assertIn("variable REAL", self.refused("--env", "REAL"))
        self.assertIn("variable URL", self.refused("--env", "URL", env={"URL": FORMS["percent"]}))
        self.assertIn("both a secret and a variable", self.refused("--env", "KEY=x"))

    def test_a_value_must_be_there_and_long_enough(self):
        self.assertIn("too short", self.refused(env={"REAL": "0123456789abcde"}))
        self.assertIn("one line", self.refused(env={"REAL": f"{VALUE}\r\nX-Other: 1"}))
        self.box("true", env={"REAL": "Qw3rTy8uI0pAs5dF"})
        del self.env["REAL"]
        self.assertIn("REAL, which is not set", self.refused())

    def test_a_key_pasted_into_the_flag_is_not_shown(self):
        for text in (VALUE, f"OTHER={VALUE}@example.test", f"OTHER=env:{VALUE}@example.test"):
            self.refused("--secret", text)

    def test_binding_a_host_does_not_allow_it(self):
        self.assertRegex(self.refused("--secret", "OTHER=env:REAL@other.test"),
                         "denies other.test:443 .*; add --allow other.test$")
        self.assertRegex(self.refused("--deny", "example.test:443"),
                         "denies example.test:443 .* does not allow it$")
        self.assertEqual(self.since.names(), set())

    def test_a_bad_setting_in_a_file_is_refused_with_its_line(self):
        policy = self.write(self.home / "p.toml", 'version = 1\n[requests]\nallow = ["/path"]\n')
        self.assertIn("p.toml:3", self.refused("--policy", policy))
        self.assertIn("no PEM certificate", self.refused("--ca", policy))

    def test_secrets_are_refused_where_files_are_shared(self):
        for command in ("run", "trace", "guard"):
            run = self.postern(command, *self.options()[1:], "--", "echo", "started", code=121)
            self.assertEqual(run.stdout, "")
            self.assertIn("postern box", run.stderr)
