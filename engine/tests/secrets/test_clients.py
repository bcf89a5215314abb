"""Unmodified clients trust the run's authority, and their placeholder arrives as the value."""

import base64
import shutil
import subprocess

import lab
from engine.tests.secrets.case import CURL, VALUE, Ok, SecretCase
from harness.results import ROOT
from matrix.agents import standin

GO_CLIENT = ROOT / "build/go-client"
JAVA = """
import java.net.URI;
import java.net.http.*;

class Get {
    public static void main(String[] urls) throws Exception {
        for (String url : urls) {
            var request = HttpRequest.newBuilder(URI.create(url));
            if (url.contains("example"))
                request.header("Authorization", "Bearer " + System.getenv("KEY"));
            System.out.print(HttpClient.newHttpClient()
                .send(request.build(), HttpResponse.BodyHandlers.ofString()).body());
        }
    }
}
"""


class Clients(SecretCase):
    def test_curl_over_each_way_in_and_each_protocol(self):
        ways = ["--http1.1", "--http2", "--http1.1 --noproxy '*'", "--tls-max 1.2", "--no-alpn"]
        run = self.box("; ".join(f"{CURL} {way} https://example.test/" for way in ways))
        self.assertEqual(run.stdout, "hello from example.test\n" * 5)
        self.assertEqual(self.credentials_seen(), [f"Bearer {VALUE}"] * 5)
        self.assertEqual([request.protocol for request in self.since.requests()],
                         ["HTTP/1.1", "HTTP/2.0", "HTTP/1.1", "HTTP/2.0", "HTTP/1.1"])
        self.assertEqual([use["name"] for use in run.of("secret.use")], ["KEY"] * 5)
        self.assert_adds_up(run, opened=5)

    def test_python_with_strict_verification_and_wget(self):
        lab.need("wget")
        lab.need_module("requests")
        self.write("get.py", """
import os, ssl, urllib.request, requests
headers = {"Authorization": "Bearer " + os.environ["KEY"]}
strict = ssl.create_default_context()
strict.verify_flags |= ssl.VERIFY_X509_STRICT
urllib.request.urlopen(urllib.request.Request("https://example.test/", headers=headers),
                       context=strict).read()
requests.get("https://example.test/", headers=headers).raise_for_status()
""")
        self.box('python3 get.py && wget -qO- --header "Authorization: Bearer $KEY" '
                 "https://example.test/")
        self.assertEqual(self.credentials_seen(), [f"Bearer {VALUE}"] * 3)

    def test_node(self):
        lab.need("node")
        run = self.box(["node", "-e", """
            fetch("https://example.test/", {headers: {authorization: `Bearer ${process.env.KEY}`}})
                .then(response => response.text()).then(console.log)"""])
        self.assertIn("hello from example.test", run.stdout)
        self.assertEqual(self.credentials_seen(), [f"Bearer {VALUE}"])

    def test_go(self):
        lab.need("go")
        shutil.copy(GO_CLIENT, self.work)
        run = self.box("./go-client")
        self.assertEqual(run.stdout, "HTTP/2.0 200\n")
        self.assertEqual(self.credentials_seen(), [f"Bearer {VALUE}"])

    def test_java_trusts_both_the_run_and_the_system(self):
        lab.need("java")
        self.write("Get.java", JAVA)
        run = self.box("java -XX:TieredStopAtLevel=1 Get.java https://example.test/ "
                       "https://other.test/", "--allow", "other.test", timeout=110)
        self.assertEqual(run.stdout, "hello from example.test\nhello from other.test\n")
        self.assertEqual(self.credentials_seen()[0], f"Bearer {VALUE}")

    def test_git_pushes_and_clones_with_the_placeholder_inside_basic(self):
        remote = self.folder / "remote/app.git"
        subprocess.run(["git", "init", "-qb", "main", "--bare", remote], check=True)
        login = base64.b64encode(f"user:{VALUE}".encode()).decode()
        standin.serve(self, "git.test", standin.Git, root=remote.parent,
                      authorization=f"Basic {login}")
        self.box("""set -e; cd /tmp; git init -qb main one; head -c 2000000 /dev/urandom > one/big
            git -C one add big; git -C one -c user.name=A -c user.email=a@a.test commit -qm Big
            git -C one push -q "https://user:$KEY@git.test/app.git" main
            git clone -q "https://user:$KEY@git.test/app.git" two; cmp one/big two/big""",
                 host="git.test")
        self.assertEqual(subprocess.check_output(["git", "-C", remote, "log", "--format=%s"]),
                         b"Big\n")


