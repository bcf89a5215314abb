"""Witnesses: cosigning, the levels of assurance, and rewritten histories."""

import http.client
import json
import threading
from http.server import BaseHTTPRequestHandler

import lab
from engine.tests.verify.recorded import RecordCase


class Witness(RecordCase):
    def start_witness(self, name="w", log=None):
        """Gives KEY@URL."""
        home = {"XDG_STATE_HOME": str(self.home / name)}
        address = f"127.0.0.1:{lab.new_port()}"
        self.witness = self.start_postern("witness", "--log", log or self.key(), "--listen",
                                          address, "--name", f"{name}.test", env=home)
        self.witness.wait_for_stderr("witnessing as")
        return f"{self.key('--witness', env=home)}@http://{address}"

    def post(self, witness, body, method="POST", path="/add-checkpoint"):
        connection = http.client.HTTPConnection(witness.partition("@http://")[2], timeout=60)
        self.addCleanup(connection.close)
        connection.request(method, path, body.encode())
        reply = connection.getresponse()
        return reply.status, reply.read().decode()

    def start_relay(self, witness, on_request):
        """The witness at another address, where `on_request` gets each body first."""
        post = self.post

        class Relay(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"])).decode()
                on_request(body)
                status, reply = post(witness, body)
                self.send_response(status)
                self.end_headers()
                self.wfile.write(reply.encode())

        relay = self.use(lab.HttpListener(Relay, namespace="laptop"))
        return f"{witness.partition('@')[0]}@http://{relay.endpoint}/"

    def log_note(self, name):
        return self.members(name)["log.tlog-proof"].decode().partition("\n\n")[2]

    def assurance(self, quorum, *outside):
        witnesses = [{"key": witness.partition("@")[0], "own": False} for witness in outside]
        self.write("team.json", json.dumps({"version": 1, "signers": [self.key()],
                                            "witnesses": witnesses, "quorum": quorum}))
        return self.findings(trust="team.json")["assurance"]

    def test_the_trust_file_decides_the_assurance(self):
        one, two, absent = (self.start_witness(name) for name in ("one", "two", "absent"))
        self.record()
        self.export("job", "--witness", one, "--witness", two)
        self.assertEqual(self.findings()["assurance"], "local")
        self.assertEqual(self.assurance(2, one, two, absent), "witnessed")
        self.verify("job", "--require", "witnessed", trust="team.json")
        self.assertEqual(self.assurance(2, one, absent), "dev")
        self.verify("job", "--require", "witnessed", trust="team.json", code=1)

    def test_a_rewritten_history_is_refused_whatever_its_length(self):
        witness = self.start_witness()
        for name in ("first", "second"):
            self.record(name)
            self.export(name, "--witness", witness)
        self.witness.close()
        witness = self.start_witness()
        for name in ("runs.log", "checkpoint"):
            (self.state / "signer" / name).unlink()
        for name in ("shortest", "shorter", "as-long", "longer"):
            self.record(name)
            refused = self.export(name, "--witness", witness, code=124)
            self.assertIn("must have been rewritten", refused.stderr)
            self.assertFalse((self.work / f"{name}.pstn").exists())
            self.export(name)  # A refused export seals nothing, so this is what lengthens the log.

    def test_concurrent_exports_are_all_cosigned(self):
        witness = self.start_witness()
        names = [f"job{number}" for number in range(5)]
        for name in names:
            self.record(name)
        exports = [self.start_postern("export", name, "--witness", witness) for name in names]
        for name, export in zip(names, exports):
            self.assert_code(export.wait(), 0)
            self.assertEqual(self.findings(name)["assurance"], "local")

    def test_an_export_that_another_overtakes_is_cosigned_at_the_later_size(self):
        witness, asked, overtaken = self.start_witness(), threading.Event(), threading.Event()
        relay = self.start_relay(witness, lambda _: (asked.set(), overtaken.wait(60)))
        self.addCleanup(overtaken.set)
        self.record("slow")
        self.record("quick")
        slow = self.start_postern("export", "slow", "--witness", relay)
        self.assertTrue(asked.wait(60))
        self.export("quick", "--witness", witness)
        overtaken.set()
        self.assert_code(slow.wait(), 0)
        self.assertEqual(self.findings("slow")["assurance"], "local")

    def test_a_missing_stranger_or_false_witness_fails_the_export(self):
        stranger = self.key(env={"XDG_STATE_HOME": str(self.home / "stranger")})
        key, _, url = self.start_witness().partition("@")
        other = self.start_witness("other", log=stranger)
        self.edit_in_box()
        before = self.saved("events.jsonl").read_bytes()
        for words, witness in (("does not know this signer", other),
                               ("no good cosignature", f"{other.partition('@')[0]}@{url}"),
                               ("cannot reach", f"{key}@http://127.0.0.1:{lab.new_port()}")):
            self.assertIn(words, self.export("job", "--witness", witness, code=124).stderr)
        self.assertEqual(self.saved("events.jsonl").read_bytes(), before)
        self.assertEqual(list(self.work.iterdir()), [])
        self.assert_apply_is_recorded()

    def test_the_protocols_statuses(self):
        witness = self.start_witness()
        self.record()
        self.export()
        note = self.log_note("job")
        root = note.split("\n")[2]
        for status, body in ((400, "nonsense"), (400, f"old 3\n\n{note}"),
                             (400, f"old 0\n\n{note}x"), (404, f"old 0\n\nother-{note}"),
                             (403, "old 0\n\n" + note.replace("\n2\n", "\n3\n")),
                             (409, f"old 1\n\n{note}"), (422, f"old 0\n{root}\n\n{note}"),
                             (413, "x" * 16385), (200, f"old 0\n\n{note}"),
                             (200, f"old 2\n\n{note}")):
            self.assertEqual(self.post(witness, body)[0], status, body[:200])
        self.assertEqual(self.post(witness, f"old 0\n\n{note}"), (409, "2\n"))
        self.assertEqual(self.post(witness, "", method="GET")[0], 405)
        self.assertEqual(self.post(witness, "", path="/")[0], 404)

    def test_go_accepts_the_consistency_proof_that_export_sends(self):
        bodies = []
        relay = self.start_relay(self.start_witness(), bodies.append)
        for name in ("a", "b", "c", "d"):
            self.record(name)
            if name in "bd":
                self.export(name, "--witness", relay)
        # Each export asks before its seal and after it.
        self.assertEqual([body.split("\n")[0] for body in bodies],
                         ["old 0", "old 0", "old 2", "old 0", "old 3", "old 0", "old 5"])
        self.crosscheck("growth", self.key(), self.log_note("b"), bodies[4])
