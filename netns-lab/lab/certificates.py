"""The lab's certificate authority, made anew for each lab."""

import ipaddress
import shutil
import ssl
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .system import RUN, tool

CA = RUN / "ca.pem"
_CA_KEY = RUN / "ca.key"
_STORE = Path("/etc/ssl/certs")


@dataclass(frozen=True)
class Certificate:
    path: Path
    key: Path

    def server_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.path, self.key)
        return context


def _issue(made: Certificate, subject: str, extensions: list[str], *signer: str | Path) -> None:
    tool("openssl", "req", "-x509", "-config", "/dev/null", "-newkey", "ec", "-pkeyopt",
         "ec_paramgen_curve:P-256", "-noenc", "-days", "30", "-subj", f"/CN={subject}",
         "-out", made.path, "-keyout", made.key, "-addext", "subjectKeyIdentifier=hash", *signer,
         *(word for extension in extensions for word in ("-addext", extension)))


def make_authority() -> None:
    _issue(Certificate(CA, _CA_KEY), "Postern lab CA",
           ["basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign,cRLSign"])
    _STORE.mkdir(parents=True, exist_ok=True)
    with open(_STORE / "ca-certificates.crt", "a") as bundle:
        bundle.write(CA.read_text())
    shutil.copy(CA, _STORE / f"{tool('openssl', 'x509', '-hash', '-noout', '-in', CA).strip()}.0")


def _alternative_name(name: str) -> str:
    try:
        return f"IP:{ipaddress.ip_address(name)}"
    except ValueError:
        return f"DNS:{name}"


def certificate(*names: str) -> Certificate:
    """A server certificate for these names and addresses, which the lab's system store trusts."""
    folder = Path(tempfile.mkdtemp(prefix="certificate-", dir=RUN))
    made = Certificate(folder / "certificate.pem", folder / "key.pem")
    _issue(made, "Postern lab stand-in",
           ["basicConstraints=critical,CA:FALSE", "keyUsage=critical,digitalSignature",
            "extendedKeyUsage=serverAuth", "authorityKeyIdentifier=keyid",
            "subjectAltName=" + ",".join(map(_alternative_name, names))],
           "-CA", CA, "-CAkey", _CA_KEY)
    folder.chmod(0o755)
    made.key.chmod(0o644)
    return made
