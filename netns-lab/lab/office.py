"""The office: real microsocks and tinyproxy as exits, and a site that only they reach."""

from . import addresses as at
from . import dns, web
from .listeners import Server, is_listening
from .needs import need
from .system import RUN, locked

USER = "clerk"
PASSWORD = "made-up-office-password"

SOCKS = f"{at.OFFICE}:1080"
SOCKS_WITH_PASSWORD = f"{at.OFFICE}:1081"
HTTP = f"{at.OFFICE}:3128"
HTTP_WITH_PASSWORD = f"{at.OFFICE}:3129"

# They serve until the lab ends.
_started: list[Server] = []


def microsocks(port: int, password: str | None = None) -> Server:
    """An exit of a test's own, which it can stop."""
    login = ["-u", USER, "-P", password] if password else []
    return Server(["microsocks", "-i", at.OFFICE, "-p", str(port), *login], port, at.OFFICE,
                  "office")


def tinyproxy(port: int, password: str | None = None) -> Server:
    """An exit of a test's own, which it can stop."""
    config = RUN / f"tinyproxy-{port}.conf"
    config.write_text(f"Listen {at.OFFICE}\nPort {port}\nTimeout 600\nMaxClients 1024\n"
                      "LogLevel Connect\n" + (f"BasicAuth {USER} {password}\n" if password else ""))
    return Server(["tinyproxy", "-d", "-c", config], port, at.OFFICE, "office")


def start() -> None:
    """Start the four exits and intranet.test, unless they are running."""
    need("microsocks", "tinyproxy")
    with locked("office"):
        if not is_listening(3129, at.OFFICE, "office"):
            dns.add("intranet.test", at.INTRANET, office_only=True)
            _started.extend([web.start_intranet(), microsocks(1080), microsocks(1081, PASSWORD),
                             tinyproxy(3128), tinyproxy(3129, PASSWORD)])
