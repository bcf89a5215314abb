"""What apply guards beyond a path's own name: the links to it, and what it knows of the run."""

from checkouts import CheckoutCase, tree


class Run(CheckoutCase):
    def test_an_incomplete_box_is_shown_but_not_applied_even_once_resumed(self):
        self.commit("echo 1 > file")
        self.box("rm file")
        self.assertEqual(self.diff().stderr, "")
        (self.run_folder / "incomplete").touch()
        for resumed in (False, True):
            if resumed:
                self.box(":", "--resume", self.name)
            refusal = self.assert_refused("the VM ended before all its changes were out",
                                          "--allow-sensitive")
            self.assertIn(f"`postern diff {self.name}`", refusal.stderr)
            self.assertIn("may hold false deletions", self.diff().stderr)
            self.assertEqual(self.changed(), {"file"})
