"""What a root of `make distro-check` can reach, with the lab's stand-in as the mirror."""

import lab
from machines.distro import mirror


class Mirror(lab.TestCase):
    def fetch(self, url):
        return self.command("curl", "-s", "--path-as-is", "-o/dev/null", "-w%{http_code}",
                            url).stdout

    def test_only_the_archive_is_reached_and_only_within_the_block(self):
        self.use(lab.Site("archive.test", config='return 200 "a file";'))
        direct = f"http://{lab.addresses.WEB}/"
        with mirror.only("http://archive.test/debian/"):
            self.assertEqual([self.fetch(url) for url in (
                f"{mirror.URL}/pool/a.deb", f"{mirror.URL}/other", f"{mirror.URL}/pool/%2e%2e/b",
                direct)], ["200", "403", "403", "000"])
        self.assertEqual([each.host for each in self.since.requests()], ["archive.test"])
        self.assertEqual(self.fetch(direct), "200")
