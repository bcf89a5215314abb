/* A hostile archive. Whatever verifies holds exactly the events that the seed's key signed. */
#include "fuzz.h"
#include "verify/verify.h"

#include <sys/mman.h>

#define SEED_KEY "signer.test+3f8c8102+AZsfhHkc/HZjBFhU04netcqVRJ2HXydqg4QLBgqznPxx"
#define SEED_EVENTS_SHA256 "8f1fd5238bd9e672cbd40fdbdc451c5bd58444a3df11bce9ab9e7dd06443f26b"

void fuzz_one(struct cursor input)
{
	AUTO_FD int fd = memfd_create("bundle", MFD_CLOEXEC);
	AUTO_BUF struct buf events = { 0 };
	char hex[DIGEST_HEX_SIZE];
	struct findings findings;
	struct bundle bundle;
	struct trust trust;

	REQUIRE(fd_write_all(fd, input) == ERR_NONE);
	REQUIRE(trust_in(SEED_KEY, &findings.problem, &trust) == ERR_NONE);
	verify_archive(fd, &trust, &bundle, &findings);
	if (findings.integrity == INTEGRITY_FAILED) {
		REQUIRE(findings.problem.text[0] != '\0');
		return;
	}
	REQUIRE(part_load(&bundle.parts[MEMBER_EVENTS], (off_t)input.left, &events) == ERR_NONE);

	const struct digest digest = digest_of(buf_view(&events));

	digest_format(&digest, hex);
	REQUIRE(findings.integrity == INTEGRITY_VERIFIED && strcmp(hex, SEED_EVENTS_SHA256) == 0);
}
