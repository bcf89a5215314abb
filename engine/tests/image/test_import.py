"""postern image import, ls, rm and kernel, and what a hostile layer can do."""

import gzip
import json
import lzma
import os
import re
import stat
import tarfile

import lab.system
from engine.tests.image.case import (DOCKER, OCI, Image, ImageCase, digest_of, entry, file, folder,
                                     hard_link, layout, link, tar)


class Formats(ImageCase):
    def test_a_root_folder_keeps_its_links_times_and_names(self):
        long = "d/" + "n" * 200
        for name in ("bin/tool", "e\u0301\u00e9", long, ".wh.plain"):
            os.utime(self.write(f"rootfs/{name}", name, 0o755), (86400, 86400))
        (self.work / "rootfs/out").symlink_to("/etc")
        os.link(self.work / "rootfs/bin/tool", self.work / "rootfs/twin")
        run = self.image("import", "rootfs", "--name", "tools")
        self.assertEqual(self.contents(run), {
            "bin/tool": "bin/tool", "twin": "bin/tool", "e\u0301\u00e9": "e\u0301\u00e9",
            long: long, ".wh.plain": ".wh.plain", "out": "-> /etc"})
        status = (self.root_of(run) / "twin").stat()
        self.assertEqual((status.st_nlink, status.st_mtime, status.st_mode), (2, 86400, 0o100755))
        self.assertEqual(self.image("import", "rootfs", "--name", "again").stdout, run.stdout)
        self.write("rootfs/bin/tool", "changed")
        self.assertNotEqual(self.image("import", "rootfs", "--name", "tools").stdout, run.stdout)

    def test_a_layout_as_a_folder_and_as_an_archive(self):
        image = Image([file("a", "1"), file("e\u0301", "2")], [file("a", "3")])
        for name, data in layout(image).items():
            self.write(f"layout/{name}", data)
        run = self.image("import", "layout", "--name", "one")
        self.assertEqual(run.stdout.strip(), image.digest)
        self.assertEqual(self.contents(run), {"a": "3", "e\u0301": "2"})
        self.assertEqual(self.add(image).stdout, run.stdout)

    def test_a_layer_in_zstd(self):
        def frame(data):
            """RFC 8878: a window of 128 KiB, then one raw block."""
            return b"\x28\xb5\x2f\xfd\0\x38" + (len(data) << 3 | 1).to_bytes(3, "little") + data

        types = {**OCI, "layer": "application/vnd.oci.image.layer.v1.tar+zstd"}
        run = self.add(Image([file("a", "1")], types=types, compress=frame))
        self.assertEqual(self.contents(run), {"a": "1"})

    def test_a_docker_save_archive_of_two_images(self):
        images = {"one": Image([file("a", "1")]), "two": Image([file("a", "1")], [file("b", "2")])}
        listing = [{"Config": f"{name}.json", "RepoTags": [f"{name}:latest"],
                    "Layers": [f"{name}/{i}.tar" for i in range(len(image.layers))]}
                   for name, image in images.items()]
        path = self.write("saved.tar.gz", gzip.compress(tar(
            file("manifest.json", json.dumps(listing)), file("one/0.tar", images["one"].layers[0]),
            link("two/0.tar", "../one/0.tar"), file("two/1.tar", images["two"].layers[1]),
            *(file(f"{name}.json", image.config) for name, image in images.items()))))
        self.image("import", path, "--name", "three", code=121, saying="one:latest, two:latest")
        run = self.image("import", path, "--name", "two")
        self.assertEqual(run.stdout.strip(), digest_of(images["two"].config))
        self.assertEqual(self.contents(run), {"a": "1", "b": "2"})

    def test_an_archive_of_a_root(self):
        path = self.write("root.tar.xz", lzma.compress(tar(file("./bin/a", "1")), preset=0))
        self.assertEqual(self.contents(self.image("import", path, "--name", "x")), {"bin/a": "1"})

    def test_each_digest_is_checked(self):
        image = Image([file("a", "1")])
        for name in image.files():
            files = layout(image)
            files[name] = files[name][:-1] + b"~"
            self.image("import", self.write_archive(files), "--name", "x", code=121,
                       saying="damaged or replaced")
        self.assert_nothing_kept()

    def test_a_layer_must_be_the_one_that_the_configuration_names(self):
        self.add(Image([file("a")], diff_ids=[digest_of(b"another")]), code=121,
                 saying="the image's configuration says")
        self.assert_nothing_kept()

    def test_an_archives_links_do_not_reach_the_hosts_files(self):
        image = Image([file("a", "private")])
        layer = self.write(self.home / "layer.tar", image.layers[0])
        path = self.write("saved.tar", tar(
            file("manifest.json", '[{"Config": "c", "Layers": ["l"]}]'), file("c", image.config),
            link("l", layer)))
        self.image("import", path, "--name", "x", code=121, saying='cannot read its "l"')

    def test_bad_input_gets_its_reason(self):
        self.write("text", "not an archive\n" * 100)
        self.write("cut.tgz", gzip.compress(tar(file("a", os.urandom(9000))))[:4000])
        self.write("empty", "")
        for words, saying in (
                (["import", "text", "--name", "x"], "damaged"),
                (["import", "cut.tgz", "--name", "x"], "truncated"),
                (["import", "empty", "--name", "x"], "it is empty"),
                (["import", "absent", "--name", "x"], "No such file"),
                (["import", self.home, "--name", "x"], "Postern's own state"),
                (["import", "."], "--name"), (["import", ".", "--name", "Upper"], "lower-case"),
                (["ls", "--name", "x"], "takes no --name"), (["rm"], "needs its REF"),
                (["rm", "absent"], "no image absent"), (["push"], "choose pull"),
                (["kernel", "--from", "text"], "text: ")):
            with self.subTest(words):
                self.image(*words, code=121, saying=saying)
        self.add(Image([file("a")], architecture="s390x"), code=121, saying="only for linux/s390x")
        foreign = "application/vnd.docker.image.rootfs.foreign.diff.tar.gzip"
        self.add(Image([file("a")], types={**DOCKER, "layer": foreign}), code=121, saying=foreign)
        self.assert_nothing_kept()


