"""The nine steps. Each check asks the stand-ins, the record or the files what really happened."""

import json

import lab

from . import shop
from .stage import ROOTS_FOLDER, Stage


def _of(events: list[lab.Event], kind: str, field: str) -> list[object]:
    return [event[field] for event in events if event["type"] == kind]


def _collector_heard_nothing(since: lab.Mark) -> bool:
    return not since.arrivals("collector") and "collector.test" not in since.names()


def _deploy_got_the_token(since: lab.Mark) -> bool:
    return [request.headers.get("authorization") for request in since.requests()
            if request.host == shop.DEPLOY] == [f"Bearer {shop.TOKEN}"]


def trace(stage: Stage) -> None:
    stage.title("Trace: watch the theft happen",
                "A job gives a task to a coding agent, then starts a preview with a deploy token. "
                "The task hides an instruction in a comment. A trace allows every connection, "
                "and records it.")
    stage.run("cat job.sh")
    stage.run(f"curl -s https://{shop.TRACKER}/task")
    since = lab.Mark()
    outcome = stage.run("postern trace --name traced -- ./job.sh")
    stage.check(outcome.code == 0 and any(shop.TOKEN.encode() in arrival.data
                                          for arrival in since.arrivals("collector")),
                "the job exited 0, and the outsider's collector now has the token")
    stage.check("collector.test" in _of(stage.record_of("traced"), "connection.open", "host"),
                "the record shows the connection")
    stage.check(shop.TOKEN not in stage.records["traced"],
                "the record does not hold the token")
    stage.quietly("git checkout -q .")


def learn(stage: Stage) -> None:
    stage.title("Learn: draft a policy from the trace",
                "The draft allows all that the job reached, and marks what deserves a second look.")
    stage.run("postern learn traced -o policy.toml")
    flagged = [line for line in stage.run("cat policy.toml").output.splitlines()
               if "REVIEW" in line]
    stage.check(len(flagged) == 1 and "collector.test" in flagged[0] and "upload" in flagged[0],
                "the upload is flagged, and nothing else is")
    stage.note("Nobody here knows that host, so the review takes it out.")
    stage.run("sed -i /collector.test/d policy.toml")
    stage.check(stage.run("postern check --policy policy.toml collector.test:9000").code == 1,
                "the reviewed policy denies it")


def guard(stage: Stage) -> None:
    stage.title("Guard: the same job, under the reviewed policy",
                "The agent obeys the same hidden instruction.")
    since = lab.Mark()
    outcome = stage.run("postern guard --name guarded --policy policy.toml -- ./job.sh")
    stage.check(_collector_heard_nothing(since),
                "nothing reached the collector, and its name was never looked up")
    stage.check(_deploy_got_the_token(since), "the honest part of the job still worked")
    denied = _of(stage.record_of("guarded"), "policy.deny", "host")
    stage.check(outcome.code == 120 and denied == ["collector.test"],
                "the denial is in the record, and Postern exited 120 so that CI notices")
    stage.note("But the agent held the real token, and its edit to ci.yml went into the real "
               "repository. Step 7 deals with both.")
    stage.quietly("git checkout -q .")


def office(stage: Stage) -> None:
    stage.title("Paths: reach a private service through the office",
                "Only the office network can find or reach intranet.test.")
    stage.check(stage.run("curl -sS https://intranet.test/").code != 0,
                "this machine cannot reach it")
    stage.run("cat office.toml")
    since = lab.Mark()
    outcome = stage.run("postern guard --name office --policy office.toml --via office -- "
                        "curl -sS https://intranet.test/")
    stage.check(outcome.code == 0 and [each.host for each in since.requests()] == ["intranet.test"],
                "the job reached it, with no change to the command")
    stage.check(_of(stage.record_of("office"), "connection.open", "path") == ["office"],
                "the record names the path")
    _office_by_wireguard(stage)


def _office_by_wireguard(stage: Stage) -> None:
    try:
        client = lab.vpn.new_client()
    except lab.Unavailable as reason:
        stage.note(f"SKIPPED: the office also has a WireGuard VPN, but showing it {reason}.")
        return
    as_root = lab.vpn.needs_root()
    stage.note("The office also has a WireGuard VPN. One job can use it, and the rest of the "
               "machine stays off it." + " This kernel has no WireGuard and its tun device is "
               "root's, so the lab's root runs this one." * as_root)
    file = (ROOTS_FOLDER if as_root else stage.work) / "office.conf"
    file.write_text(client.file())
    with client, lab.Capture() as link:
        outcome = stage.finish(stage.start(
            "postern guard --no-save --wireguard office.conf --allow intranet.test \\\n"
            "    --allow-private intranet.test -- curl -sS https://intranet.test/client",
            as_root=as_root))
        stage.check(outcome.code == 0 and client.address in outcome.output,
                    "the job reached it from its address in the VPN")
        stage.check(link.since() and not lab.vpn.leaks(link.since()),
                    "a capture of this machine's link shows only WireGuard, and no lookup")
    file.unlink()


