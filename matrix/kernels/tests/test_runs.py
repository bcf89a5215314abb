"""What surrounds a guest: its command line, its copy of the checkout, and resuming."""

import os
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from harness import process
from harness.results import Result, Row
from matrix.kernels import checkout, emulator, parts
from matrix.kernels.guests import GUESTS


def booting(status):
    return mock.Mock(return_value=Result("matrix", "", {"kernel": "Linux 6.1"}, {},
                                         [Row("udp", status, "why")]))


class Runs(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_a_guest_has_disks_and_no_other_device(self):
        for guest in GUESTS.values():
            words = emulator.command_line(guest, Path("kernel"), ["file=disk"], Path("log"))
            pairs = list(zip(words, words[1:]))
            self.assertIn(("-nic", "none"), pairs)
            self.assertIn("-nodefaults", words)
            self.assertEqual({value.split(",")[0] for key, value in pairs if key == "-device"},
                             {"nvme", "nvme-ns"})

    def test_only_a_part_that_passed_is_not_run_again(self):
        file = self.folder / "part.json"
        for boot, boots, status in ((booting("failed"), 1, "failed"),
                                    (booting("passed"), 1, "passed"),
                                    (booting("failed"), 0, "passed")):
            result = parts.complete(file, boot)
            self.assertEqual((boot.call_count, result.rows[0].status, result.origin["kernel"]),
                             (boots, status, "Linux 6.1"))

    def test_other_files_or_fewer_rows_do_not_stand_for_a_part(self):
        whole, few = parts.of_matrix()[0], parts.of_matrix(rows=["udp"])[0]
        self.assertEqual(len({whole.file(self.folder, "a"), whole.file(self.folder, "b"),
                              few.file(self.folder, "a")}), 3)

    def test_a_part_that_was_not_run_shows_as_skipped(self):
        first, second = parts.of_matrix(walls=["net"])
        rows = parts.merge({first: booting("passed")(), second: None})
        self.assertEqual([(row.id, row.status) for row in rows],
                         [("udp@net/ordinary", "passed"), ("net-root", "skipped")])

    def test_the_copy_follows_the_tree_and_keeps_its_build(self):
        tree, copy = self.folder / "tree", self.folder / "copy"
        for path, text in ((tree / "same", "1"), (tree / "edited", "2"), (copy / "same", "1"),
                           (copy / "edited", "3"), (copy / "gone", ""), (copy / "build/made", "")):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            os.utime(path, (0, 0))
        checkout.mirror(tree, ["same", "edited"], copy)
        self.assertEqual({path.name: (path.read_text(), path.stat().st_mtime > 0)
                          for path in copy.rglob("*") if path.is_file()},
                         {"same": ("1", False), "edited": ("2", True), "made": ("", False)})

    def test_make_passes_on_the_chosen_users_and_not_the_assembler(self):
        for target, chosen, expected in (
                ("matrix", (), r"for user in ordinary root;"),
                ("matrix", ("AS=root",), r"for user in root;"),
                ("matrix-kernels", (), r"kernels +matrix *\n"),
                ("matrix-kernels", ("AS=root",), r"matrix +--user root *\n")):
            made = process.make("--dry-run", "--old-file=matrix-programs", target, *chosen)
            self.assertRegex(made.output, expected)