class Layers(ImageCase):
    def setUp(self):
        super().setUp()
        self.victim = self.write(self.home / "outside/victim", "untouched")

    def assert_outside_untouched(self):
        self.assertEqual([(path.read_text(), path.stat().st_nlink, path.stat().st_mode)
                          for path in self.victim.parent.iterdir()], [("untouched", 1, 0o100644)])

    def test_whiteouts_remove_only_what_lower_layers_made(self):
        lower = [file(name, "old") for name in ("gone", "tree/a", "opaque/a", "opaque/sub/a",
                                                "again/a", "same", "kept")]
        upper = [file(".wh.gone"), file(".wh.tree"), file(".wh.absent"), file("absent/.wh.a"),
                 file("opaque/sub/b", "new"), file("opaque/.wh..wh..opq"), file("opaque/c", "new"),
                 file("again/b", "new"), file(".wh.again"), file("same", "new"), file(".wh.same")]
        self.assertEqual(self.contents(self.add(Image(lower, upper))), {
            "opaque/sub/b": "new", "opaque/c": "new", "again/b": "new", "same": "new",
            "kept": "old"})

    def test_an_entry_replaces_one_of_any_other_kind(self):
        lower = [file("usr/lib/a", "a"), link("lib", "usr/lib"), link("was-link", "usr"),
                 file("was-folder/a"), file("was-file"), file("shared", "old"),
                 hard_link("twin", "shared")]
        upper = [file("lib/b", "b"), folder("was-link"), file("was-link/.wh..wh..opq"),
                 file("was-folder", "file"), folder("was-file"), file("was-file/a", "a"),
                 file("shared", "new"), hard_link("third", "twin")]
        self.assertEqual(self.contents(self.add(Image(lower, upper))), {
            "usr/lib/a": "a", "usr/lib/b": "b", "lib": "-> usr/lib", "was-folder": "file",
            "was-file/a": "a", "shared": "new", "twin": "old", "third": "old"})

    def test_no_special_bits_devices_or_attributes_arrive(self):
        root = self.root_of(self.add(Image([
            file("su", mode=0o6755, uid=5), folder("shut", mode=0o2000), file("shut/a", mode=0),
            folder("tmp", mode=0o1777, mtime=7,
                   pax_headers={"SCHILY.xattr.user.overlay.opaque": "y"}),
            file("tmp/a"), entry("null", tarfile.CHRTYPE), entry("disk", tarfile.BLKTYPE),
            entry("pipe", tarfile.FIFOTYPE),
            # The kernel itself drops the bits of a written file and of a new folder.
            folder("shut", mode=0o6000)])))
        self.assertEqual({str(path.relative_to(root)): stat.S_IMODE(path.stat().st_mode)
                          for path in root.rglob("*")},
                         {"su": 0o755, "shut": 0o700, "shut/a": 0o600, "tmp": 0o1777,
                          "tmp/a": 0o755})
        self.assertEqual((root / "su").stat().st_uid, self.home.stat().st_uid)
        self.assertEqual((os.listxattr(root / "tmp"), (root / "tmp").stat().st_mtime), ([], 7))

    def test_links_lead_only_to_the_images_own_files(self):
        outside = self.victim.parent
        for under in ([], ["without", "landlock", "--"]):
            run = self.add(Image(
                [folder(str(outside)), link("absolute", outside), link("direct", self.victim),
                 link("relative", "../" * 20 + str(outside)), file("mark", str(under))],
                [file("absolute/one", "1"), file("relative/two", "2"), file("direct", "3"),
                 file("absolute/.wh.victim"), file("relative/.wh..wh..opq"),
                 file(str(outside / "four"), "4")]), under=under)
            inside = self.root_of(run) / outside.relative_to("/")
            self.assertEqual({path.name for path in inside.iterdir()}, {"one", "two", "four"})
            self.assert_outside_untouched()

    def test_a_way_out_is_refused(self):
        outside = self.victim.parent
        for entries, saying in (
                ([file("../" * 20 + str(self.victim), "x")], 'may not hold ".."'),
                ([file("a/../../beside")], 'may not hold ".."'),
                ([hard_link("a", self.victim)], "no file in the image"),
                ([link("out", outside), hard_link("a", "out/victim")], "no file in the image"),
                ([link("out", outside), file("out/a")], "a link to nothing"),
                ([link("loop", "loop"), file("loop/a")], "Too many levels"),
                ([file("a/b"), file("a/.wh...")], "names no entry"),
                ([file(".wh.")], "names no entry"),
                ([file("\x1b[2J/../a")], "\\x1b[2J")):
            with self.subTest(saying):
                self.add(Image(entries), code=121, saying=saying)
        self.assert_outside_untouched()
        self.assert_nothing_kept()

    def test_bytes_are_limited_across_layers(self):
        image = Image([file("a", bytes(600_000))], [file("b", bytes(600_000))])
        self.add(image, "--max-bytes", "1MB", code=121, saying="layer 2")
        padded = Image([file("a")], compress=lambda layer: gzip.compress(layer + bytes(2 << 20)))
        self.add(padded, "--max-bytes", "1MB", code=121, saying="--max-bytes")
        sparse = file("a", "x", pax_headers={"GNU.sparse.size": str(1 << 40),
                                             "GNU.sparse.map": "0,1"})
        self.add(Image([sparse]), code=121, saying="--max-bytes")
        self.assert_nothing_kept()
        self.add(image, "--max-bytes", "2MB")

    def test_entries_and_depth_are_limited(self):
        image = Image([file(f"a{i}") for i in range(10)], [file("b/c/d")])
        self.add(image, "--max-entries", "12", code=121, saying="more than 12 entries")
        self.add(Image([file("d/" * 129 + "a")]), code=121, saying="128 folders deep")
        lower = [folder("d/" * 100), link("on", "d/" * 100)]
        self.add(Image(lower, [file("on/" + "d/" * 30 + "a")]),
                 code=121, saying="128 folders deep")
        self.assert_nothing_kept()
        self.add(image, "--max-entries", "13")
        self.add(Image([file("d/" * 128 + "a")]))

    def test_the_unpacker_is_confined_before_it_reads(self):
        path, log = self.write("root.tar", tar(file("a"))), self.work / "calls"
        # The leak checker of a sanitizer build cannot work under a tracer.
        self.image("import", path, "--name", "x", under=["strace", "-f", "-o", log],
                   env={"ASAN_OPTIONS": "detect_leaks=0"})
        calls = re.search(r"(?ms)^(\d+) +chroot.*?^\1 +read\(0,", log.read_text())
        self.assertTrue(calls)
        self.assertRegex(log.read_text(), "clone.*CLONE_NEWUSER.CLONE_NEWPID.CLONE_NEWNET")
        for step in ("close_range(2,", "capset(", "PR_SET_SECCOMP"):
            self.assertIn(step, calls[0])


