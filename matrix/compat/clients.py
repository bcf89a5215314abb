"""The table of clients. Each script prints GREETING, which it can only get from its server."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.results import ROOT

from .mirrors import apt_script
from .servers import DEBIAN_MAVEN, GIT, JAVA_TRUST, MODEL, SSH, WEB, Stage

URL = f"https://{WEB}/greeting"
SYSTEM_TRUST = "/etc/ssl/certs/ca-certificates.crt"
NODE_TRUST = f"NODE_EXTRA_CA_CERTS={SYSTEM_TRUST}"
JAVA_OPTIONS = f"-Djavax.net.ssl.trustStore={JAVA_TRUST} -Djavax.net.ssl.trustStorePassword=made-up"
COMPILER_PLUGIN = DEBIAN_MAVEN / "org/apache/maven/plugins/maven-compiler-plugin"
AGENTS = ROOT / "build/agents/node_modules"
APT_SOURCES = '-o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=/dev/null'


@dataclass(frozen=True)
class Recipe:
    """Tried only when the client fails as it is. Its words reach the script as "$@"."""

    why: str
    flags: tuple[str, ...] = ()
    words: tuple[str, ...] = ()


@dataclass(frozen=True)
class Client:
    id: str
    version: str  # a command that prints it; if that fails, the client is not installed
    script: str
    prepare: Callable[[Stage], None] = Stage.plain
    rules: str = WEB
    recipe: Recipe | None = None
    several_uids: bool = False
    as_root: bool = False
    shown: Path | None = None  # to a box


CLIENTS = (
    Client("curl", "curl --version", f"curl -fsS {URL}"),
    Client("curl-http", "curl --version", f"curl -fsS http://{WEB}/greeting"),
    Client("wget", "wget --version", f"wget -nv -O- {URL}"),
    Client("libcurl", "cc --version >/dev/null; curl-config --version", f"./fetch {URL}",
           Stage.libcurl),
    Client("git-https", "git --version",
           f"git clone https://{GIT}/project && cat project/greeting", Stage.git_https, GIT),
    Client("git-ssh", "test -x /usr/sbin/sshd; ssh -V",
           "GIT_SSH_COMMAND='ssh -i key -o UserKnownHostsFile=known_hosts -o BatchMode=yes' "
           'git clone "$(cat url)" project && cat project/greeting',
           Stage.git_ssh, f"{SSH}:22", several_uids=True),
    Client("pip", "python3 -m pip --version",
           f"python3 -m pip install --index-url https://{WEB}/simple --target site greeting >&2; "
           "python3 site/greeting.py", Stage.pip),
    Client("npm", "npm --version",
           f"{NODE_TRUST} npm install --registry https://{WEB}/npm/ greeting >&2; "
           "node node_modules/greeting", Stage.npm),
    Client("apt", "apt-get --version", apt_script(APT_SOURCES), Stage.apt),
    Client("apt-as-root", "apt-get --version", apt_script(f'{APT_SOURCES} "$@"'), Stage.apt,
           recipe=Recipe("root has no capabilities behind the wall, so apt cannot become _apt",
                         words=("-o", "APT::Sandbox::User=root")),
           several_uids=True, as_root=True),
    Client("node-fetch", "node -e fetch; node --version",
           f"{NODE_TRUST} node -e \"fetch('{URL}').then(r => r.text())"
           '.then(text => process.stdout.write(text))"'),
    Client("python-urllib", "python3 --version",
           f"python3 -c \"import urllib.request as r; print(r.urlopen('{URL}').read().decode())\""),
    Client("python-forkserver", "python3 --version", f"python3 forked_fetch.py {URL}",
           Stage.forkserver),
    Client("java", "javac -version", f"java {JAVA_OPTIONS} Fetch {URL}", Stage.java),
    Client("go", "go version", f"./fetch {URL}", Stage.go),
    Client("cargo", "cargo --version", "cargo run --quiet", Stage.cargo),
    Client("go-build", "go version",
           f"GOPROXY=https://{WEB}/go GOSUMDB=off go run -mod=mod -modcacherw . 2>&1",
           Stage.go_build),
    # Java takes the home from /etc/passwd, where the trial's is not.
    Client("maven", f"test -d {COMPILER_PLUGIN}; mvn --batch-mode --version",
           f'MAVEN_OPTS="{JAVA_OPTIONS} -Duser.home=$HOME -XX:TieredStopAtLevel=1" '
           "mvn -q -s settings.xml -Dmaven.compiler.source=11 -Dmaven.compiler.target=11 "
           f"org.apache.maven.plugins:maven-compiler-plugin:$(ls -v {COMPILER_PLUGIN} | tail -n 1)"
           ":compile >&2; java -cp target/classes Job", Stage.maven),
    Client("pnpm", "pnpm --version",
           f"export {NODE_TRUST} npm_config_registry=https://{WEB}/npm/; pnpm install >&2; "
           "pnpm run build", Stage.pnpm),
    Client("uv", "uv --version",
           f"SSL_CERT_FILE={SYSTEM_TRUST} uv run --python /usr/bin/python3 "
           f"--default-index https://{WEB}/simple python -m greeting", Stage.uv),
    Client("gemini-web-fetch",
           f"node -p \"require('{AGENTS}/@google/gemini-cli/package.json').version\"",
           f"mkdir ~/.gemini; cp settings.json ~/.gemini; {NODE_TRUST} GEMINI_API_KEY=made-up "
           f"{AGENTS}/.bin/gemini -p 'Read the page.' --approval-mode yolo --skip-trust",
           Stage.gemini, f"{WEB} {MODEL}", shown=AGENTS),
    Client("chromium", "command -v certutil >/dev/null; chromium --version 2>/dev/null",
           'mkdir -p ~/.pki; cp -r nssdb ~/.pki; chromium --headless --disable-gpu '
           f"--dump-dom https://{WEB}/page.html", Stage.chromium,
           recipe=Recipe("its own sandbox needs a user namespace, it sends a dummy Encrypted "
                         "ClientHello, and its calls to its maker are denied",
                         ("--allow-user-namespaces", "--allow-ech", "--no-deny-exit"))),
)
