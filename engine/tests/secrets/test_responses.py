"""Parts and encodings of responses, and responses without TLS."""

import gzip
import re

import lab
from engine.tests.secrets.case import FORMS, MASKED, VALUE, SecretCase
from matrix.agents import standin

LINES = "".join(f"{number:09}\n" for number in range(30000))
STORED = f"{LINES[:5000]}{VALUE}\n{LINES}"


class Store(standin.Handler):
    """A host that has kept the value in a file."""

    def answer(self, request):
        body, headers = STORED.encode(), {"Accept-Ranges": "bytes"}
        if request.target == "/drip":
            self.start_reply(200, {"X-Echo": VALUE, "Transfer-Encoding": "chunked"})
            for byte in FORMS["hex"].encode():
                self.send_chunk(bytes([byte]))
            self.send_chunk(b"")
        elif wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers["Range"] or ""):
            first, last = int(wanted[1]), min(int(wanted[2] or len(body)), len(body) - 1)
            self.reply(body[first:last + 1], 206,
                       {**headers, "Content-Range": f"bytes {first}-{last}/{len(body)}"})
        elif "gzip" in (request.headers["Accept-Encoding"] or ""):
            self.reply(gzip.compress(body, 1), headers={**headers, "Content-Encoding": "gzip"})
        else:
            self.reply(body, headers=headers)


class Parts(SecretCase):
    def test_a_value_does_not_come_back_in_pieces_and_a_download_resumes(self):
        standin.serve(self, "api.test", Store)
        script = """for part in 4990-5007 5008-5015 5016-5045; do
                    curl -fsS -r $part https://api.test/; done; echo
                    curl -fsS -r 0-5010 -o /tmp/file https://api.test/
                    curl -fsS -C - -o /tmp/file https://api.test/
                    curl -sS -C - -o /tmp/file -w '%{http_code}' https://api.test/; cat /tmp/file"""
        self.assertIn(VALUE, self.command("sh", "-c", script.split("; echo")[0]).stdout)
        masked = STORED.replace(VALUE, MASKED)
        run = self.box(script, host="api.test")
        self.assertTrue(run.stdout == f"{masked[4990:5046]}\n416{masked}", run.stdout[:200])

    def test_a_range_is_the_same_in_both_versions_bound_or_not(self):
        script = """for version in --http1.1 --http2; do for host in example other; do
                    curl -fsS $version -r 5000-5099 -w '%{http_code} %header{content-range}' \
                    https://$host.test/files/1M | cksum; done; done"""
        outside = self.command("sh", "-c", script, code=0).stdout
        run = self.box(script, "--allow", "other.test", "--inspect", "other.test")
        self.assertEqual(run.stdout, outside)

    def test_a_host_that_gets_no_secret_may_compress(self):
        standin.serve(self, "api.test", Store)
        run = self.box("curl -fsS --compressed -o /dev/null -w '%header{content-encoding}' "
                       "https://api.test/", "--allow", "api.test", "--inspect", "api.test")
        self.assertEqual(run.stdout, "gzip")


class Clear(SecretCase):
    def setUp(self):
        super().setUp()
        store, address = type("Store", (Store,), {"heard": []}), lab.new_address()
        for port in (80, 8080):
            self.use(lab.HttpListener(store, port=port, address=address))
        self.add_name("api.test", address)

    def test_a_value_is_redacted_through_every_door(self):
        script = """for way in '' -p '--noproxy *'; do for port in 80 8080; do set -f
                    curl -fsS $way -w ' %header{x-echo}\\n' http://api.test:$port/drip \
                    http://api.test:$port/; done; done"""
        run = self.box(script, "--allow", "api.test", "--allow", "api.test:8080")
        each = f"{'*' * len(FORMS['hex'])} {MASKED}\n{STORED.replace(VALUE, MASKED)} \n"
        self.assertTrue(run.stdout == each * 6, run.stdout[:300])
        self.assertEqual({event["port"] for event in run.of("secret.redact")}, {80, 8080})
        self.assert_adds_up(run)

    def test_a_bound_host_answers_whole_and_unencoded_or_not_at_all(self):
        script = """for way in http://api.test/ '-p http://api.test:8080/'; do
                    for ask in --compressed '-r 5003-5020'; do curl -s $ask $way -o /tmp/got \
                    -w '%{http_code}%header{accept-ranges} '; grep -c '[*]' /tmp/got || :
                    done; done"""
        run = self.box(script, "--allow", "api.test:8080", host="api.test")
        self.assertEqual(run.stdout, "200 1\n" * 2 + "502 0\n" * 2)