class Cache(ImageCase):
    def test_names_come_and_go_and_the_last_takes_the_image(self):
        first, second = Image([file("a")]), Image([file("b")])
        self.add(first, name="a")
        self.add(first, name="registry.test:5000/team/b:1")
        self.image("rm", "docker.io/library/a:latest")
        self.assertEqual(self.listed(), {"registry.test:5000/team/b:1": first.digest})
        self.add(second, name="registry.test:5000/team/b:1")
        self.assertRegex(self.image("ls").stdout, first.digest + r" +10\.0 KiB  \(no name\)")
        self.image("rm", first.digest)
        self.image("rm", "registry.test:5000/team/b:1")
        self.assert_nothing_kept()

    def test_what_a_killed_process_left_is_swept(self):
        self.write(self.state / "images/work/0123/staging/root/a", "")
        self.image("rm", "absent", code=121)
        self.assert_nothing_kept()


def module(*depends):
    return b"\x7fELF\0depends=" + ",".join(depends).encode() + b"\0"


def package(*entries):
    members = {"debian-binary": b"2.0\n", "data.tar.gz": gzip.compress(tar(*entries))}
    return b"!<arch>\n" + b"".join(
        f"{name:16}{0:<12}{0:<6}{0:<6}{100644:<8}{len(data):<10}`\n".encode() + data
        + b"\n" * (len(data) % 2) for name, data in members.items())


