"""The network door: one fetch that is allowed, and one that is denied."""

import lab

from .stage import Stage


def allowed_fetch(stage: Stage) -> None:
    stage.title("A job fetches from the one host that it is allowed")
    since = lab.Mark()
    outcome = stage.run("postern guard --allow example.test --out allowed.jsonl -- "
                        "curl -sS https://example.test/")
    stage.check(outcome.code == 0 and "hello from example.test" in outcome.output,
                "curl got the page, and Postern exited 0")
    stage.check([request.host for request in since.requests()] == ["example.test"],
                "the web server logged one request")
    stage.check([event["host"] for event in stage.events("allowed.jsonl", "policy.allow")]
                == ["example.test"], "the record has the decision")


def denied_fetch(stage: Stage) -> None:
    stage.title("It tries another host, ignores the proxy settings, and hides the failure")
    fetch = "curl -s --noproxy \\* https://denied.test/ || true"
    with lab.Capture() as link:
        control = stage.run(fetch)
        stage.check("hello from denied.test" in control.output and bool(link.since()),
                    "without Postern the fetch works, and a capture on the link sees it")
        mark = link.mark()
        outcome = stage.run("postern guard --allow example.test --out denied.jsonl -- "
                            f"sh -c '{fetch}'")
        stage.check(outcome.code == 120, "Postern exited 120, though the job exited 0")
        stage.check(not link.since(mark), "no packet left the machine, not even a DNS query")
    stage.check({event["host"] for event in stage.events("denied.jsonl", "policy.deny")}
                == {"denied.test"}, "the record has the denial")
