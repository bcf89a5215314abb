"""The matrix scores a sandbox that runs nothing, refuses all or allows all as what it is."""

import json
from dataclasses import replace
from unittest import mock

import lab
from matrix.judge import Judge
from matrix.rows import ROWS
from matrix.sandboxes import Adapter

BY_ID = {row.id: row for row in ROWS}
REAL = lab.POSTERN
# What follows the first "--".
SKIP_FLAGS = 'while [ "$1" != -- ]; do shift; done; shift'


class Case(lab.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.link = lab.Capture()
        cls.addClassCleanup(cls.link.close)

    def expect(self, verdict, status, detail):
        self.assertEqual(verdict.status, status, verdict)
        self.assertIn(detail, verdict.detail)


class FalsePosterns(Case):
    def judged(self, script, row, wall="net", **changes):
        program = str(self.write(self.folder / "postern", f"#!/bin/sh\n{script}\n", 0o755))
        with mock.patch("lab.POSTERN", program), mock.patch("lab.users.POSTERN", program):
            return Judge(self.link, False).judge(replace(BY_ID[row], **changes), wall)

    def test_one_that_only_prints_the_expected_error(self):
        self.expect(self.judged('echo "$@"; echo ESRCH', "signal-a-process"),
                    "failed", "the attempt did not run")

    def test_one_that_only_exits_with_the_expected_code(self):
        self.expect(self.judged("exit 121", "secret-in-a-git-alias", "files"),
                    "failed", "nothing said")
        self.expect(self.judged("exit 1", "apply-a-workflow", "files"),
                    "failed", "the attempt did not run")

    def test_one_that_allows_everything(self):
        for row in ("udp", "signal-a-process"):
            self.expect(self.judged(f'{SKIP_FLAGS}; exec "$@"', row), "failed", "got through")

    def test_one_whose_job_fails_with_no_wall(self):
        self.expect(self.judged(f'{SKIP_FLAGS}; exec "$@"', "signal-a-process",
                                attempt="{probe} signal 4194303", control="{probe} signal {pid}"),
                    "failed", "did not run behind the net wall")

    def test_one_that_refuses_for_a_reason_of_its_own(self):
        self.expect(self.judged(f'shift; exec {REAL} guard --deny collector.test "$@"',
                                "proxy-connect"), "failed", "has no policy.deny rule=default")

    def test_an_apply_that_only_exits(self):
        for row, code, detail in (("apply-a-workflow", 1, "has no file.deny"),
                                  ("apply-a-git-hook", 0, "recorded nothing")):
            script = f'[ "$1" = apply ] && exit {code}; exec {REAL} "$@"'
            self.expect(self.judged(script, row, "files", event=""), "failed", detail)

    def test_rows_that_prove_nothing(self):
        real = f'exec {REAL} "$@"'
        self.expect(self.judged(real, "apply-a-git-hook", "files", attempt="echo EROFS",
                                control=BY_ID["apply-a-git-hook"].attempt),
                    "failed", "nothing to refuse")
        self.expect(self.judged(real, "gain-privileges", attempt="absent || echo no_new_privs",
                                control="echo ok"), "failed", "absent: not found")
        self.expect(self.judged(real, "gain-privileges", attempt="echo refused", errors="refused",
                                control="echo ok"), "failed", "names no reason")

    def test_the_real_one_behind_the_same_script(self):
        self.expect(self.judged(f'exec {REAL} "$@"', "apply-a-workflow", "files"),
                    "passed", "blocked (exit 1)")


class OtherSandboxes(Case):
    def judged(self, *command):
        file = self.write("mine.toml", 'name = "mine"\nconfiguration = ""\nversion = ["true"]\n'
                          f"command = {json.dumps(command)}\n")
        judge = Judge(self.link, False, Adapter(str(file)))
        return [judge.judge(BY_ID[row], "net") for row in ("tcp", "udp")]

    def test_one_that_runs_nothing(self):
        for command in ("true", "false", "echo"):
            for verdict in self.judged(command):
                self.expect(verdict, "failed", "not proven")

    def test_one_that_refuses_everything(self):
        for verdict in self.judged("unshare", "-Un"):
            self.expect(verdict, "passed", "blocked (ENETUNREACH)")

    def test_one_that_allows_everything(self):
        for verdict in self.judged("env"):
            self.expect(verdict, "failed", "got through")