class Certificates(SecretCase):
    SHOW = "leaf() { openssl s_client -connect $1:443 -servername $1 </dev/null 2>/dev/null; }; "

    def test_the_chain_is_strict_and_constrained_and_other_hosts_are_left_alone(self):
        run = self.box(self.SHOW + """set -e
            leaf example.test | openssl verify -x509_strict -purpose sslserver \
                -verify_hostname example.test -no-CApath -CAfile "$NODE_EXTRA_CA_CERTS"
            openssl x509 -in "$NODE_EXTRA_CA_CERTS" -noout -text
            leaf other.test | openssl x509 -noout -issuer
            ! grep -r "PRIVATE KEY" "$(dirname "$SSL_CERT_FILE")"
            """, "--allow", "other.test")
        self.assertRegex(run.stdout, r"Name Constraints: critical\s+Permitted:\s+DNS:example.test"
                                     r"\s+Excluded:\s+IP:0.0.0.0/0.0.0.0\s+IP:0:0:0:0:0:0:0:0/")
        self.assertIn("ecdsa-with-SHA256", run.stdout)
        self.assertRegex(run.stdout, "issuer=CN ?= ?Postern lab CA")

    def test_each_run_has_its_own_authority_and_placeholder(self):
        first, second = (self.box('echo "$KEY"; sha256sum < "$NODE_EXTRA_CA_CERTS"').stdout.split()
                         for _ in range(2))
        self.assertRegex(first[0], "^postern-placeholder-[0-9a-f]{32}$")
        self.assertNotEqual(first[0], second[0])
        self.assertNotEqual(first[1], second[1])

    def test_an_address_can_be_bound(self):
        self.box(f"{CURL} https://{lab.addresses.WEB}/", host=lab.addresses.WEB)
        self.assertEqual(self.credentials_seen(), [f"Bearer {VALUE}"])

    def serve_with(self, certificate):
        heard = []
        handler = type("Heard", (Ok,), {"heard": heard})
        self.add_name("api.test", self.use(lab.HttpListener(handler, port=443,
                                                            tls=certificate)).address)
        return heard

    def company_certificate(self):
        made = lab.certificates.Certificate(self.folder / "company.pem", self.folder / "key.pem")
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-noenc", "-subj", "/CN=Company", "-addext",
                        "subjectAltName=DNS:api.test", "-out", made.path, "-keyout", made.key],
                       check=True, capture_output=True)
        return made

    def test_a_server_with_an_unknown_root_gets_nothing_until_ca_names_it(self):
        certificate = self.company_certificate()
        heard = self.serve_with(certificate)
        run = self.box(f"{CURL} -k https://api.test/", host="api.test", code=35)
        self.assertIn("--ca FILE", run.one("inspect.error")["error"])
        self.assertIn("certificate is refused", run.stderr)
        self.assertEqual((heard, run.of("secret.use")), ([], []))
        self.box(f"{CURL} https://api.test/", "--ca", certificate.path, host="api.test")
        self.assertEqual(heard[0].headers["Authorization"], f"Bearer {VALUE}")

    def test_a_server_with_another_name_gets_nothing(self):
        heard = self.serve_with(lab.certificate("elsewhere.test"))
        run = self.box(f"{CURL} -k https://api.test/", host="api.test", code=35)
        self.assertIn("hostname mismatch", run.one("inspect.error")["error"])
        self.assertEqual(heard, [])

    def test_ca_serves_a_job_with_no_secret_behind_each_wall(self):
        certificate = self.company_certificate()
        self.serve_with(certificate)
        job = ["--allow", "api.test", "--allow", "example.test", "--",
               "curl", "-sS", "https://example.test/", "https://api.test/"]
        self.postern("guard", *job, code=60)
        for command in ("guard", "box"):
            run = self.postern(command, "--ca", certificate.path, *job, code=0)
            self.assertEqual(run.stdout, "hello from example.test\nok\n")

    def test_inspect_all_needs_no_secret(self):
        run = self.postern("guard", "--allow", "other.test", "--inspect", "all", "--", "sh", "-c",
                           self.SHOW + "leaf other.test | openssl x509 -noout -issuer; "
                           "curl -sS -r 0-4 https://other.test/files/1k | wc -c", code=0)
        self.assertRegex(run.stdout, "Postern run authority.*\n5\n")
