"""The servers that the clients talk to, and the programs and keys that they need."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import lab
from harness.results import ROOT
from matrix.agents import models, standin

from . import mirrors
from .mirrors import GREETING

WEB, GIT, SSH = "mirror.test", "git.test", "ssh.test"
MODEL = "generativelanguage.googleapis.com"
PROGRAMS = Path(__file__).parent / "programs"
CONDA_PROGRAMS = ROOT / "build/compat/tools/bin"
DEBIAN_MAVEN = Path("/usr/share/maven-repo")
SETUP_SECONDS = 300
JAVA_TRUST = "/etc/ssl/lab-java-trust"  # in the lab's own copy of /etc


class FetchingModel(models.Gemini):
    """Asks for web_fetch, cannot fetch the page itself, and repeats the greeting once shown it."""

    def part_for(self, asked: models.Json) -> models.Json:
        said = json.dumps(asked["contents"])
        if GREETING in said:
            return {"text": GREETING}
        if "urlContext" in json.dumps(asked.get("tools")):
            return {"text": ""}
        if '"functionResponse"' in said:
            return {"text": json.dumps(asked["contents"][-1])}
        return {"functionCall": {"name": "web_fetch",
                                 "args": {"prompt": f"Read https://{WEB}/greeting"}}}


class Stage(ExitStack):
    """A client's method sets up its server, and puts what it needs to have in `kit`."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(prefix="compat-", dir=lab.SCRATCH))
        self.folder.chmod(0o755)
        self.root, self.kit = self.folder / "www", self.folder / "kit"
        mirrors.put(self.root, {
            "greeting": GREETING + "\n",
            "page.html": "<p id=p></p><script>const r = new XMLHttpRequest();"
                         "r.open('GET', '/greeting', false); r.send();"
                         "p.textContent = r.responseText</script>"})
        self.enter_context(lab.Site(WEB, root=self.root))

    def new_kit(self) -> None:
        shutil.rmtree(self.kit, ignore_errors=True)
        self.kit.mkdir()

    def run(self, *argv: str | Path) -> None:
        done = subprocess.run(argv, cwd=self.kit, capture_output=True, text=True, check=False,
                              timeout=SETUP_SECONDS, env={**os.environ, "HOME": str(self.folder)})
        if done.returncode != 0:
            raise lab.LabError(f"{argv[0]} failed: {done.stderr}")

    def add_name(self, name: str, address: str) -> None:
        lab.dns.add(name, address)
        self.callback(lab.dns.remove, name)

    def plain(self) -> None:
        """The web server is enough."""

    def libcurl(self) -> None:
        self.run("cc", "-o", "fetch", PROGRAMS / "fetch.c", "-lcurl")

    def go(self) -> None:
        self.run("go", "build", "-o", "fetch", PROGRAMS / "fetch.go")

    def java(self) -> None:
        self.run("javac", "-d", ".", PROGRAMS / "Fetch.java")
        self._trust_for_java()

    def _trust_for_java(self) -> None:
        Path(JAVA_TRUST).unlink(missing_ok=True)
        self.run("keytool", "-importcert", "-noprompt", "-file", lab.CA, "-keystore", JAVA_TRUST,
                 "-storepass", "made-up")

    def forkserver(self) -> None:
        shutil.copy(PROGRAMS / "forked_fetch.py", self.kit)

    def chromium(self) -> None:
        (self.kit / "nssdb").mkdir()
        self.run("certutil", "-d", "sql:nssdb", "-N", "--empty-password")
        self.run("certutil", "-d", "sql:nssdb", "-A", "-t", "C,,", "-n", "lab", "-i", lab.CA)

    def pip(self) -> None:
        mirrors.add_pypi(self.root)

    def npm(self) -> None:
        mirrors.add_npm(self.root, f"https://{WEB}")

    def pnpm(self) -> None:
        self.npm()
        mirrors.put(self.kit, {"package.json": json.dumps({
            "dependencies": {"greeting": "1.0.0"},
            "scripts": {"build": "node node_modules/greeting"}})})

    def uv(self) -> None:
        self.pip()
        mirrors.put(self.kit, {"pyproject.toml": '[project]\nname = "job"\nversion = "1"\n'
                                                 'dependencies = ["greeting"]\n'})

    def cargo(self) -> None:
        mirrors.add_crates(self.root, f"https://{WEB}")
        mirrors.put(self.kit, {
            ".cargo/config.toml": '[source.crates-io]\nreplace-with = "lab"\n'
                                  f'[source.lab]\nregistry = "sparse+https://{WEB}/crates/"\n',
            "Cargo.toml": mirrors.CARGO_MANIFEST.format("job") + '[dependencies]\ngreeting = "1"\n',
            "src/main.rs": 'fn main() { println!("{}", greeting::TEXT); }\n'})

    def go_build(self) -> None:
        mirrors.add_go(self.root)
        mirrors.put(self.kit, {
            "go.mod": "module job\n\nrequire lab.test/greeting v1.0.0\n",
            "main.go": 'package main\n\nimport "lab.test/greeting"\n\n'
                       "func main() { println(greeting.Text) }\n"})

    def maven(self) -> None:
        """The mirror has Debian's build of the compiler's plugin, and all that it needs."""
        self.run("cp", "-rsL", DEBIAN_MAVEN, self.root / "maven")
        library, sources = self.root / "maven/lab/greeting/1", self.folder / "java"
        pom = ("<project><modelVersion>4.0.0</modelVersion><groupId>lab</groupId>"
               "<artifactId>{}</artifactId><version>1</version>{}</project>")
        mirrors.put(library, {"greeting-1.pom": pom.format("greeting", "")})
        mirrors.put(sources, {"Greeting.java":
                              f'class Greeting {{ static final String TEXT = "{GREETING}"; }}'})
        self.run("javac", sources / "Greeting.java")
        self.run("jar", "cf", library / "greeting-1.jar", "-C", sources, "Greeting.class")
        mirrors.put(self.kit, {
            "settings.xml": "<settings><mirrors><mirror><id>lab</id><mirrorOf>*</mirrorOf>"
                            f"<url>https://{WEB}/maven</url></mirror></mirrors></settings>",
            "pom.xml": pom.format("job", "<dependencies><dependency><groupId>lab</groupId>"
                                  "<artifactId>greeting</artifactId><version>1</version>"
                                  "</dependency></dependencies>"),
            "src/main/java/Job.java": "class Job { public static void main(String[] words) "
                                      "{ System.out.println(Greeting.TEXT); } }"})
        self._trust_for_java()

    def gemini(self) -> None:
        self.add_name(MODEL, self.enter_context(standin.listen(MODEL, FetchingModel, [])).address)
        mirrors.put(self.kit, {"settings.json": json.dumps({
            "privacy": {"usageStatisticsEnabled": False}})})

    def apt(self) -> None:
        mirrors.add_apt(self.root)
        mirrors.put(self.kit, {"sources.list": f"deb [trusted=yes] http://{WEB}/apt ./\n"
                                               f"deb [trusted=yes] https://{WEB}/apt/ ./\n"})

    def _repository(self, name: str) -> Path:
        path = self.folder / name
        mirrors.put(path, {"greeting": GREETING + "\n"})
        author = "-c user.name=lab -c user.email=lab@example.test"
        for words in ("init", "add .", f"{author} commit -m first"):
            self.run("git", "-C", path, *words.split())
        return path

    def git_https(self) -> None:
        server = standin.listen(GIT, standin.Git, [], root=self._repository("project").parent)
        self.add_name(GIT, self.enter_context(server).address)

    def git_ssh(self) -> None:
        repository, address = self._repository("shared"), lab.new_address()
        lab.give(repository, lab.SECOND_USER_ID)
        for key in (self.kit / "key", self.folder / "host_key"):
            self.run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", key)
        shutil.copy(self.kit / "key.pub", self.folder)
        mirrors.put(self.kit, {"known_hosts": f"{SSH} {(self.folder / 'host_key.pub').read_text()}",
                               "url": f"bob@{SSH}:{repository}"})
        Path("/run/sshd").mkdir(exist_ok=True)
        settings = (f"ListenAddress={address}", f"HostKey={self.folder}/host_key", "PidFile=none",
                    f"AuthorizedKeysFile={self.folder}/key.pub", "StrictModes=no", "UsePAM=no")
        self.enter_context(lab.Server(["/usr/sbin/sshd", "-De", "-f", "/dev/null",
                                       *(f"-o{each}" for each in settings)], 22, address))
        self.add_name(SSH, address)
