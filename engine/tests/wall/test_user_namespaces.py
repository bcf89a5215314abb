"""--allow-user-namespaces."""

import lab
from engine.tests.box.case import NO_LANDLOCK

# What Chromium's sandbox does.
NEST = ["unshare", "--user", "--map-current-user", "--keep-caps", "--pid", "--net", "--fork",
        *lab.python("import os; os.chroot('.'); print(os.getpid())")]


class UserNamespaces(lab.TestCase):
    def test_they_work_by_consent_and_on_the_record(self):
        policy = self.write("p.toml", "version = 1\n[wall]\nallow_user_namespaces = true\n")
        for words, under in ((["guard", "--allow-user-namespaces"], NO_LANDLOCK),
                             (["box", "--policy", policy], [])):
            run = self.postern(*words, "--", *NEST, code=0, under=under)
            self.assertEqual(run.stdout, "1\n")
            self.assertIn("user_namespace_refusal", run.one("run.start")["off"])

    def test_without_consent_the_flag_is_named(self):
        run = self.postern("guard", "--", *NEST, code=1)
        self.assertIn("--allow-user-namespaces", run.stderr)
        self.assertNotIn("user_namespace_refusal", run.one("run.start")["off"])
