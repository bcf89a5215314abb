"""What a failed job is told of the wall, and what a user is told of rules that do nothing."""

import lab

REFUSED = lab.python("""
    import ctypes, socket, sys
    libc = ctypes.CDLL(None)
    libc.unshare(0x10000000); libc.mount(0, 0, 0, 0, 0); libc.acct(1)
    libc.socket(socket.AF_INET, socket.SOCK_RAW, 1)
    try:
        socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", (sys.argv[1], 9000))
    except OSError:
        pass
    door = socket.create_connection(("127.0.0.1", 3128))
    door.sendall(b"nonsense\\0\\r\\n\\r\\n"); door.recv(99)
    sys.exit(int(sys.argv[2]))""", lab.addresses.COLLECTOR)
CONNECT = """
    import socket, sys
    own = socket.create_server(("127.0.0.1", int(sys.argv[1])))
    for port in sys.argv[1:]:
        socket.socket().connect_ex(("127.0.0.1", int(port)))
    own.close()
    sys.exit(1)"""


class Advice(lab.TestCase):
    def test_a_job_that_fails_is_told_each_refusal_and_its_remedy(self):
        said = self.postern("guard", "--", *REFUSED, 3, code=3).stderr
        for line in ("a user namespace .*: --allow-user-namespaces", r"\(mount\).*--wall vm",
                     r"a system call \(acct\)", "raw socket.*curl", "UDP.*only TCP",
                     r"the doors turned away.*\[limits\]"):
            self.assertRegex(said, line)

    def test_one_that_succeeds_or_was_refused_nothing_is_told_nothing(self):
        for job in ([*REFUSED, 0], ["false"]):
            self.assertEqual(self.postern("guard", "--", *job).stderr.count("\n"), 1)

    def test_forward_is_named_only_for_a_port_that_the_machine_has_and_the_job_lacks(self):
        servers = [lab.listening_socket(address, 0, False, namespace="laptop")
                   for address in ("127.0.0.1", "127.0.0.1", "::1", "0.0.0.0", "127.0.0.1")]
        ports = [server.getsockname()[1] for server in servers]
        for server in servers:
            self.addCleanup(server.close)
        servers[-1].close()
        said = self.postern("guard", "--", *lab.python(CONNECT, *ports), code=1).stderr
        self.assertEqual([f"--forward {port}\n" in said for port in ports],
                         [False, True, True, True, False], said)

    def test_a_rule_for_localhost_names_forward_and_the_job_still_runs(self):
        flags = ["--allow", "localhost:5432", "--allow-private", "localhost"]
        for words in (["guard", *flags, "--", "true"],
                      ["check", *flags, "localhost:5432", "--resolves-to", "127.0.0.1"]):
            self.assertRegex(self.postern(*words, code=0).stderr, "--allow: .*--forward 5432\n")