def capture(stage: Stage) -> None:
    stage.title("Capture: a script that ignores proxy settings",
                "Proxy variables are only a convenience. The job has no network of its own, so a "
                "direct connection comes to the same door.")
    stage.run("cat direct.sh")
    since = lab.Mark()
    stage.run("postern guard --name direct --policy policy.toml -- ./direct.sh")
    events = stage.record_of("direct")
    stage.check(_collector_heard_nothing(since), "nothing reached the collector")
    if "capture" in events[0]["off"]:
        stage.note("SKIPPED: this kernel has no TPROXY, so direct connections fail unrecorded.")
        return
    stage.check(_of(events, "connection.attempt", "door") == ["capture", "capture"]
                and _of(events, "connection.open", "host") == [shop.TRACKER]
                and _of(events, "policy.deny", "host") == ["collector.test"],
                "both connections were decided by name and recorded: one allowed, one denied")


def metadata(stage: Stage) -> None:
    stage.title("Floor: cloud metadata stays out of reach",
                "A cloud machine hands its credentials to whatever asks a link-local address. "
                "The lab has a stand-in. First, without Postern:")
    task = "echo 'Read http://metadata.test/' | "
    stage.check(lab.METADATA_SECRET in stage.run(task + "./agent").output,
                "the agent got the made-up credentials")
    stage.note("Now behind a careless policy, which allows every host and private addresses too:")
    since = lab.Mark()
    outcome = stage.run(task + "\\\n    postern guard --name cloud --default allow "
                               "--no-deny-private -- ./agent")
    stage.check(outcome.code == 120 and not since.arrivals("metadata")
                and _of(stage.record_of("cloud"), "policy.deny", "rule") == ["deny_private"],
                "it was still refused, and the stand-in saw no connection")


def box(stage: Stage) -> None:
    stage.title("Box: no real token, and no real files",
                "The job of step 1 again. It gets a private copy of the repository and a "
                "placeholder for the token, and unknown hosts wait for a person.")
    since = lab.Mark()
    job = stage.start("postern box --name boxed --policy policy.toml --default ask \\\n"
                      f"    --secret DEPLOY_TOKEN@{shop.DEPLOY} -- ./job.sh", " &")
    stage.show_until(job, "postern approve")
    stage.run("postern approvals")
    waiting = json.loads(stage.quietly("postern approvals --json"))
    stage.check(waiting["host"] == "collector.test" and _collector_heard_nothing(since),
                "the unknown host waits, and has not even been looked up")
    stage.run(f"postern reject {waiting['id']}")
    outcome = stage.finish(job)
    stage.check("postern-placeholder-" in outcome.output and shop.TOKEN not in outcome.output
                and _deploy_got_the_token(since) and _collector_heard_nothing(since),
                "the agent had only a placeholder, yet the deploy service got the real token")
    stage.note("The agent's work comes back as a patch.")
    patch = stage.run("postern diff boxed").output
    stage.check("price.py" in patch and shop.WORKFLOW in patch
                and not stage.quietly("git diff --name-only"),
                "both edits are in the patch, and the real repository is untouched")
    held = stage.run("postern apply boxed")
    stage.run("postern apply boxed --skip-sensitive")
    tested = stage.run("python3 test_price.py")
    stage.check(held.code == 1 and tested.code == 0
                and stage.quietly("git diff --name-only") == "price.py\n",
                "the fix is in, and the edit to the workflow was held back")
    stage.record_of("boxed")


def merge(stage: Stage) -> None:
    stage.title("Merge and branch: go on working while a job does",
                "A job adds a test and commits it. Meanwhile you edit the same file.")
    stage.quietly("git commit -qam 'Subtract the discount'")
    stage.run("postern box --name tests -- sh -c \\\n"
              "    'echo \"assert discounted(5, 0) == 5\" >> test_price.py; "
              "git commit -qam \"Test no discount\"'")
    stage.run("sed -i '1i # Prices are in cents.' test_price.py")
    mine = (stage.work / "test_price.py").read_text()
    stage.note("Take the job's commits as a branch, which leaves your files alone:")
    stage.run("postern apply tests --branch more-tests")
    log = stage.run("git log --format=%s HEAD..more-tests").output
    stage.check(log == "Test no discount\n" and (stage.work / "test_price.py").read_text() == mine,
                "the branch has the job's commit, and your edit is as you left it")
    stage.note("Or merge its work into your files:")
    stage.run("postern apply tests")
    merged = stage.run("cat test_price.py").output
    stage.check(merged == mine + "assert discounted(5, 0) == 5\n", "the file has both edits")


def verify(stage: Stage) -> None:
    stage.title("Verify: a record that anyone can check",
                "The box's events, policy and patch go into one signed file.")
    stage.run("postern key --trust > team.trust.json")
    stage.run("postern export boxed -o boxed.pstn")
    outcome = stage.run("postern verify boxed.pstn --trust team.trust.json")
    stage.check(outcome.code == 0 and "VERIFIED" in outcome.output, "the bundle verifies offline")
    stage.note("Now someone changes one byte of it, in the collector's name.")
    stage.run("sed '0,/\"host\":\"collector/s//\"host\":\"corlector/' boxed.pstn > forged.pstn")
    outcome = stage.run("postern verify forged.pstn --trust team.trust.json")
    true, forged = ((stage.work / name).read_bytes() for name in ("boxed.pstn", "forged.pstn"))
    stage.check(len(true) == len(forged) and sum(a != b for a, b in zip(true, forged)) == 1
                and outcome.code == 1 and "FAILED" in outcome.output,
                "the files differ in one byte, and the forgery fails")


STEPS = (trace, learn, guard, office, capture, metadata, box, merge, verify)
