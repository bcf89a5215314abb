"""--ssh-agent, with OpenSSH's own client, agent and server."""

import base64
import signal
import socket
import struct

import lab
from engine.tests.image import case as images
from lab.system import USER
from matrix import sshd

GIT = f"git.test:{sshd.PORT}"
FLAGS = ["--allow", GIT, "--ssh-agent", GIT]
SESSION = bytes(range(32))
FAILURE, SUCCESS, KEYS, SIGNATURE = 5, 6, 12, 14
# Each line of input is one connection's requests, in hex. It prints the type of each reply.
CLIENT = lab.python("""
    import os, socket, sys
    for line in sys.stdin:
        with socket.socket(socket.AF_UNIX) as agent:
            agent.connect(os.environ["SSH_AUTH_SOCK"])
            agent.settimeout(float(sys.argv[1]))
            try:
                print(*(agent.sendall(bytes.fromhex(each)) or agent.recv(9999)[4]
                        for each in line.split()))
            except TimeoutError:
                print("waiting")
            except (ConnectionError, IndexError):
                print("closed")""")


def string(*parts):
    return b"".join(struct.pack(">I", len(part)) + part for part in parts)


def blob(key):
    return base64.b64decode(sshd.public(key).split()[1])


class AgentCase(lab.TestCase):
    def setUp(self):
        super().setUp()
        sshd.give_user_an_agent(self)
        self.key, self.known = self.home / ".ssh/user", self.home / ".ssh/known_hosts"


class Logins(AgentCase, images.ImageCase):
    def run_box(self, script, *flags, code=0, **more):
        return self.postern("box", *flags, "--", "sh", "-ec", script, code=code, **more)

    def host(self, kind="ed25519", name="git"):
        return sshd.start_host(self, f"{name}.test", sshd.make_key(self, name, kind))

    def test_git_pushes_to_a_host_whose_name_is_hashed(self):
        self.host()
        self.command("ssh-keygen", "-H", "-f", self.known, code=0)
        remote = self.folder / "remote.git"
        self.command("git", "init", "-q", "--bare", remote, code=0)
        run = self.run_box("git init -q; git -c user.name=a -c user.email=a@b commit -q "
                           f"--allow-empty -m pushed; git push -q ssh://{GIT}{remote} HEAD:main; "
                           "ssh-add -L || :", *FLAGS)
        self.assertEqual(run.stdout, "The agent has no identities.\n")
        self.assertIn("pushed", self.command("git", "-C", remote, "log", "main", code=0).stdout)
        printed = self.command("ssh-keygen", "-lf", self.key, code=0).stdout.split()[1]
        use = run.one("ssh.sign")
        self.assertEqual((use["host"], use["port"], use["user"], use["key"]),
                         ("git.test", sshd.PORT, USER, printed))

    def test_each_kind_of_host_key_and_a_certificate(self):
        kinds = {"a": "rsa -b 1024", "b": "ecdsa -b 256", "c": "ecdsa -b 384", "d": "ecdsa -b 521"}
        for name, kind in kinds.items():
            self.host(kind, name)
        key = sshd.make_key(self, "e")
        self.command("ssh-keygen", "-s", self.key, "-h", "-I", "e", f"{key}.pub", code=0)
        sshd.start_host(self, "e.test", key, f"HostCertificate={key}-cert.pub")
        names = [f"{name}.test" for name in "abcde"]
        run = self.run_box("; ".join(f"{sshd.login(name)} true" for name in names),
                           *(f"--{flag}={name}:{sshd.PORT}" for name in names
                             for flag in ("allow", "ssh-agent")))
        self.assertEqual([use["host"] for use in run.of("ssh.sign")], names)

    def test_a_key_that_the_user_constrained_to_the_host_works_through_the_mediator(self):
        self.host()
        self.known.write_text(self.known.read_text().replace("[git.test]:2222", "git.test"))
        self.command("ssh-add", "-H", self.known, "-h", "git.test", self.key, code=0)
        run = self.run_box(f"{sshd.login('git.test')} true", *FLAGS, "--cache", "~/cache",
                           under=["without", "landlock", "--"])
        run.one("ssh.sign")

    def test_an_image_knows_the_host_too_and_the_users_key_may_be_rsa(self):
        self.key.unlink()
        self.command("ssh-add", sshd.make_key(self, "user", "rsa -b 1024"), code=0)
        self.host()
        self.add(images.Image([*images.programs("sh", "ssh")]))
        self.run_box(f"{sshd.login('git.test')} true", *FLAGS, "--image", "made").one("ssh.sign")

    def test_a_started_box_logs_in_until_the_user_empties_the_agent(self):
        self.host()
        self.postern("start", "--name", "job", *FLAGS, code=0)
        self.addCleanup(self.postern, "stop", "job")
        login = ["exec", "job", "--", *sshd.login("git.test").split(), "true"]
        self.postern(*login, code=0)
        self.command("ssh-add", "-D", code=0)
        self.postern(*login, code=255)
        record = self.state / "runs/job/events.jsonl"
        lab.wait_until(lambda: "add one with ssh-add" in record.read_text(), "the advice")

    def test_what_cannot_work_is_refused_at_the_start(self):
        key = sshd.public(self.key)
        self.write(self.known, f"*.test,!git.test {key}\n@cert-authority * {key}\n"
                   f"old.test {key}\n@revoked old.* {key}\n")
        for flags, env, words in (
                (FLAGS, {}, "has no key of that host"),
                (["--allow=old.test:22", "--ssh-agent=old.test"], {}, "has no key of that host"),
                (FLAGS[2:], {}, f"add --allow {GIT}"),
                (FLAGS, {"SSH_AUTH_SOCK": ""}, "eval $(ssh-agent)"),
                (FLAGS, {"SSH_AUTH_SOCK": str(self.home / "gone")}, "cannot reach your agent"),
                (["--ssh-agent", "ssh://git.test"], {}, "[USER@]HOST[:PORT]"),
                ([*FLAGS, "--wall", "vm", "--image", "made"], {}, "not supported in a VM")):
            with self.subTest(words):
                self.assertIn(words, self.run_box(":", *flags, env=env, code=121).stderr)
        self.assertIn("outside a box", self.postern("guard", *FLAGS, "--", "true", code=121).stderr)


