"""Real package managers in a box: each follows its mirror, then starts warm with no mirror."""

import shutil

import lab
from engine.tests.box.test_tools import TOKEN, ToolsCase
from matrix.compat import mirrors
from matrix.compat.mirrors import GREETING
from matrix.compat.servers import CONDA_PROGRAMS

PATH = f"/usr/bin:/bin:{CONDA_PROGRAMS}"
ORIGIN = "http://mirror.test"


class RealTools(ToolsCase):
    def setUp(self):
        super().setUp()
        self.root = self.folder_in(lab.SCRATCH, 0o755)
        mirrors.add_pypi(self.root)
        mirrors.add_npm(self.root, ORIGIN)
        self.use(lab.Site("mirror.test", root=self.root))
        self.env["PATH"] = f"{self.home}/.local/bin:{PATH}"

    def need(self, tool):
        if not shutil.which(tool, path=PATH):
            self.skipTest(f"{tool} is not installed")

    def assert_greets(self, script, preset):
        before = self.home_files()
        run = self.box(f"{script}; ! grep -r {TOKEN} ~", "--preset", preset, timeout=90)
        self.assertIn(GREETING, run.stdout)
        self.assertEqual(self.home_files(), before)
        return {event["host"] for event in run.of("connection.attempt")}

    def assert_cold_then_warm(self, script, preset, clean=":"):
        self.assertEqual(self.assert_greets(script.format(offline=""), preset), {"mirror.test"})
        self.command("sh", "-ec", f"{script.format(offline='')}; {clean}", code=0, timeout=90)
        shutil.rmtree(self.root)
        self.assertEqual(self.assert_greets(script.format(offline="--offline"), preset), set())

    def test_go(self):
        self.need("go")
        mirrors.add_go(self.root)
        self.outside(f"go env -w GOPROXY={ORIGIN}/go GOSUMDB=off GOFLAGS=-modcacherw")
        self.assert_cold_then_warm("go mod download lab.test/greeting@v1.0.0;"
                                   "cat $(go env GOMODCACHE)/lab.test/*/text.go", "go-proxy")

    def test_cargo(self):
        self.need("cargo")
        mirrors.add_crates(self.root, ORIGIN)
        self.furnish({".cargo/config.toml": '[source.crates-io]\nreplace-with = "lab"\n'
                      f'[source.lab]\nregistry = "sparse+{ORIGIN}/crates/"\n'
                      f'[registry]\ntoken = "{TOKEN}"\n[alias]\nb2 = "build"\n'})
        self.write("Cargo.toml",
                   mirrors.CARGO_MANIFEST.format("job") + '[dependencies]\ngreeting = "1"\n')
        self.write("src/lib.rs", "extern crate greeting;")
        self.assert_cold_then_warm("cargo b2 -q {offline}; cat ~/.cargo/registry/src/*/*/src/*",
                                   "crates", "rm -r target")

    def test_maven(self):
        self.need("mvn")
        project = ("<project><modelVersion>4.0.0</modelVersion>{}<groupId>lab</groupId>"
                   "<version>1</version><packaging>pom</packaging><artifactId>{}</artifactId>"
                   "<name>{}</name></project>")
        mirrors.put(self.root, {"lab/greeting/1/greeting-1.pom":
                                project.format("", "greeting", GREETING)})
        self.write("pom.xml", project.format(
            "<parent><groupId>lab</groupId><artifactId>greeting</artifactId><version>1</version>"
            "</parent>", "job", "job"))
        self.furnish({".m2/settings.xml": "<settings><servers><server><id>other</id><password>"
                      f"{TOKEN}</password></server></servers><mirrors><mirror><id>lab</id><url>"
                      f"{ORIGIN}</url><mirrorOf>*</mirrorOf></mirror></mirrors></settings>"})
        # Java takes the home from /etc/passwd, where the test's is not.
        self.assert_cold_then_warm("MAVEN_OPTS=-Duser.home=$HOME mvn -q {offline} validate;"
                                   "cat ~/.m2/repository/lab/greeting/1/*.pom", "maven")

    def npm_project(self):
        self.furnish({".npmrc": f"registry={ORIGIN}/npm/\n//other.test/:_authToken={TOKEN}\n"
                      "prefix=~/.local\nupdate-notifier=false\naudit=false\nfund=false\n"})
        self.write("package.json", '{"dependencies": {"greeting": "1.0.0"}}')

    def test_npm_installs_globally(self):
        self.need("npm")
        self.npm_project()
        self.furnish({".local/bin/a": "", ".local/lib/a": ""})
        self.assert_cold_then_warm("npm install -g {offline} greeting;"
                                   "node ~/.local/lib/node_modules/greeting", "npm",
                                   "rm -r ~/.local/lib/node_modules/greeting")

    def test_pnpm(self):
        self.need("pnpm")
        self.npm_project()
        self.assert_cold_then_warm("pnpm install {offline}; node node_modules/greeting;"
                                   "test ! -e .pnpm-store", "npm", "rm -r node_modules")

    def test_pip_installs_for_the_user(self):
        self.need("pip3")
        self.furnish({".local/bin/a": "", ".local/lib/a": "", ".config/pip/pip.conf":
                      f"[global]\nindex-url = http://me:{TOKEN}@mirror.test/simple\n"
                      "trusted-host = mirror.test\nbreak-system-packages = true\n"})
        self.assert_greets("pip3 install -q --user greeting; python3 -m greeting", "pypi")

    def test_uvx(self):
        self.need("uvx")
        self.furnish({".local/bin/a": "", ".local/share/uv/tools/.gitignore": "*",
                      ".config/uv/uv.toml":
                      f'[[index]]\nurl = "{ORIGIN}/simple"\ndefault = true\n'})
        self.assert_cold_then_warm("uvx {offline} --with greeting python -m greeting", "pypi")

    def test_pre_commit(self):
        self.need("pre-commit")
        hooks = self.write(self.folder / "hooks/.pre-commit-hooks.yaml",
                           f"- {{id: a, name: {GREETING}, entry: 'true', language: system}}").parent
        commit = "git init -q; git add -A; git -c user.name=a -c user.email=a@a.test commit -qm a"
        self.outside(f"{commit}; git tag v1", cwd=hooks)
        self.write(".pre-commit-config.yaml",
                   f"repos: [{{repo: {hooks}, rev: v1, hooks: [{{id: a}}]}}]")
        self.outside(f"{commit}; pre-commit run -a")
        self.assert_greets("pre-commit run -a", "github")
