"""The lab's Python interface. netns-lab/README.md describes it."""

from . import addresses, dns, guest, isolation, office, vpn, web
from .capture import Capture, Packet
from .case import Event, Result, Running, TestCase, parse_events, python
from .certificates import CA, Certificate, certificate
from .isolation import NotIsolated, inside
from .listeners import HttpListener, Listener, Server, barrier, is_listening, listening_socket
from .logs import Arrival, Mark, Query, Request
from .needs import Unavailable, need, need_module
from .network import new_address, new_port
from .processes import Process, process_tree
from .standins import BANNER, METADATA_SECRET
from .system import (CHECKOUT, DEADLINE_SECONDS, RUN, SCRATCH, SECOND_USER_ID, USER_ID, LabError,
                     several_uids, wait_until)
from .terminal import TAKE_CONTROL, Terminal
from .users import POSTERN, as_user, environment, give, sanitized
from .web import Site

__all__ = [
    "Arrival", "BANNER", "CA", "CHECKOUT", "Capture", "Certificate", "DEADLINE_SECONDS", "Event",
    "HttpListener", "LabError", "Listener", "METADATA_SECRET", "Mark", "NotIsolated", "POSTERN",
    "Packet", "Process", "Query", "RUN", "Request", "Result", "Running", "SCRATCH",
    "SECOND_USER_ID", "Server", "Site", "TAKE_CONTROL", "Terminal", "TestCase", "USER_ID",
    "Unavailable", "addresses", "as_user", "barrier", "certificate", "dns", "environment", "give",
    "guest", "inside", "is_listening", "isolation", "listening_socket", "need", "need_module",
    "new_address", "new_port", "office", "parse_events", "process_tree", "python", "sanitized",
    "several_uids", "vpn", "wait_until", "web",
]
