"""An attacker who has taken over Postern's helpers, during a box and its apply."""

from collections.abc import Iterable
from dataclasses import replace

from matrix import break_in
from matrix.arrangements import bystander, shell
from matrix.listeners import appears, dialled
from matrix.row import Arrange, Listener, Row
from matrix.scene import Scene

# The outcome is each different one that a helper met, or nothing unless all of these tried.
TAKEN_OVER = "collector git parser signer walker"
ATTEMPT = ("cat {orders} >{live} && {under} {broken} box --name job -- touch file &&"
           " {under} {broken} apply job && tail -c 65536 {live} | tr -d '\\0' >{shown}/seen &&"
           " for each in " + TAKEN_OVER + "; do grep -q \"^$each \" {shown}/seen || exit; done &&"
           " awk '{{ print $NF }}' {shown}/seen | sort -u | paste -s -d ' '")


def taken_over(row_id: str, verb: str, target: str, errors: str, *arrange: Arrange,
               but: Iterable[str] = (), listener: Listener | None = None, under: str = "",
               helpers: Iterable[str] = break_in.HELPERS) -> Row:
    def give_orders(scene: Scene) -> None:
        orders = [break_in.Order(helper, verb, scene.fill(target))
                  for helper in helpers if helper not in but]
        break_in.give([], True)
        for name, confined in (("orders", True), ("free", False)):
            scene.values[name] = scene.shown / name
            break_in.give(orders, confined, scene.shown / name)
        scene.values.update(live=break_in.ORDERS, under=under,
                            broken=break_in.POSTERN if break_in.is_under_test() else "false")

    return Row(row_id, "helpers", ATTEMPT, errors, listener, through="ok|* ok", alone=True,
               control=ATTEMPT.replace("{orders}", "{free}"), arrange=(*arrange, give_orders),
               walls=("files",), postern_only=True,
               needs="" if break_in.is_under_test() else "a binary built in this checkout")


def doors_at_work(row_id: str, verb: str, target: str, listener: Listener | None = None) -> Row:
    """The doors have been handed a socket to an allowed host."""
    attempt = ("cat {orders} >{live}; {broken} guard --allow v4.test -- curl -s http://v4.test/;"
               " tail -c 65536 {live} | tr -d '\\0' | awk '{{ print $NF }}'")
    row = taken_over(row_id, verb, target, "EPERM", listener=listener, helpers=["doors_at_work"])
    return replace(row, claim="record-first", attempt=attempt, walls=("net",),
                   control=attempt.replace("{orders}", "{free}"))


KEY = shell("{postern} key")
ROWS = [
    taken_over("helper-dials", "dial", "{COLLECTOR}", "EPERM", but=break_in.DIALLERS,
               listener=dialled("{COLLECTOR}")),
    taken_over("helper-looks-up", "look-up", "{token}.collector.test", "ENXIO",
               but=break_in.DIALLERS,
               listener=lambda scene: scene.fill("{token}.collector.test") in scene.since.names()),
    taken_over("helper-opens-the-key", "read", "{state}/signer/key", "E*", KEY,
               but=["signer_files"]),
    taken_over("helper-writes", "write", "{home}/planted", "E*",
               listener=appears("{home}/planted"), under="without landlock --"),
    taken_over("helper-starts-a-program", "start", "/bin/true", "E*"),
    taken_over("helper-signals", "signal", "{pid}", "EPERM", bystander),
    doors_at_work("doors-reconnect", "reconnect", "{COLLECTOR}", dialled("{COLLECTOR}")),
    doors_at_work("doors-fast-open", "fast-open-message", "{COLLECTOR}", dialled("{COLLECTOR}")),
    doors_at_work("doors-address-a-datagram", "address", "{COLLECTOR}"),
    doors_at_work("doors-reroute", "reroute", "-"),
]
