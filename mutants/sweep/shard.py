"""One lab's share of the sweep. It prints a line of JSON for each run."""

import json
import sys

from mutants.sweep import points, verdict
from mutants.sweep.points import Point
from mutants.sweep.rig import Rig, pin_to_processor

# These do the same behind every wall, so they are swept behind the first only.
SHARED_PROCESSES = ("postern-signer", "postern-doors", "postern-path")


def choose(every: list[Point], prefixes: list[str], library_sample: int, seed: int) -> list[Point]:
    """All of Postern's own calls, and a sample of its libraries' many allocations."""
    named = [point for point in every if point.id.startswith(tuple(prefixes) or "")]
    library = [point for point in named if point.call == "library-allocation"]
    return [*(point for point in named if point.call != "library-allocation"),
            *points.sample(library, library_sample, seed)]


def main() -> None:
    plan = json.loads(sys.argv[1])
    pin_to_processor(plan["shard"])
    rig = Rig()
    every = [point for wall in plan["walls"] for point in rig.points(wall)
             if wall == plan["walls"][0] or point.process not in SHARED_PROCESSES]
    chosen = choose(every, plan["prefixes"], plan["library_sample"], plan["seed"])
    mine = [point for point in chosen if point.rank(0) % plan["shards"] == plan["shard"]]
    print(json.dumps({"possible": len(every), "share": len(mine)}), flush=True)
    for point in mine:
        seen = rig.inject(point)
        print(json.dumps({"point": vars(point), "outcome": seen.outcome, "code": seen.code,
                          "problems": verdict.problems(seen), "stderr": seen.stderr[-400:]}),
              flush=True)
    rig.close()


if __name__ == "__main__":
    main()
