"""Private images: Docker's and podman's logins, and where they may go."""

import base64
import json
from urllib.parse import parse_qs

from engine.tests.image import test_pull
from engine.tests.image.case import Image, Registry, programs
from engine.tests.image.test_pull import SMALL, challenge, honest

PASSWORD = "made-up: pass&word"
BCRYPT_OF_PASSWORD = "$2b$04$qDKAY1paTK5vTOpHNs7sQu7C9vlz9bd06it2w.GuwLsW4rkwbzl7C"
PAIR = base64.b64encode(f"alice:{PASSWORD}".encode()).decode()
DOCKER = ".docker/config.json"


class Logins(test_pull.PullCase):
    def log_in(self, file=DOCKER, **content):
        self.write(self.home / file, "\ufeff" + json.dumps(content, indent=1).replace("\n", "\r\n"))

    def helper(self, script):
        self.write(self.home / "bin/docker-credential-lab", f"#!/bin/sh\n{script}\n", 0o755)
        self.env["PATH"] = f"{self.home}/bin:/usr/bin:/bin"

    def test_a_real_registry_with_a_password(self):
        public = self.use(Registry("open.test"))
        public.push("team/shell", "1", Image(programs("sh"), compress=bytes))
        users = public.storage / "htpasswd"
        users.write_text(f"alice:{BCRYPT_OF_PASSWORD}\n")
        self.use(Registry("closed.test", storage=public.storage,
                          more={"auth": {"htpasswd": {"realm": "lab", "path": str(users)}}}))
        name = "closed.test/team/shell:1"
        self.log_in(auths={key: {"auth": PAIR} for key in (
            "closed.test.evil", "closed.test:444", "closed.test/tea", "closed.test/team/shell/x")})
        self.image("pull", name, code=121, saying="wants a password")
        self.log_in(auths={"closed.test": {"auth": "YTpi"}})
        self.assertIn(f"the login came from {self.home / DOCKER}",
                      self.image("pull", name, code=121, saying="valid login").stderr)
        self.helper(f'[ "$1 $(cat)" = "get closed.test" ] && '
                    f"""echo '{{"Username": "alice", "Secret": "{PASSWORD}"}}'""")
        self.log_in(credHelpers={"closed.test": "lab"})
        run = self.box("set", "--image", name)
        for secret in (PAIR, PASSWORD):
            self.assertNotIn(secret, run.stdout + run.stderr + str(run.events))
        for file, content in (
                (DOCKER, {"auths": {"closed.test": {}}, "credsStore": "lab"}),
                (DOCKER, {"auths": {"https://closed.test/v1/": {"auth": PAIR}}}),
                (".config/containers/auth.json", {"auths": {"closed.test": {"auth": "YTpi"},
                                                            "closed.test/team": {"auth": PAIR}}})):
            self.log_in()
            self.log_in(file, **content)
            self.image("pull", name)

    def test_only_the_registrys_own_token_server_gets_the_login(self):
        def registry(token, realm, otherwise):
            return lambda request: (otherwise(request) if request.headers["Authorization"] == token
                                    else challenge(realm))

        def issue(token):
            return lambda _: (200, {}, json.dumps({"token": token}).encode())

        first = self.serve("first.test", registry(
            "Bearer one", "https://auth.first.test/", lambda request: (
                307, {"Location": "https://second.test" + request.path.replace("/a/", "/b/")},
                b"")))
        own = self.serve("auth.first.test", lambda _: (307, {"Location": "https://on.test/"}, b""))
        onward = self.serve("on.test", issue("one"))
        second = self.serve("second.test",
                            registry("Bearer two", "https://auth.second.test/", honest))
        other = self.serve("auth.second.test", issue("two"))
        self.log_in(auths={"first.test": {"auth": PAIR}, "second.test": {"auth": PAIR}})
        self.assertEqual(self.image("pull", "first.test/a").stdout.strip(), SMALL.digest)
        self.assertEqual([{headers["Authorization"] for _, headers in heard}
                          for heard in (first, own, onward, second, other)],
                         [{None, "Bearer one"}, {f"Basic {PAIR}"}, {None}, {None, "Bearer two"},
                          {None}])
        self.assertIn("repository:b:pull", other[0][0])

    def test_an_identity_token_is_exchanged(self):
        def answer(request):
            if request.command == "POST":
                form = parse_qs(request.rfile.read(int(request.headers["Content-Length"])).decode())
                return 200, {}, json.dumps({"access_token": form["refresh_token"][0]}).encode()
            allowed = request.headers["Authorization"] == "Bearer a&b+c"
            return honest(request) if allowed else challenge("https://odd.test/token")

        self.serve("odd.test", answer)
        self.log_in(auths={"odd.test": {"identitytoken": "a&b+c"}})
        self.image("pull", "odd.test/a")

    def test_a_broken_login_is_named_and_a_public_image_still_comes(self):
        self.serve("odd.test", lambda request: (
            (200, {}, b'{"token": "t"}') if "/token" in request.path else
            honest(request) if request.headers["Authorization"] else
            challenge("https://odd.test/token")))
        self.helper(f"echo '{PASSWORD}'; exit 1")
        for store, cause in (("absent", "cannot run its helper"), ("../x", "one short word"),
                             ("lab", "failed; `echo odd.test | docker-credential-lab get`")):
            self.log_in(credsStore=store)
            self.assertNotIn(PASSWORD, self.image("pull", "odd.test/a", saying=cause).stderr)
        self.write(self.home / DOCKER, "{\r\n" + PAIR)
        self.assertNotIn(PAIR, self.image("pull", "odd.test/a", saying="JSON: line 2 has").stderr)
