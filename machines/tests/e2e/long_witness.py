"""A witness that others wrote: litewitness, of Debian's torchwood. `make distro-check` runs it."""

import base64
import hashlib
import json

import lab
from engine.tests.verify.recorded import RecordCase
from matrix import sshd

NAME = "outside.test/witness"
COSIGNATURE_TYPE = b"\x04"


class Litewitness(RecordCase):
    def setUp(self):
        super().setUp()
        lab.need("litewitness", "witnessctl")
        key, agent = sshd.make_key(self, "witness"), self.home / "agent"
        sshd.start_agent(self, key, agent)
        self.vkey = verifier_key(base64.b64decode(sshd.public(key).split()[1])[-32:])
        database, signer, port = self.home / "witness.db", self.key(), lab.new_port()
        log = ("-db", database, "-origin", signer.partition("+")[0])
        self.command("witnessctl", "add-log", *log, code=0)
        self.command("witnessctl", "add-key", *log, "-key", signer, code=0)
        fingerprint = self.command("ssh-keygen", "-lf", key, code=0).stdout.split()[1]
        self.use(lab.Server(lab.as_user([
            "litewitness", "-name", NAME, "-key", fingerprint, "-ssh-agent", agent, "-db", database,
            "-listen", f"127.0.0.1:{port}"]), port, "127.0.0.1", "laptop"))
        self.witness = ("--witness", f"{self.vkey}@http://127.0.0.1:{port}")
        self.write("team.json", json.dumps({"version": 1, "signers": [signer], "quorum": 1,
                                            "witnesses": [{"key": self.vkey, "own": False}]}))

    def cosigned(self, name):
        self.record(name)
        self.export(name, *self.witness)

    def demand_witness(self, name, code=0):
        return self.verify(name, "--require", "witnessed", trust="team.json", code=code)

    def test_it_cosigns_a_growing_log_and_verify_accepts_that(self):
        for name in ("first", "second", "third"):
            self.cosigned(name)
            self.assertIn("Integrity: VERIFIED", self.demand_witness(name).stdout)
        self.record("unseen")
        self.export("unseen")
        self.demand_witness("unseen", code=1)

    def test_verify_refuses_its_cosignature_with_one_bit_changed(self):
        self.cosigned("job")
        members = self.members()
        self.pack("repacked", members.items())
        self.demand_witness("repacked")
        before, mark, encoded = members["log.tlog-proof"].rpartition(f"— {NAME} ".encode())
        self.assertTrue(mark, "the bundle holds no cosignature")
        changed = bytearray(base64.b64decode(encoded))
        changed[20] ^= 1
        members["log.tlog-proof"] = before + mark + base64.b64encode(changed) + b"\n"
        self.pack("changed", members.items())
        self.assertIn("cosignature", self.demand_witness("changed", code=1).stdout)

    def test_it_refuses_a_forked_log_whatever_its_length(self):
        for name in ("first", "second"):
            self.cosigned(name)
        for name in ("runs.log", "checkpoint"):
            (self.state / "signer" / name).unlink()
        for name in ("shortest", "shorter", "as-long", "longer"):
            self.record(name)
            refused = self.export(name, *self.witness, code=124)
            self.assertIn("must have been rewritten", refused.stderr)
            self.assertFalse((self.work / f"{name}.pstn").exists())
            self.export(name)  # A refused export seals nothing, so this is what lengthens the log.


def verifier_key(public):
    """As C2SP's tlog-cosignature spells it."""
    key = COSIGNATURE_TYPE + public
    key_id = hashlib.sha256(f"{NAME}\n".encode() + key).hexdigest()[:8]
    return f"{NAME}+{key_id}+{base64.b64encode(key).decode()}"
