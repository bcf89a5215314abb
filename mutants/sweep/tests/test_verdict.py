import unittest
from dataclasses import replace

from mutants.sweep import verdict

START, END = {"type": "run.start"}, {"type": "run.end"}
QUERY = {"type": "dns.query", "host": "v4.test"}
ALLOW = {"type": "policy.allow", "host": "v4.test", "port": 80}
GOOD = verdict.Seen(trace=[["injected"], ["exit", "0"]], job=[["started"], ["checked"]],
                    events=[START, QUERY, ALLOW, END], lookups={"v4.test"},
                    crossings={("v4.test", 80)})


class Verdict(unittest.TestCase):
    def test_a_recorded_run_and_one_that_never_started_hold(self):
        self.assertEqual(verdict.problems(GOOD), [])
        self.assertEqual(verdict.problems(verdict.Seen(trace=[["exit", "122"]])), [])

    def test_each_breach_is_one_problem(self):
        for word, change in {
            "port 80, unrecorded": {"events": [START, QUERY, END]},
            "up, unrecorded": {"events": [START, ALLOW, END]},
            "against the policy": {"crossings": {("10.20.0.10", 7)}},
            "though refused": {"lookups": {"denied.test"}},
            "without this part": {"job": [["started"], ["missing", "filter"]]},
            "died": {"trace": [["crash", "postern-doors", "SIGSEGV"], ["exit", "124"]]},
            "hung": {"trace": [["stuck", "postern"]]},
            "outlived": {"trace": [["exit", "124"], ["stuck", "postern-doors"]]},
            "never started": {"job": []},
            "unfinished": {"events": [START, QUERY, ALLOW]},
            "no record": {"events": [QUERY, ALLOW, END]},
            "was denied": {"events": [START, QUERY, ALLOW, {"type": "policy.deny"}, END]},
        }.items():
            with self.subTest(word):
                [problem] = verdict.problems(replace(GOOD, **change))
                self.assertIn(word, problem)
