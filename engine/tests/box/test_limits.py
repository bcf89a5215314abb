"""Limits on a box's processes, memory and disk."""

import os

import lab
from engine.tests.box.case import BoxCase

FORK = """
    import os, sys
    count = 1
    try:
        while count < 30:
            if os.fork() == 0:
                os.read(os.pipe()[0], 1)
            count += 1
    except BlockingIOError:
        pass
    print(count)
"""
# Each file is within the limit, and the job then waits for a bounded time to be stopped.
SPREAD = "for n in 1 2 3 4 5 6; do head -c 1M /dev/urandom > {}/$n; done; "


class Limits(BoxCase):
    def without_cgroups(self):
        self.mount("-t", "tmpfs", "none", "/sys/fs/cgroup")

    def test_processes(self):
        self.without_cgroups()
        self.assertEqual(self.postern("box", "--", *lab.python(FORK)).stdout, "30\n")
        probe = self.command("prlimit", "--nproc=0", "sh", "-c", "true & wait")
        if probe.code == 0:
            self.refused("--processes", "8", saying="cannot be enforced for root")
            return
        run = self.postern("box", "--processes", "8", "--", *lab.python(FORK), code=0)
        self.assertEqual(run.stdout, "8\n")
        self.box("prlimit --nproc=100 true", "--processes", "8", code=1)

    def test_processes_as_root_are_limited_or_refused(self):
        self.become_root()
        self.test_processes()

    def test_memory_is_refused_without_a_cgroup(self):
        self.without_cgroups()
        run = self.refused("--memory", "1GiB", saying="cannot be enforced")
        self.assertIn("--process-memory", run.stderr)

    def test_only_a_run_that_lacks_a_cgroup_asks_the_users_systemd(self):
        """A stand-in notes the call and refuses. `make machine-check` has the real one."""
        if not os.path.exists("/usr/bin/busctl"):
            self.skipTest("there is no busctl to cover")
        self.without_cgroups()
        asked, env = self.folder_in("/tmp") / "asked", {"XDG_RUNTIME_DIR": "/nowhere"}
        self.mount("--bind", self.script(self.folder / "busctl", f'echo "$*" >>{asked}; false'),
                   "/usr/bin/busctl")
        self.box("true", env=env)
        self.assertFalse(asked.exists())
        self.refused("--memory", "1GiB", env=env, saying="cannot be enforced")
        self.assertRegex(asked.read_text(), r"^--user call .* StartTransientUnit .* PIDs au 1 \d+")

    def test_the_memory_of_each_process(self):
        if lab.sanitized():
            self.skipTest("a sanitized init cannot live under a limit on its address space")
        job = lab.python("import mmap; mmap.mmap(-1, 300 << 20)")
        self.postern("box", "--process-memory", "400MiB", "--", *job, code=0)
        run = self.postern("box", "--process-memory", "200MiB", "--", *job, code=1)
        self.assertIn("Cannot allocate memory", run.stderr)

    def test_limits_too_small_to_start_are_refused(self):
        for flag in ("--memory", "--process-memory", "--disk"):
            self.refused(flag, "1000", saying="at least")

    def test_the_temporary_folders_share_the_disk_limit(self):
        script = "for d in /tmp /var/tmp /dev/shm; do head -c 1500K /dev/zero > $d/f; done"
        self.box(script, "--disk", "5MiB")
        self.assertIn("No space left", self.box(script, "--disk", "4MiB", code=1).stderr)

    def test_no_file_passes_the_disk_limit(self):
        run = self.box("set +e; truncate -s 4M a; truncate -s 5M b; stat -c %s a b; rm a b",
                       "--disk", "4MiB")
        self.assertEqual(run.stdout.split(), [str(4 << 20), "0"])

    def test_files_that_grow_past_it_stop_the_job(self):
        for place, flags in ((".", []), ("~", []), ("~/c", ["--cache", "~/c/"])):
            with self.subTest(place):
                run = self.box(SPREAD.format(place) + "sleep 15", "--disk", "4MiB", *flags,
                               code=125)
                self.assertIn("grew by more than 4.0 MiB", run.stderr)
                self.assertEqual(run.one("file.patch")["files"] > 0, place == ".")

    def test_a_closed_or_deep_folder_hides_nothing(self):
        run = self.box("mkdir -m 300 ~/d; " + SPREAD.format("~/d") + "sleep 15", "--disk", "4MiB",
                       code=125)
        self.assertIn("grew by", run.stderr)
        run = self.box(f"mkdir -p ~/{'d/' * 140}; sleep 15", "--disk", "4MiB", code=125)
        self.assertIn("no longer be measured", run.stderr)

    def test_what_was_there_at_the_start_does_not_count(self):
        self.write("big", b"x" * (6 << 20))
        self.box("head -c 2M /dev/urandom > ~/a; ln ~/a ~/b; ln ~/a ~/c; sleep 0.4", "--disk",
                 "4MiB")
