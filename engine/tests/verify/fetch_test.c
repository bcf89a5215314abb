/* A saved run's parts, fetched from a signer that the test plays. */
#include "base/replace.h"
#include "base/tree.h"
#include "tests/support/pretend.h"
#include "tests/support/record.h"
#include "tests/support/transcript.h"
#include "verify/fetch.h"

#include <fcntl.h>
#include <sys/un.h>
#include <unistd.h>

static char path[] = "/tmp/postern-fetch-XXXXXX";
static struct record_place place = { "/state", "job", -1 };
static struct fetched fetched = FETCHED_NOTHING;
static int listener;
static struct why why;
static err_t result;

static void set_up(void)
{
	const struct sockaddr_un address = { AF_UNIX, "socket" };

	cr_assert(mkdtemp(path) && chdir(path) == 0);
	place.folder_fd = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	EXPECT(!bind(listener, (const struct sockaddr *)&address, sizeof address));
	EXPECT(!listen(listener, 1));
	OK(replacement_write(place.folder_fd, RECORD_SERVICE, BYTES("id\nsocket\n"), false));
	pretend_begin();
}

static void tear_down(void)
{
	OK(tree_remove(AT_FDCWD, path));
}

TestSuite(fetch, .init = set_up, .fini = tear_down);

static void fetch_all(void)
{
	result = fetch_record(&place, PURPOSE_SEAL, &why, &fetched)
			 ?: fetch_patch(&place, &why, &fetched);
}

/* `key` is NULL for the sample's own. */
static err_t fetch(const struct sample *sample, const char *key)
{
	AUTO_FD int events = -1;
	AUTO_BUF struct buf own = { 0 };
	struct channel signer;

	pretend_start(fetch_all);
	if (!pretend_run(0)) {
		(void)close(accept4(listener, NULL, NULL, SOCK_CLOEXEC));
		return result;
	}
	events = file_holding(buf_view(&sample->members[MEMBER_EVENTS]));
	public_key_format(&sample->key.public, &own);
	channel_init(&signer, accept4(listener, NULL, NULL, SOCK_CLOEXEC), 4096);
	signer_grant_put(&signer, &(struct signer_grant){
					  key ?: buf_text(&own), sample->members[MEMBER_EVENTS].len,
					  buf_view(&sample->members[MEMBER_CHECKPOINTS]),
					  buf_view(&sample->members[MEMBER_POLICY]),
					  buf_view(&sample->members[MEMBER_PROOF]) });
	OK(channel_drain(&signer, &events, 1, 0));
	EXPECT(!pretend_run(0));
	channel_fini(&signer);
	return result;
}

static bool has(enum member member)
{
	return fetched.bundle.parts[member].present;
}

Test(fetch, a_file_comes_along_only_if_the_record_names_it)
{
	struct sample sample = sample_whole();
	struct findings findings;

	OK(replacement_write(place.folder_fd, RECORD_PATCH, BYTES("+a line\n"), false));
	OK(fetch(&sample, NULL));
	verify_bundle(&fetched.bundle, &fetched.trust, &findings);
	EXPECT(findings.integrity == INTEGRITY_VERIFIED && findings.has_patch);
	EXPECT_NUMBER(unlink(RECORD_PATCH), 0);
	EXPECT(fetch(&sample, NULL) == ERR_NONE && has(MEMBER_POLICY) && !has(MEMBER_PATCH));
	EXPECT_NUMBER(fetch(&sample, "no key"), ERR_SYNTAX);

	sample_fini(&sample);
	sample = sample_empty();
	sample_add(&sample, "record.gap", "");
	buf_add_text(&sample.members[MEMBER_EVENTS], "torn");
	OK(replacement_write(place.folder_fd, RECORD_PATCH, BYTES(""), false));
	EXPECT(fetch(&sample, NULL) == ERR_NONE && !has(MEMBER_POLICY) && !has(MEMBER_PATCH));
	sample_fini(&sample);
	fetched_fini(&fetched);
	pretend_end();
}

Test(fetch, whichever_call_fails_is_reported)
{
	struct sample sample = sample_whole();

	OK(replacement_write(place.folder_fd, RECORD_PATCH, BYTES("+a line\n"), false));
	for (size_t passes = 0; passes == 0 || *pretend.failed; passes++) {
		*why.text = '\0';
		pretend_fail("", passes);

		const err_t err = fetch(&sample, NULL);

		in_row(pretend.failed);
		EXPECT(*pretend.failed ? err && pretend_cause_is_in(why.text) : !err);
	}
	sample_fini(&sample);
	fetched_fini(&fetched);
	pretend_end();
}
