"""Long, large and two-way traffic through an inspected host."""

import hashlib
import signal
import sys
import threading
from pathlib import Path

import lab
from engine.tests.secrets.case import CURL, MASKED, VALUE, SecretCase
from matrix.agents import standin, websocket

GRPC_SERVER = """
import concurrent.futures, sys, grpc

def chat(messages, context):
    credential = dict(context.invocation_metadata())["authorization"]
    context.set_trailing_metadata([("echo", credential), ("length", str(len(credential)))])
    for message in messages:
        yield credential.encode() if message == b"reflect" else message

def refuse(message, context):
    context.abort(grpc.StatusCode.NOT_FOUND, "no such thing")

methods = {"Chat": grpc.stream_stream_rpc_method_handler(chat),
           "Refuse": grpc.unary_unary_rpc_method_handler(refuse)}
server = grpc.server(concurrent.futures.ThreadPoolExecutor(4),
                     [grpc.method_handlers_generic_handler("Lab", methods)])
keys = [tuple(open(path, "rb").read() for path in sys.argv[2:])]
server.add_secure_port(sys.argv[1] + ":443", grpc.ssl_server_credentials(keys))
server.start()
server.wait_for_termination()
"""
GRPC_CLIENT = """
import os, queue, grpc

channel = grpc.secure_channel("api.test:443", grpc.ssl_channel_credentials())
login = [("authorization", os.environ["KEY"])]
outbox = queue.Queue()
chat = channel.stream_stream("/Lab/Chat")(iter(outbox.get, None), metadata=login)
for message in (b"ends in sk-Zq", b"reflect", bytes(3_000_000)):
    outbox.put(message)
    reply = next(chat)
    print(reply == message or reply.decode())
for message in (b"harmless", os.environ["KEY"].encode()):
    try:
        channel.unary_unary("/Lab/Refuse")(message)
    except grpc.RpcError as error:
        print(error.code().name)
outbox.put(None)
print(list(chat), *(value for _, value in chat.trailing_metadata()))
"""
NODE_SERVER = """
const [address, key, cert] = process.argv.slice(1).map(
    (word, index) => index ? require("fs").readFileSync(word) : word);
require("http2").createSecureServer({key, cert}).on("stream", (stream, headers) => {
    stream.on("error", () => {});
    if (headers[":path"] == "/gzip")
        return stream.respond({"content-encoding": "gzip"}), stream.end("hidden");
    if (headers[":path"] == "/leave")
        stream.session.close();
    stream.additionalHeaders({":status": 103, link: headers.authorization});
    stream.respond();
    if (headers[":path"] == "/cut")
        stream.write("half", () => stream.session.ping(() => stream.destroy(new Error())));
    else if (headers[":path"] == "/endless")
        require("fs").createReadStream("/dev/zero").pipe(stream);
    else
        stream.end(headers[":path"]);
}).listen(443, address);
"""
NODE_CLIENT = """
const session = require("http2").connect("https://api.test");
const open = (path, more) =>
    session.request({":path": path, authorization: process.env.KEY, ...more});
const get = (path, more) => new Promise(done => {
    const seen = [], stream = open(path, more);
    stream.on("headers", hint => seen.push(hint.link)).on("response", h => seen.push(h[":status"]));
    stream.on("data", data => seen.push(String(data).slice(0, 8)));
    stream.on("error", () => seen.push("reset"));
    stream.on("close", () => done(seen.join(" ")));
});
(async () => {
    const stalled = open("/endless").on("error", () => {});
    const many = await Promise.all([...Array(300).keys()].map(n => get(`/${n}`)));
    console.log(many.every((text, n) => text.endsWith(` 200 /${n}`)));
    console.log(await get("/gzip"));
    console.log(await get("/", {host: "other.test", ":authority": "api.test"}));
    console.log(await get("/cut"));
    stalled.close(8);
    session.on("goaway", () => session.goodbye = true);
    console.log(await get("/leave"), session.goodbye);
})();
"""
WEBSOCKET_CLIENT = """
import os, socket, ssl, sys
sys.path.insert(0, ".")
import websocket
peer = ssl.create_default_context().wrap_socket(socket.create_connection(("api.openai.com", 443)),
                                                server_hostname="api.openai.com")
peer.sendall(f"GET /v1/responses HTTP/1.1\\r\\nHost: api.openai.com\\r\\nConnection: Upgrade\\r\\n"
             f"Upgrade: websocket\\r\\nSec-WebSocket-Key: a2V5\\r\\n"
             f"Authorization: {os.environ['KEY']}\\r\\n\\r\\n".encode())
stream = peer.makefile("rb")
while stream.readline().strip():
    pass
for message in (b"ends in sk-Zq", bytes(200), bytes(300000), b"reflect", os.environb[b"KEY"]):
    peer.sendall(websocket.frame(message, masked=True))
    reply = websocket.read_message(stream)
    print(reply == message or reply)
"""
# It says when its answers stop coming, and goes on waiting for them.
REPEATING_CLIENT = """
import socket, ssl, struct, sys
context = ssl.create_default_context()
context.set_alpn_protocols(["h2"])
peer = context.wrap_socket(socket.create_connection(("example.test", 443)),
                           server_hostname="example.test")
frame = lambda kind, flags, stream, body: struct.pack("!IBI", len(body) << 8 | kind, flags,
                                                      stream) + body
head = b"\\2\\4HEAD\\x87\\1\\14example.test\\4\\x7e" + sys.argv[1].encode()
peer.sendall(b"PRI * HTTP/2.0\\r\\n\\r\\nSM\\r\\n\\r\\n" + frame(4, 0, 0, b""))
peer.sendall(frame(8, 0, 0, struct.pack("!I", 1 << 30)))
input("ready\\n")
peer.settimeout(0.5)
answers, got = 0, b""
for sent in range(0, 10000, 50):
    peer.sendall(b"".join(frame(1, 5, 2 * n + 1, head) for n in range(sent, sent + 50)))
    while answers < sent + 50:
        try:
            got += peer.recv(65536) or sys.exit("closed")
        except TimeoutError:
            print("waiting", flush=True)
            peer.settimeout(None)
        while len(got) >= (size := 9 + int.from_bytes(got[:3], "big")):
            answers, got = answers + (got[3] == 1), got[size:]
print(answers)
"""


