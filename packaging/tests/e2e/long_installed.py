"""`make distro-check` runs this on the Postern that $POSTERN names, such as the package's."""

from pathlib import Path

import lab
from installed_case import InstalledCase


class Installed(InstalledCase):
    def test_it_runs_a_box_with_the_clone_out_of_sight(self):
        self.assert_does_its_main_job(Path(lab.POSTERN).parent)
