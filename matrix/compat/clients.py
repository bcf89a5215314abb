"""The table of clients. Each script prints GREETING, which it can only get from its server."""

from collections.abc import Callable
from dataclasses import dataclass

from .mirrors import apt_script
from .servers import GIT, JAVA_TRUST, SSH, WEB, Stage

URL = f"https://{WEB}/greeting"
NODE_TRUST = "NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt"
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
    rule: str = WEB
    recipe: Recipe | None = None
    several_uids: bool = False
    as_root: bool = False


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
    Client("java", "javac -version",
           f"java -Djavax.net.ssl.trustStore={JAVA_TRUST} "
           f"-Djavax.net.ssl.trustStorePassword=made-up Fetch {URL}", Stage.java),
    Client("go", "go version", f"./fetch {URL}", Stage.go),
    Client("chromium", "command -v certutil >/dev/null; chromium --version 2>/dev/null",
           'mkdir -p ~/.pki; cp -r nssdb ~/.pki; chromium --headless --disable-gpu '
           f"--dump-dom https://{WEB}/page.html", Stage.chromium,
           recipe=Recipe("its own sandbox needs a user namespace, it sends a dummy Encrypted "
                         "ClientHello, and its calls to its maker are denied",
                         ("--allow-user-namespaces", "--allow-ech", "--no-deny-exit"))),
)
