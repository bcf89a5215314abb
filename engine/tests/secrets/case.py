"""What the tests of the secrets door share."""

import base64
import urllib.parse

import lab
from matrix.agents import standin

VALUE = "sk-Zq8/Vb+3mN_x7Lr2Ty-Hd5made0up"
MASKED = "*" * len(VALUE)
FORMS = {
    "raw": VALUE,
    "percent": urllib.parse.quote(VALUE, safe=""),
    "json": VALUE.replace("/", "\\/").replace("+", "\\u002b"),
    "hex": VALUE.encode().hex(),
    **{f"base64-{n}": base64.b64encode(b"x" * n + VALUE.encode()).decode() for n in range(3)},
}
CURL = "curl -sS -H \"Authorization: Bearer $KEY\""


class Ok(standin.Handler):
    def answer(self, request):
        self.reply(b"ok\n")


class SecretCase(lab.TestCase):
    def setUp(self):
        super().setUp()
        self.env["REAL"] = VALUE

    def options(self, host="example.test"):
        return ["box", "--allow", host, "--secret", f"KEY=env:REAL@{host}"]

    def box(self, command, *options, host="example.test", code=0, **more):
        """`command` is a shell's text or an argument list. The value must never show."""
        flags = [*self.options(host)[1:], *options]
        run = (super().box(command, *flags, code=code, **more) if isinstance(command, str)
               else self.postern("box", *flags, "--", *command, code=code, **more))
        self.assertNotIn(VALUE[3:19], run.stdout + run.stderr + str(run.events))
        return run

    def credentials_seen(self):
        return [request.headers.get("authorization") for request in self.since.requests()]

    def leaks(self, run):
        return [(leak["name"], leak["what"], leak["where"]) for leak in run.of("secret.leak")]
