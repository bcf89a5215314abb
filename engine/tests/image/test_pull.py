"""postern image pull: against docker-registry, and against a stand-in that misbehaves."""

import base64
import json
import subprocess
import time
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

import lab
from engine.tests.image.case import (DOCKER, Image, ImageCase, Registry, digest_of, file, index_of,
                                     programs)
from lab import addresses, office

SMALL = Image([file("a", "1"), file("b", "1")], [file(".wh.a"), file("b", "2")])
LAYER = [*SMALL.blobs][1]


class PullCase(ImageCase):
    def serve(self, name, answer, keys=None):
        """answer(request) gives (status, headers, body). Returns the list of its requests."""
        heard = []

        class Handler(BaseHTTPRequestHandler):
            protocol_version, wbufsize = "HTTP/1.1", -1

            def do_GET(self):
                heard.append((self.path, self.headers))
                status, headers, body = answer(self)
                self.send_response_only(status)
                for key, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(key, str(value))
                self.end_headers()
                self.wfile.write(body)

            do_POST = do_GET

        listener = self.use(lab.HttpListener(Handler, port=443, tls=keys or lab.certificate(name)))
        self.add_name(name, listener.address)
        return heard


def encode(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class RealRegistry(PullCase):
    @classmethod
    def setUpClass(cls):
        # Private, to show that the host which the user names need not pass the floor.
        cls.registry = Registry("registry.test", private=True)
        cls.addClassCleanup(cls.registry.close)
        cls.small = cls.registry.push("team/small", "1", SMALL)

    def test_by_tag_and_by_digest(self):
        run = self.image("pull", self.small, saying="layer 2 of 2")
        self.assertEqual((run.stdout.strip(), self.contents(run)), (SMALL.digest, {"b": "2"}))
        pinned = f"registry.test/team/small@{SMALL.digest}"
        self.assertNotIn("layer", self.image("pull", pinned).stderr)
        self.assertEqual(self.listed(), {self.small: SMALL.digest, pinned: SMALL.digest})
        self.image("pull", "registry.test/team/small:2", code=121, saying="manifest unknown")

    def test_an_index_gives_the_image_for_this_machine(self):
        other = Image([file("a", "other")], types=DOCKER, architecture="s390x")
        ours = Image([file("a", "ours")], types=DOCKER)
        self.registry.push("many", "other", other)
        self.registry.push("many", "ours", ours)
        run = self.image("pull", self.registry.push_manifest(
            "many", "all", index_of(other.descriptor, ours.descriptor)))
        self.assertEqual((run.stdout.strip(), self.contents(run)), (ours.digest, {"a": "ours"}))
        self.image("pull", "registry.test/many:other", code=121, saying="is for linux/s390x")

    def test_pulls_at_once_fetch_the_image_once(self):
        pulls = [self.start_postern("image", "pull", self.small) for _ in range(4)]
        runs = [pull.wait() for pull in pulls]
        self.assertEqual([(run.code, self.contents(run)) for run in runs], [(0, {"b": "2"})] * 4)
        self.assertEqual(sum("layer 1 of 2" in run.stderr for run in runs), 1)

    def test_tokens_and_redirects_with_docker_hubs_names(self):
        signer = lab.certificate("auth.test")
        der = subprocess.check_output(["openssl", "x509", "-in", signer.path, "-outform", "der"])

        def issue(request):
            query = parse_qs(urlsplit(request.path).query)
            kind, name, action = query["scope"][0].split(":")
            text = ".".join(encode(json.dumps(part).encode()) for part in (
                {"alg": "ES256", "typ": "JWT", "x5c": [base64.b64encode(der).decode()]},
                {"iss": "lab", "aud": query["service"][0], "exp": int(time.time()) + 600,
                 "access": [{"type": kind, "name": name, "actions": [action]}]}))
            signed = subprocess.check_output(["openssl", "dgst", "-sha256", "-sign", signer.key],
                                             input=text.encode())
            r, s = signed[4:4 + signed[3]], signed[6 + signed[3]:]
            raw = b"".join(int.from_bytes(n, "big").to_bytes(32, "big") for n in (r, s))
            return 200, {}, json.dumps({"token": f"{text}.{encode(raw)}"}).encode()

        self.registry.push("library/small", "latest", SMALL)
        asked = self.serve("auth.test", issue, signer)
        self.use(lab.Site("blobs.test", root=self.registry.storage))
        self.use(Registry("registry-1.docker.io", storage=self.registry.storage, more={
            "auth": {"token": {"realm": "https://auth.test/token", "service": "the lab, & co",
                               "issuer": "lab", "rootcertbundle": str(lab.CA)}},
            "middleware": {"storage": [{"name": "redirect",
                                        "options": {"baseurl": "https://blobs.test/"}}]}}))
        self.assertEqual(self.contents(self.image("pull", "small")), {"b": "2"})
        self.assertEqual(len(asked), 1)
        self.assertEqual([each.headers.get("authorization") for each in self.since.requests()],
                         [None] * 3)

    def test_a_box_pulls_once_by_its_own_path(self):
        office.start()
        public = self.use(Registry("public.test", storage=self.registry.storage))
        public.push("shell", "1", Image(programs("sh"), compress=bytes))
        self.add_name("public.test", public.address, office_only=True)
        link = self.use(lab.Capture())
        proxy = f"socks5h://{office.USER}:{office.PASSWORD}@{office.SOCKS_WITH_PASSWORD}"
        for pulled in (True, False):
            run = self.box("echo ran", "--image", "public.test/shell:1", "--proxy", proxy)
            self.assertEqual((run.stdout, run.one("run.start")["image_pulled"]), ("ran\n", pulled))
            self.assertEqual({(each["host"], each["address"], each["path"])
                              for each in run.of("image.request")},
                             {("public.test", "public.test", "proxy")} if pulled else set())
        self.assertEqual({each.destination for each in link.since() if each.syn},
                         {addresses.OFFICE})

    def test_a_pull_that_a_run_causes_is_in_its_record(self):
        shell = Image(programs("sh"), compress=bytes)
        self.registry.push("shell", "1", shell)
        link = self.use(lab.Capture())
        run = self.box("true", "--image", "registry.test/shell:1")
        requests = run.of("image.request")
        self.assertEqual({(each["address"], each["port"]) for each in requests},
                         set(link.dialled()))
        self.assertEqual({each["host"] for each in requests}, {"registry.test"})
        self.assertLessEqual({len(blob) for blob in shell.blobs.values()},
                             {each["bytes_down"] for each in requests if each["status"] == 200})
        self.assertEqual([each["type"] for each in run.events[:len(requests) + 2]],
                         ["run.start", *["image.request"] * len(requests), "process.start"])

    def test_so_is_one_that_fails(self):
        link = self.use(lab.Capture())
        run = self.box("echo ran", "--image", "registry.test/absent:1", "--name", "job", code=121)
        requests = run.of("image.request")
        self.assertEqual({(each["address"], each["port"]) for each in requests},
                         set(link.dialled()))
        self.assertEqual([each["type"] for each in run.events],
                         ["run.start", *["image.request"] * len(requests), "run.end"])
        self.assertEqual((run.stdout, requests[-1]["status"], run.one("run.end")["code"]),
                         ("", 404, 121))
        self.postern("export", "job", code=0)
        said = self.postern("verify", "job.pstn", "--trust", "job.trust.json", code=0).stdout
        self.assertIn("No job ran", said)
        self.postern("rm", "job", code=0)

    def test_a_box_does_not_look_up_a_registry_that_it_denies(self):
        self.refused("--image", self.small, "--deny", "registry.test", saying="deny rule")
        self.assertEqual(self.since.names(), set())
        run = self.box("true", "--image", "absent.test/a", code=123)
        self.assertIn("cannot resolve absent.test", run.stderr)


def honest(request):
    name = request.path.rpartition("/")[2]
    return 200, {}, SMALL.manifest if "/manifests/" in request.path else SMALL.blobs[name]


def on_layer(answer):
    return lambda request: answer(request) if LAYER in request.path else honest(request)


def challenge(realm):
    return 401, {"WWW-Authenticate": f'Basic realm="x", Bearer realm="{realm}"'}, b""


class StandIn(PullCase):
    def setUp(self):
        super().setUp()
        self.answer = honest
        self.heard = self.serve("odd.test", lambda request: self.answer(request))

    def pull(self, *flags, name="odd.test/a", **options):
        return self.image("pull", name, *flags, **options)

    def test_each_kind_of_path_is_taken_and_the_environments_is_not(self):
        office.start()
        for proxy in (f"socks5://{office.SOCKS}",
                      f"http://{office.USER}:{office.PASSWORD}@{office.HTTP_WITH_PASSWORD}"):
            link = self.use(lab.Capture())
            self.pull("--proxy", proxy, env={"no_proxy": "*"})
            self.assertEqual({each.destination for each in link.since() if each.syn},
                             {addresses.OFFICE})
        self.pull("--proxy", f"http://{addresses.REFUSING}:3128", code=123)
        self.pull(env={"https_proxy": f"http://{addresses.REFUSING}:3128"}, saying="goes direct")

    def test_an_unknown_authority_needs_ca(self):
        keys = type(lab.certificate("own.test"))(self.work / "own.pem", self.work / "own.key")
        self.command("openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-subj",
                     "/CN=own.test", "-out", keys.path, "-keyout", keys.key, code=0)
        heard = self.serve("own.test", on_layer(
            lambda request: (307, {"Location": f"https://odd.test{request.path}"}, b"")), keys)
        self.pull(name="own.test/a", code=123, saying="--ca")
        self.assertEqual(heard, [])
        self.box("true", "--image", "own.test/a", "--ca", keys.path, code=127)
        self.pull("--ca", keys.path, name="own.test/a")

    def test_what_differs_from_its_digest_is_not_kept(self):
        data = SMALL.blobs[LAYER]
        # Only the time in gzip's header differs, so it unpacks to the right layer.
        self.answer = on_layer(lambda _: (200, {}, data[:4] + b"\1" + data[5:]))
        self.pull(code=121, saying="damaged or replaced")
        self.answer = on_layer(lambda _: (200, {}, data + b"more"))
        self.pull(code=121, saying="bytes expected")
        self.assert_nothing_kept()

    def test_a_pinned_digest_is_not_taken_on_trust(self):
        self.pull(name=f"odd.test/a@{digest_of(b'another')}", code=121, saying="another manifest")
        self.assert_nothing_kept()

    def test_redirects_and_token_servers_must_pass_the_floor(self):
        for host in ("private.test", "mixed.test", "private-nat64.test", "metadata.test",
                     addresses.PRIVATE, addresses.LAPTOP_PUBLIC):
            for answer in ((307, {"Location": f"https://{host}/"}, b""),
                           challenge(f"https://{host}/")):
                self.answer = lambda _: answer
                self.pull(code=121, saying="if you trust it, add --allow-private")
        self.assertEqual((self.since.requests(), self.since.arrivals()), ([], []))
        self.answer = lambda _: (307, {"Location": "https://private.test/"}, b"")
        self.pull("--allow-private", "private.test", code=121, saying="not valid JSON")

    def test_the_address_that_was_judged_is_the_one_dialled(self):
        self.add_name("turns.example.test", addresses.WEB, then=[addresses.PRIVATE])
        self.answer = lambda _: (307, {"Location": "https://turns.example.test/"}, b"")
        self.pull(code=121, saying="not valid JSON")
        self.assertEqual([request.address for request in self.since.requests()], [addresses.WEB])

    def test_only_https_is_followed_and_not_for_ever(self):
        for url in ("http://example.test/", "file:///etc/passwd"):
            for answer in ((307, {"Location": url}, b""), challenge(url)):
                self.answer = lambda _: answer
                self.pull(code=121, saying="not HTTPS")
        self.assertEqual(self.since.requests(), [])
        self.heard.clear()
        self.answer = lambda request: (302, {"Location": "again?a=b@c"}, b"")
        self.pull(code=123, saying="more than 5 redirects")
        self.assertEqual([path for path, _ in self.heard][1:], ["/v2/a/manifests/again?a=b@c"] * 5)

    def test_a_token_is_renewed_and_goes_to_the_registry_alone(self):
        tokens = iter(["first", "second"])

        def answer(request):
            if request.path.startswith("/token"):
                return 200, {}, json.dumps({"access_token": next(tokens)}).encode()
            wanted = "Bearer first" if "/manifests/" in request.path else "Bearer second"
            if request.headers["Authorization"] != wanted:
                return challenge("https://odd.test/token")
            return 307, {"Location": f"https://store.odd.test{request.path}"}, b""

        self.answer, stored = answer, self.serve("store.odd.test", honest)
        self.pull()
        self.assertEqual([headers["Authorization"] for _, headers in stored], [None] * 4)

    def test_a_registry_that_wants_a_login_is_not_asked_for_ever(self):
        self.answer = lambda _: (401, {"WWW-Authenticate": 'Basic realm="x"'}, b"")
        self.pull(code=121, saying="wants a password; `docker login`")
        self.answer = lambda request: ((200, {}, b'{"token": "t"}') if "/token" in request.path
                                       else challenge("https://odd.test/token"))
        self.pull(code=121, saying="answers 401")
        self.answer = lambda _: (429, {"Retry-After": 3600},
                                 b'{"errors": [{"message": "\\u001b[2J"}]}')
        self.pull(code=123, saying="429 (\\x1b[2J); its rate limit")

    def test_failures_are_tried_again_and_a_cut_download_goes_on(self):
        data = SMALL.blobs[LAYER]
        first = [(503, {}, b"")]
        parts = [(206, {}, data[50:]),
                 (200, {"Content-Length": len(data), "Connection": "close"}, data[:50])]
        later = on_layer(lambda _: parts.pop())
        self.answer = lambda request: first.pop() if first else later(request)
        self.assertEqual(self.contents(self.pull(saying="trying again")), {"b": "2"})
        self.assertEqual([headers["Range"] for path, headers in self.heard if LAYER in path],
                         [None, "bytes=50-"])