class Requests(AgentCase):
    def setUp(self):
        super().setUp()
        self.host_key = sshd.make_key(self, "git")
        self.write(self.known, f"\ufeffother,*IT.t?st {sshd.public(self.host_key)} note\r\n")
        sshd.start_agent(self, self.host_key, self.folder / "host")
        with socket.socket(socket.AF_UNIX) as host:
            host.connect(str(self.folder / "host"))
            host.sendall(string(b"\x0d" + string(blob(self.host_key), SESSION) + bytes(4)))
            self.proof = host.recv(9999)[9:]

    def bind(self, session=SESSION, key=None, forwards=b"\0"):
        return b"\x1b" + string(b"session-bind@openssh.com", blob(key or self.host_key), session,
                                self.proof) + forwards

    def sign(self, session=SESSION, service=b"ssh-connection", method=b"publickey", more=b""):
        key = blob(self.key)
        data = (string(session) + b"\x32" + string(b"git", service, method) + b"\1"
                + string(b"ssh-ed25519", key) + more)
        return b"\x0d" + string(key, data) + bytes(4)

    def ask(self, job, *requests):
        job.send(" ".join(string(each).hex() for each in requests) + "\n")
        return [int(word) if word.isdigit() else word for word in job.read_line().split()]

    def test_only_a_login_to_the_bound_session_is_signed(self):
        job = self.start_postern("box", *FLAGS, "--", *CLIENT, 60)
        bind, sign, bound = self.bind(), self.sign(), b"publickey-hostbound-v00@openssh.com"
        self.assertEqual(self.ask(job, bind, b"\x0b", sign), [SUCCESS, KEYS, SIGNATURE])
        for first in (self.bind(session=bytes(32)), self.bind(key=self.key), bind + b"x",
                      self.bind(forwards=b"\1"), b"\x1b" + string(b"query"), b""):
            self.assertEqual(self.ask(job, first, self.sign(bytes(32)), sign), [FAILURE] * 3)
        for second in (self.sign(session=bytes(32)), self.sign(service=b"other"), sign[:-1],
                       self.sign(method=b"hostbased"), self.sign(more=b"x"), b"\x13",
                       self.sign(method=bound, more=string(blob(self.key))), bind):
            self.assertEqual(self.ask(job, bind, second), [SUCCESS, FAILURE])
        self.assertEqual(self.ask(job, bytes(32769)), ["closed"])
        run = job.wait()
        self.assert_code(run, 120)
        self.assertEqual((len(run.of("ssh.sign")), len(run.of("ssh.deny"))), (1, 25))

    def test_a_user_who_is_named_for_one_host_is_not_signed_in_at_another(self):
        self.write(self.known, f"git.test {sshd.public(self.host_key)}\n"
                   f"other.test {sshd.public(self.key)}\n")
        for here, there, reply in (("git", "me", SIGNATURE), ("me", "git", FAILURE)):
            job = self.start_postern("box", "--allow", GIT, "--allow", "other.test:22",
                                     "--ssh-agent", f"{here}@{GIT}",
                                     "--ssh-agent", f"{there}@other.test", "--", *CLIENT, 60)
            self.assertEqual(self.ask(job, self.bind(), self.sign()), [SUCCESS, reply])
            job.wait()

    def test_nothing_is_signed_until_it_is_recorded(self):
        job = self.start_postern("box", *FLAGS, "--", *CLIENT, 1)
        lab.wait_until(lambda: self.ask(job, self.bind(), self.sign()) == [SUCCESS, SIGNATURE],
                       "a signature")
        signer = next(each for each in lab.process_tree(job.pid) if each.name == "postern-signer")
        signer.signal(signal.SIGSTOP)
        lab.wait_until(lambda: signer.status("State").startswith("T"), "the signer to stop")
        self.assertEqual(self.ask(job, self.bind(), self.sign()), ["waiting"])
        signer.signal(signal.SIGCONT)
        self.assert_code(job.wait(), 0)

    def test_the_job_stops_if_its_agent_dies(self):
        job = self.start_postern("box", *FLAGS, "--", *CLIENT, 60)
        self.ask(job, b"\x0b")
        next(each for each in lab.process_tree(job.pid) if each.name == "postern-ssh").signal()
        job.wait_for_stderr("the job's ssh agent died")
