"""For tests of the network door: a job that only waits, while the test uses its network."""

import http.client
import os
import socket
import ssl
import struct
from pathlib import Path

import lab
from lab import addresses as at

HTTP_DOOR = ("127.0.0.1", 3128)
SOCKS_DOOR = ("127.0.0.1", 1080)
DOORS = ("connect", "socks", "capture")


class Refused(Exception):
    """The door said no."""


def read_exactly(peer, size):
    """Fewer bytes only if the stream ends first."""
    data = bytearray()
    try:
        while len(data) < size and (chunk := peer.recv(min(size - len(data), 1 << 20))):
            data += chunk
    except ConnectionResetError:
        pass
    return bytes(data)


def read_all(peer):
    return read_exactly(peer, 1 << 30)


def read_head(peer):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := read_exactly(peer, 1)):
        head += byte
    return head


def read_response(peer):
    """The status and the body, leaving what follows unread. (0, b"") if the stream has ended."""
    head = read_head(peer)
    if not head:
        return 0, b""
    fields = dict(line.lower().split(b": ", 1) for line in head.split(b"\r\n")[1:-2])
    status, length = int(head.split()[1]), fields.get(b"content-length")
    if status < 200:
        return status, b""
    return status, read_all(peer) if length is None else read_exactly(peer, int(length))


def request(target, host, *fields, method="GET"):
    return "\r\n".join([f"{method} {target} HTTP/1.1", f"Host: {host}", *fields, "", ""]).encode()


def proxy_request(host, path="/", *fields, method="GET"):
    return request(f"http://{host}{path}", host, *fields, method=method)


def connect_request(host, port, *fields):
    return request(at.endpoint(host, port), at.endpoint(host, port), *fields, method="CONNECT")


def socks_request(host, port, command=1):
    if ":" in host:
        address = b"\4" + socket.inet_pton(socket.AF_INET6, host)
    elif host.count(".") == 3 and host.replace(".", "").isdigit():
        address = b"\1" + socket.inet_aton(host)
    else:
        address = bytes([3, len(host)]) + host.encode()
    return bytes([5, command, 0]) + address + struct.pack("!H", port)


def read_socks_reply(peer):
    head = read_exactly(peer, 4)
    if len(head) < 4:
        return None
    read_exactly(peer, 18 if head[3] == 4 else 6)
    return head[1]


def client_hello(name):
    """The record with which OpenSSL opens a connection to that name."""
    context, sent = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.check_hostname = False
    try:
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    except ssl.SSLWantReadError:
        pass
    return sent.read()


def dns_query(name, kind=1):
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return struct.pack("!6H", 7, 0x0100, 1, 0, 0, 0) + labels + struct.pack("!BHH", 0, kind, 1)


def dns_answer(reply):
    """The response code and the last address, if there is one."""
    if reply[6:8] == b"\0\0":
        return reply[3] & 15, None
    if reply[-6:-4] == b"\0\4":
        return reply[3] & 15, socket.inet_ntoa(reply[-4:])
    return reply[3] & 15, socket.inet_ntop(socket.AF_INET6, reply[-16:])


class Job:
    def __init__(self, test, running):
        self.test, self.running, self.sockets = test, running, []
        running.read_line()
        self.processes = [test.use(process) for process in lab.process_tree(running.pid)]
        self.pid = self.processes[-1].pid
        test.assertNotEqual(os.readlink(f"/proc/{self.pid}/ns/net"),
                            os.readlink("/proc/self/ns/net"), self.processes)

    def socket(self, address, kind=socket.SOCK_STREAM):
        """A socket of the job's network, connected to that address."""
        with lab.inside(self.pid):
            own = socket.socket(socket.AF_INET6 if ":" in address[0] else socket.AF_INET, kind)
        self.sockets.append(own)
        self.test.addCleanup(own.close)
        own.settimeout(lab.DEADLINE_SECONDS / 2)
        if kind == socket.SOCK_STREAM:
            own.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        own.connect(address)
        return own

    def http(self, data=b""):
        own = self.socket(HTTP_DOOR)
        own.sendall(data)
        return own

    def look_up(self, name, kind=1, server="127.0.0.1"):
        with self.socket((server, 53), socket.SOCK_DGRAM) as own:
            own.send(dns_query(name, kind))
            return dns_answer(own.recv(4096))

    def connect(self, host, port):
        own = self.http(connect_request(host, port))
        head = read_head(own)
        if not head.startswith(b"HTTP/1.1 200"):
            raise Refused((head + read_all(own)).decode())
        return own

    def socks(self, host, port):
        own = self.socket(SOCKS_DOOR)
        own.sendall(b"\5\1\0")
        if (method := read_exactly(own, 2)) != b"\5\0":
            raise Refused(method)
        own.sendall(socks_request(host, port))
        if (reply := read_socks_reply(own)) != 0:
            raise Refused(reply)
        return own

    def capture(self, host, port):
        is_name = ":" not in host and not host[-1].isdigit()
        return self.socket((self.look_up(host)[1] if is_name else host, port))

    def open(self, door, host, port):
        return getattr(self, door)(host, port)

    def exchange(self, door, host, port, data):
        """All that comes back for data and a half-close; nothing if it is refused."""
        try:
            own = self.open(door, host, port)
            own.sendall(data)
            own.shutdown(socket.SHUT_WR)
        except (Refused, OSError) as error:
            self.test.assertNotIsInstance(error, TimeoutError)
            return b""
        with own:
            return read_all(own)

    def get(self, door, host, path="/", port=80):
        with self.open(door, host, port) as own:
            own.sendall(request(path, at.endpoint(host, port), "Connection: close"))
            response = http.client.HTTPResponse(own)
            response.begin()
            return response.read().decode()

    def finish(self, code=0, **summary):
        """End the job, check the exit code and the summary, and give the Result."""
        for own in self.sockets:
            own.close()
        result = self.running.wait()
        self.test.assert_code(result, code)
        self.test.assert_adds_up(result, code=code, **summary)
        return result


class DoorCase(lab.TestCase):
    def job(self, *arguments, **options):
        return Job(self, self.start_postern(*arguments, "--", "sh", "-c", "echo; exec cat",
                                            **options))

    def guard(self, *rules, flags=(), **options):
        allows = [word for rule in rules for word in ("--allow", rule)]
        return self.job("guard", *allows, *flags, **options)

    def policy(self, text):
        """The flag for a policy file with that text."""
        return ["--policy", self.write("policy.toml", f"version = 1\n{text}\n")]

    def server(self, name, handler=None, port=80, **options):
        """A Listener under that name."""
        listener = self.use(lab.Listener(*filter(None, [handler]), port=port, **options))
        self.add_name(name, listener.address)
        return listener

    def replace_file(self, name, text=None, link=None):
        """Until the test ends, put that text, or a link, in place of a file of the lab's /etc."""
        path = Path(name)
        kept = path.rename(f"{name}.kept")
        self.addCleanup(kept.replace, path)
        if link:
            path.symlink_to(link)
        else:
            path.write_text(text)