def members_of(archive):
    found, at = {}, 0
    while "TRAILER!!!" not in found:
        size, name_size = (int(archive[at + start:][:8], 16) for start in (54, 94))
        start = (at + 110 + name_size + 3) & ~3
        found[archive[at + 110:][:name_size - 1].decode()] = archive[start:start + size]
        at = (start + size + 3) & ~3
    return {name: data for name, data in found.items() if data}


class Kernel(ImageCase):
    def packages(self, modules, built_in):
        top = "./usr/lib/modules/9.9-lab"
        self.write("debs/image.deb", package(file("./boot/vmlinuz-9.9-lab", "kernel")))
        self.write("debs/modules.deb", package(
            file(f"{top}/modules.order", "".join(f"kernel/{name}.ko\n" for name in modules)),
            file(f"{top}/modules.builtin", "".join(f"kernel/{name}.ko\n" for name in built_in)),
            *(file(f"{top}/kernel/{name}.ko.xz", lzma.compress(data, preset=0))
              for name, data in modules.items())))

    def test_apt_fetches_a_kernel_that_is_split_as_in_debian_testing(self):
        top = "./usr/lib/modules/9.9-lab"
        built_in = """virtio_mmio virtio_blk virtio_console overlay squashfs ext4 nf_tables
            nft_tproxy vmw_vsock_virtio_transport""".split()
        parts = {"image": [file("./usr/share/doc/note")], "modules": [folder(f"{top}/kernel")],
                 "binary": [file(f"{top}/vmlinuz", "kernel")],
                 "base": [file(f"{top}/modules.order"),
                          file(f"{top}/modules.builtin", ".ko\n".join([*built_in, ""]))]}
        for part, entries in parts.items():
            self.write(f"pool/linux-{part}-9.9-lab.deb", package(*entries))
        self.write("bin/apt-get", f'#!/bin/sh\nexec cp "{self.work}/pool/$2.deb" .\n', 0o755)
        self.write("bin/apt-cache", """#!/bin/sh
            case $3 in
            linux-image-cloud-*) printf '  Depends: linux-%s\\n' base-cloud-lab image-9.9-lab ;;
            linux-image-9*) printf '  PreDepends: linux-base\\n |Depends: dracut\\n'
                printf '  Depends: linux-%s-9.9-lab\\n' base binary modules ;;
            esac""", 0o755)
        # In the lab's own mounts, since Postern does not look for apt along PATH.
        lab.system.bind(self.work / "bin", "/usr/local/bin")
        self.addCleanup(lab.system.detach, "/usr/local/bin")
        self.image("kernel", saying="9.9-lab")
        self.assertEqual((self.state / "images/kernels/current/vmlinuz").read_text(), "kernel")
        self.image("kernel", "--from", "pool/linux-binary-9.9-lab.deb", code=121,
                   saying="linux-base-VERSION")

    def test_modules_are_decompressed_and_follow_those_that_they_need(self):
        modules = {"virtio_blk": module("virtio-ring", "virtio"), "virtio-ring": module(),
                   "unwanted": module(), "vsock": module("virtio_ring"),
                   "vmw_vsock_virtio_transport": module("vsock")}
        built_in = "virtio virtio_mmio virtio_console overlay ext4 nf_tables nft_tproxy".split()
        self.packages(modules, built_in)
        self.image("kernel", "--from", "debs", code=121, saying="lacks the module squashfs")
        self.packages(modules, [*built_in, "squashfs"])
        self.image("kernel", "--from", "debs/modules.deb", code=121, saying="add linux-image-9.9")
        for _ in range(2):
            self.image("kernel", "--from", "debs", saying="9.9-lab")
        current = self.state / "images/kernels/current"
        self.assertEqual((current / "vmlinuz").read_text(), "kernel")
        self.assertEqual([*members_of((current / "modules.cpio").read_bytes()).items()], [
            ("modules/01-virtio_ring.ko", modules["virtio-ring"]),
            ("modules/02-virtio_blk.ko", modules["virtio_blk"]),
            ("modules/vsock/03-vsock.ko", modules["vsock"]),
            ("modules/vsock/04-vmw_vsock_virtio_transport.ko",
             modules["vmw_vsock_virtio_transport"])])
