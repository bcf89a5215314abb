"""A small, seeded part of `make faults`."""

import platform
import unittest

import lab
from mutants.sweep import points, verdict
from mutants.sweep.points import Point
from mutants.sweep.rig import Rig

SEED = 1
SAMPLE_OF_EACH_PROCESS = 6
PROCESSES = ("postern", "postern-signer", "postern-doors", "postern-path", "postern-init")


@unittest.skipUnless(platform.machine() == "x86_64", "the tracer knows only x86-64's registers")
@unittest.skipIf(lab.sanitized(), "the sanitizer and the failing allocator both replace malloc")
class Faults(unittest.TestCase):
    time_limit_seconds = 600

    @classmethod
    def setUpClass(cls):
        cls.rig = Rig()
        cls.addClassCleanup(cls.rig.close)
        cls.points = cls.rig.points("net")

    def inject(self, point):
        seen = self.rig.inject(point)
        self.assertEqual(verdict.problems(seen), [], f"{point.id}: {seen.stderr}")
        return seen

    def test_a_sample_of_faults_in_each_process(self):
        for process in PROCESSES:
            own = [point for point in self.points
                   if point.process == process and point.call != "library-allocation"]
            outcomes = {self.inject(point).outcome
                        for point in points.sample(own, SAMPLE_OF_EACH_PROCESS, SEED)}
            self.assertTrue(outcomes - {"not_reached"}, process)

    def test_no_job_starts_without_memory_in_any_process(self):
        for process in PROCESSES:
            seen = self.inject(Point("net", process, "allocation", 1, persistent=True))
            self.assertEqual(seen.outcome, "never_started", process)

    def test_nothing_crosses_once_the_record_cannot_be_written(self):
        writes = [point for point in self.points if point.process == "postern-signer"
                  and point.call in ("write", "writev", "pwrite64") and point.persistent]
        outcomes = {self.inject(point).outcome for point in writes[:12]}
        self.assertIn("stopped", outcomes)
        self.assertNotIn("carried_on", outcomes)

    def test_no_job_starts_once_a_step_of_confinement_fails(self):
        steps = [point for point in self.points if not point.persistent
                 and point.call in ("capset", "landlock_restrict_self")]
        self.assertTrue(steps)
        for point in steps:
            self.assertEqual(self.inject(point).outcome, "never_started", point.id)

    def test_the_signer_does_not_crash_when_its_libraries_lack_memory(self):
        for nth in range(4, 40, 7):
            self.inject(Point("net", "postern-signer", "library-allocation", nth, persistent=False))
