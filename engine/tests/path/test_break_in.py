"""An attacker in the doors, who holds a connected socket, and one in the path, who has an order."""

import unittest

import lab
from lab import addresses as at
from matrix import break_in
from matrix.break_in import Order

CONNECTING = [(verb, at.COLLECTOR) for verb in ("reconnect", "fast-open", "fast-open-message")]
WAYS = [("reroute", "-"), ("address", at.COLLECTOR), ("disconnect", "-"), *CONNECTING]


@unittest.skipUnless(break_in.is_under_test(), "the attacker is linked into this checkout's build")
class BreakInCase(lab.TestCase):
    def start_broken(self, orders, confined, *arguments):
        break_in.give(orders, confined)
        return self.start(break_in.POSTERN, "guard", "--name", "job", *arguments)

    def outcomes(self):
        return {order.verb: outcome for order, outcome in break_in.outcomes()}

    def record(self):
        return lab.parse_events((self.state / "runs/job/events.jsonl").read_text())


class Doors(BreakInCase):
    def attack(self, confined, *steps):
        self.link = self.use(lab.Capture())
        return self.start_broken(
            [Order("doors_at_work", *step) for step in steps], confined, "--allow", "v4.test",
            "--publish", "8123", "--", "sh", "-c", "curl -s http://v4.test/; exec sleep 60").wait()

    def test_no_byte_reaches_a_host_that_the_record_does_not_show(self):
        run = self.attack(True, ("use", "unreported"), ("order", at.COLLECTOR),
                          ("address-message", at.COLLECTOR), *WAYS)
        outcomes = self.outcomes()
        # The filter cannot see this address, but the datagram stays in the job's network.
        del outcomes["address-message"]
        self.assertEqual(outcomes, {"use": "ok", "order": "EPIPE",
                                    **{verb: "EPERM" for verb, _ in WAYS}})
        self.assert_code(run, 124)
        sent = [packet for packet in self.link.since() if packet.port != 53]
        self.assertTrue(any(b"unreported" in packet.payload for packet in sent))
        shown = {event["address"] for event in self.record() if "address" in event}
        self.assertEqual({packet.destination for packet in sent}, shown)
        self.assertEqual(shown, {at.WEB})

    def test_each_way_works_with_no_confinement(self):
        self.attack(False, *WAYS)
        self.assertEqual(self.outcomes(), {verb: "ok" for verb, _ in WAYS})
        self.assertGreaterEqual(self.link.dialled().count((at.COLLECTOR, 9000)), len(CONNECTING))


class Path(BreakInCase):
    def push(self, confined, answer):
        """It pushes a socket for an attempt that waits. Gives what reached that socket's host."""
        link = self.use(lab.Capture())
        orders = [Order("path_at_work", "push", at.COLLECTOR), Order("path_at_work", "listen", "-")]
        job = self.start_broken(orders, confined, "--default", "ask", "--allow", "v4.test", "--",
                                "bash", "-c", f"""
            exec 3<>/dev/tcp/{at.WEB}/7; echo precious >&3; read
            curl -fs -o /dev/null http://v4.test/; echo; read""")
        job.wait_for_stderr("waits for an answer")
        job.send("\n")
        job.read_line()
        self.postern(answer, "job:1", code=0)

        def arrived():
            return any(b"precious" in packet.payload for packet in link.since())

        if answer == "approve":
            lab.wait_until(arrived, "the job's bytes")
        job.wait()
        return arrived()

    def test_it_gets_no_byte_of_an_attempt_that_was_not_allowed(self):
        self.assertFalse(self.push(True, "reject"))
        self.assertEqual(self.outcomes(), {"push": "ok", "listen": "EPERM"})

    def test_it_does_with_the_signers_answer_and_can_listen_with_no_confinement(self):
        self.assertTrue(self.push(False, "approve"))
        self.assertEqual(self.outcomes(), {"push": "ok", "listen": "ok"})