class Events(standin.Handler):
    def answer(self, request):
        self.start_events()
        for text in ("first", "ends in sk-Zq", "last"):
            self.send_chunk(f"data: {text}\n\n".encode())
            self.settings["go_on"].acquire(timeout=lab.DEADLINE_SECONDS * 2)
        if request.target.endswith("?cut"):
            self.close_connection = True
        else:
            self.send_chunk(b"")


class Echo(standin.Handler):
    def answer(self, request):
        websocket.accept(self)
        while (message := websocket.read_message(self.rfile)) is not None:
            request.body += message
            credential = request.headers["Authorization"].encode()
            self.wfile.write(websocket.frame(credential if message == b"reflect" else message))


class Streams(SecretCase):
    def stream_events(self, query):
        go_on = threading.Semaphore(0)
        standin.serve(self, "api.anthropic.com", Events, go_on=go_on)
        running = self.start_postern(*self.options("api.anthropic.com"), "--", "sh", "-c",
                                     f"{CURL} -N -d 12345 https://api.anthropic.com/v1/m?{query}")
        for text in ("first", "ends in sk-Zq", "last"):
            self.assertEqual((running.read_line(), running.read_line()), (f"data: {text}", ""))
            go_on.release()
        return running.wait()

    def test_each_event_arrives_before_the_next_is_sent_and_the_call_is_recorded(self):
        run = self.stream_events("private")
        self.assert_code(run, 0)
        call = run.one("model.call")
        self.assertEqual([call[key] for key in ("host", "path", "status", "bytes_up", "bytes_down",
                                                "complete")],
                         ["api.anthropic.com", "/v1/m", 200, 5, 46, True])

    def test_a_cut_stream_looks_cut(self):
        run = self.stream_events("cut")
        self.assertIn(run.code, (18, 56))
        self.assertFalse(run.one("model.call")["complete"])

    def test_large_bodies_pass_unchanged_in_both_directions_in_constant_memory(self):
        digest = lab.web.add_file("random", 24 << 20)
        script = "".join(f"""
            {CURL} {version} https://example.test/files/random | (sleep 0.2; cat) > /tmp/big
            {CURL} {version} -T /tmp/big https://example.test/upload/sized{version}
            {CURL} {version} -T - https://example.test/upload/piped{version} < /tmp/big
            """ for version in ("--http1.1", "--http2"))
        running = self.start_postern(*self.options(), "--", "sh", "-c",
                                     f"echo; read line; {script} echo; read line; true")
        running.read_line()
        doors = next(each for each in lab.process_tree(running.pid)
                     if each.name == "postern-inspect")
        before = int(doors.status("VmHWM").split()[0])
        running.send("\n")
        running.read_line()
        if not lab.sanitized():
            self.assertLess(int(doors.status("VmHWM").split()[0]) - before, 16 << 10)
        self.assert_code(running.wait(), 0)
        uploads = list(lab.web.UPLOADS.glob("*--http*"))
        self.assertEqual([hashlib.sha256(path.read_bytes()).hexdigest() for path in uploads],
                         [digest] * 4)
        for path in uploads:
            path.unlink()

    def test_a_connection_is_kept_and_each_use_is_recorded(self):
        run = self.box(f"{CURL} --http1.1 'https://example.test/?[1-50]'")
        self.assertEqual(self.credentials_seen(), [f"Bearer {VALUE}"] * 50)
        self.assertEqual(len(run.of("secret.use")), 50)
        self.assert_adds_up(run, connections=1)

    def test_refusals_wait_for_a_signer_that_is_behind(self):
        path = "/" + "a" * 125
        running = self.start_postern(*self.options(), "--deny-request", f"* example.test{path}",
                                     "--", *lab.python(REPEATING_CLIENT, path))
        self.assertEqual(running.read_line(), "ready")
        processes = [self.use(each) for each in lab.process_tree(running.pid)]
        signer = next(each for each in processes if "sign" in each.name)
        signer.signal(signal.SIGSTOP)
        running.send("\n")
        said = running.read_line()
        signer.signal(signal.SIGCONT)
        self.assertEqual(said, "waiting")
        run = running.wait()
        self.assert_code(run, 120)
        self.assertEqual(len(run.of("request.deny")), 10000)

    def test_websocket(self):
        heard = standin.serve(self, "api.openai.com", Echo)
        self.write("websocket.py", Path(websocket.__file__).read_text())
        run = self.box(lab.python(WEBSOCKET_CLIENT), host="api.openai.com", code=120)
        self.assertEqual(run.stdout.split(), ["True"] * 3 + [str(MASKED.encode()), "None"])
        self.assertEqual(self.leaks(run), [("KEY", "placeholder", "body")])
        self.assertEqual(heard[0].headers["Authorization"], VALUE)
        self.assertTrue(heard[0].body.endswith(b"reflect"))
        self.assertEqual(run.one("model.call")["status"], 101)

    def serve(self, *argv):
        address, keys = lab.new_address(), lab.certificate("api.test")
        self.use(lab.Server([*argv, address, keys.key, keys.path], address=address,
                            port=443 if argv[0] == "node" else None))
        lab.wait_until(lambda: any(lab.listeners.is_listening(443, each)
                                   for each in (address, f"::ffff:{address}")), "the server")
        self.add_name("api.test", address)

    def test_grpc_streams_both_ways_and_a_leak_ends_only_its_own_call(self):
        lab.need_module("grpc")
        self.serve(sys.executable, "-c", GRPC_SERVER)
        run = self.box([sys.executable, "-c", GRPC_CLIENT], host="api.test", code=120)
        self.assertEqual(run.stdout.split(), ["True", MASKED, "True", "NOT_FOUND",
                                              "PERMISSION_DENIED", "[]", MASKED, str(len(VALUE))])
        self.assertEqual(self.leaks(run), [("KEY", "placeholder", "body")])
        self.assert_adds_up(run, connections=1)

    def test_http2_streams_go_on_beside_one_that_stalls_fails_or_is_cut(self):
        lab.need("node")
        self.serve("node", "-e", NODE_SERVER)
        run = self.box(["node", "-e", NODE_CLIENT], host="api.test", code=120)
        self.assertEqual(run.stdout.splitlines(), [
            "true", "502 postern:", "421 postern:", f"{MASKED} 200 half reset",
            f"{MASKED} 200 /leave true"])
        self.assertLess(run.one("connection.close")["bytes_down"], 4 << 20)
