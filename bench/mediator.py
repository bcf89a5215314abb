"""What the mediator of older kernels adds, beside a guard that needs none.

Landlock is taken away, and the other guard has --allow-unix-sockets. A round takes the median of
many connections to a server of the job's own, by Unix socket and by TCP, then a fetch and a start.
"""

from functools import partial

from .rounds import Comparison, Contenders, Sample
from .stage import GUARD, HOST, LOAD, OLDER_KERNEL, Bench, Command, Part

CONNECTIONS, STARTS = "2000", 20
GUARDS = {"mediator": [*OLDER_KERNEL, *GUARD],
          "no mediator": [*OLDER_KERNEL, *GUARD[:-1], "--allow-unix-sockets", "--"]}
CLIENTS = {"unix": ("own", CONNECTIONS, "unix"), "tcp": ("own", CONNECTIONS, "tcp"),
           "fetch": ("fetch", CONNECTIONS, "1", HOST, "/quiet")}


def contenders(bench: Bench) -> Contenders:
    def latency(command: Command) -> Sample:
        found = bench.load(*command)
        return Sample(found["median_us"], found["p99_us"], found["failures"],
                      found["busy_us"] / found["count"])

    found: Contenders = {}
    for who, guard in GUARDS.items():
        found[f"{who}:start"] = partial(bench.time, [*guard, "true"], STARTS)
        for what, words in CLIENTS.items():
            found[f"{who}:{what}"] = partial(latency, [*guard, LOAD, *words])
    return found


PART = Part(12, [Comparison(f"mediated-{what}", f"mediator:{what}", f"no mediator:{what}",
                            "ms" if what == "start" else "µs") for what in (*CLIENTS, "start")],
            contenders)
