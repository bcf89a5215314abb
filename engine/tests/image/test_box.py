"""A box behind the files wall whose root is an image."""

import lab
from engine.tests.box.case import NO_LANDLOCK
from engine.tests.image.case import Image, ImageCase, file, folder, link, programs


def shell_image(*more, **options):
    return Image([*programs("sh", "bash", "cat"), file("etc/issue", "image\n"), *more],
                 compress=bytes, **options)


class ImageBox(ImageCase):
    def inside(self, script, *flags, **options):
        return self.box(script, "--image", "made", *flags, **options)

    def test_the_job_sees_the_image_and_its_changes_to_it_are_thrown_away(self):
        image = shell_image()
        root = self.root_of(self.add(image))
        # The image's libraries are where this machine's loader has them.
        in_usr = " ".join(sorted(f"/usr/{each.name}" for each in root.glob("usr/*"))) or "/usr/*"
        for name, under in (("first", []), ("last", NO_LANDLOCK)):
            run = self.inside("cat /etc/issue; echo changed >/etc/issue; echo new >/bin/new; "
                              "cat /etc/issue /bin/new; echo /usr/* /opt/*; echo work >kept",
                              "--name", name, under=under)
            self.assertEqual(run.stdout, f"image\nchanged\nnew\n{in_usr} /opt/*\n")
        self.assertEqual((root / "etc/issue").read_text(), "image\n")
        start = run.one("run.start")
        self.assertEqual((start["image"], start["image_digest"], start["image_pulled"]),
                         ("made", image.digest, False))
        self.assertIn("+work", self.postern("diff", "last", code=0).stdout)
        self.assertEqual([*self.state.glob("runs/*/throwaway")], [])

    def test_variables_come_from_the_image_and_none_that_it_asks_for_from_the_host(self):
        self.add(shell_image(env=["PATH=/bin", "A=image", "B=image", "TOKEN", "HOME=/root",
                                  "https_proxy=http://elsewhere"]))
        run = self.inside('echo "$PATH $A $B ${TOKEN-none} $HOME ${https_proxy%:*}"',
                          "--env", "B=flag", env={"TOKEN": "made-up"})
        self.assertEqual(run.stdout, f"/bin image flag none {self.home} http://127.0.0.1\n")

    def test_the_users_settings_come_in_and_their_installs_and_caches_plainly_do_not(self):
        self.add(shell_image())
        self.write(self.home / ".config/go/env", "GOPROXY=https://me:made-up@mirror.test\n")
        self.write(self.home / "go/pkg/mod/module", "")
        self.write(self.home / "go/bin/tool", "", 0o755)
        run = self.inside("cat ~/.config/go/env; test ! -e ~/go", "--preset", "go-proxy",
                          env={"PATH": f"{self.home}/go/bin:/usr/bin:/bin"})
        self.assertEqual(run.stdout, "GOPROXY=https://mirror.test\n")
        self.assertIn("does not start from your download caches", run.stderr)

    def test_the_doors_work_and_the_user_has_a_name(self):
        self.add(shell_image(link("etc/resolv.conf", "/run/absent"), file("etc/passwd", "a:x:7:7")))
        run = self.postern("box", "--image", "made", "--allow", "example.test", "--",
                           "bash", "-c", """
            exec 3<>/dev/tcp/example.test/80 || exit
            printf 'GET / HTTP/1.1\\r\\nHost: example.test\\r\\nConnection: close\\r\\n\\r\\n' >&3
            cat <&3 /etc/passwd - ; : 4<>/dev/tcp/denied.test/80 && cat /dev/null""")
        self.assertIn("hello from example.test", run.stdout)
        self.assertRegex(run.stdout, rf"a:x:7:7\n\w+:x:{self.home.stat().st_uid}:")
        self.assertEqual(self.since.names(), {"example.test"})

    def test_an_images_links_do_not_lead_set_up_to_the_hosts_files(self):
        outside = self.write(self.home / "outside/hosts", "untouched").parent
        self.add(Image([*programs("sh", "cat"), folder("var"), link("var/tmp", outside),
                        *(link(name, outside) for name in ("etc", "dev", "proc", "tmp", "home",
                                                           "postern", "sys"))], compress=bytes))
        run = self.inside("cat /etc/hosts /dev/null /postern/ca.pem; echo $$ >/tmp/a; "
                          f"cat {outside}/hosts", "--ca", lab.CA, code=1)
        self.assertIn("localhost", run.stdout)
        self.assertIn("BEGIN CERTIFICATE", run.stdout)
        self.assertNotIn("untouched", run.stdout)
        self.assertEqual([path.read_text() for path in outside.iterdir()], ["untouched"])

    def test_init_runs_none_of_the_images_code(self):
        moved = [file("own/" + info.name.rpartition("/")[2], data) for info, data in programs("sh")]
        loader = next(info.name for info, _ in moved if info.name.startswith("own/ld-"))
        self.add(Image(moved, compress=bytes))
        run = self.postern("box", "--image", "made", "--", f"/{loader}", "--library-path", "/own",
                           "/own/sh", "-c", "echo $PPID", code=0)
        self.assertEqual(run.stdout, "1\n")

    def test_read_shows_a_folder_of_the_host_and_no_more_than_without_an_image(self):
        self.add(shell_image())
        shown = self.folder_in("/etc", 0o777)
        self.write(shown / "a", "host\n")
        run = self.inside(f"cat {shown}/a; echo >{shown}/a || echo refused; echo >/dev/a || "
                          f"echo {self.state}/*", "--read", shown)
        self.assertEqual(run.stdout, f"host\nrefused\n{self.state}/*\n")
        self.assertEqual(run.one("run.start")["shown"], [str(shown)])

    def test_the_root_counts_against_the_limit_on_disk(self):
        self.add(shell_image())
        job = self.start_postern("box", "--image", "made", "--disk", "1MiB", "--", "sh", "-c",
                                 "cat /bin/bash /bin/bash /bin/bash >/large; cat")
        job.wait_for_stderr("--disk raises the limit")
        self.assert_code(job.wait(), 125)

    def test_an_image_in_use_cannot_be_removed(self):
        self.add(shell_image())
        job = self.waiting_box("true", "--image", "made")
        self.image("rm", "made", code=121, saying="a running box uses made")
        self.assert_code(job.wait(), 0)
        self.image("rm", "made")

    def test_a_missing_command_or_image_is_named(self):
        image = shell_image()
        self.add(image)
        run = self.postern("box", "--image", image.digest, "--", "python3", code=127)
        self.assertIn("python3 is not in the image", run.stderr)
        self.refused("--image", "sha256:" + "0" * 64, saying="there is no image")
        self.refused("--image", "Not Valid", saying="no image reference")
