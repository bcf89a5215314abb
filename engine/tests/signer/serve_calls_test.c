/* A running job's signer, when a call fails, is interrupted or gives descriptor 0. */
#include "tests/signer/served.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* A short run with --out and one connection. Gives all that the signer told. */
static const char *play(const char *call, size_t passes)
{
	AUTO_FD int out = files_create(served.state_fd, "out");
	AUTO_FD int place = served_open_place();

	served_open_with(
		(struct signer_open){ .save = true, .has_out = true, .record_id = SERVED_ID }, 4,
		place, out);
	fd_drop(&out);
	fd_drop(&place);
	pretend_fail(call, passes);
	served_event("run.start");
	served_ask(1, PUBLIC);
	served_run(0);
	served_report_dial(1);
	served_report(1, OUTCOME_OPEN);
	served_run(1000);
	served_finish();
	return served_told(20000);
}

Test(serve, whichever_call_fails_the_run_does_not_pass_for_whole)
{
	/*
	 * A lock ends with its file, a lost answer is a stall to the supervisor, and the last syncs
	 * come after the end.
	 */
	static const char excused[] =
		"pthread_create, flock runs.log, lseek runs.log, sendmsg, "
		"sync events.jsonl, sync checkpoints, sync runs.log, sync job";
	/* After these, it says what it could not do but not why. */
	static const char unexplained[] = "getsockopt, poll, recvmsg, sendmsg, open ., getifaddrs";

	for (size_t passes = 0; passes == 0 || *pretend.failed; passes++) {
		served_begin();

		const char *told = play("", passes);

		if (!*pretend.failed)
			EXPECT_HAS(told, "ended with 0");
		else if (strstr(told, "ended with 0"))
			cr_expect(strstr(excused, pretend.failed), "%s", pretend.failed);
		else
			cr_expect(pretend_cause_is_in(told) || strstr(unexplained, pretend.failed),
				  "%s: %s", pretend.failed, told);
	}
	served_end();
}

Test(serve, any_of_its_descriptors_may_be_number_0)
{
	for (int is_service = 0; is_service < 2; is_service++) {
		for (size_t passes = 0; passes == 0 || *pretend.failed; passes++) {
			(is_service ? served_begin_as_service : served_begin)();

			const char *told = play(PRETEND_ZERO, passes);

			cr_expect(strstr(told, "opened:1") && strstr(told, "ended with 0"), "%s",
				  pretend.failed);
			cr_expect(served_count_lines("job/" RECORD_EVENTS) == 6 &&
					  served_count_lines("out") == 6 &&
					  served_count_lines("signer/runs.log") == 1,
				  "%s", pretend.failed);
		}
	}
	served_end();
}

Test(serve, its_end_frees_standard_error_and_wipes_the_key_and_a_signal_is_no_end)
{
	AUTO_FD int errors = file_holding(BYTES("standard error"));
	struct stat ours, kept;

	cr_assert_geq(dup2(errors, STDERR_FILENO), 0);
	served_begin();
	served_start();
	pretend.error = EINTR;
	pretend_fail("poll", 0);
	served_finish();
	EXPECT_HAS(served_told(0), "ended with 0");
	cr_expect(!fstat(errors, &ours) && !fstat(STDERR_FILENO, &kept) &&
		  ours.st_ino != kept.st_ino);
	cr_expect(memcmp(served.store.key.seed, (uint8_t[32]){ 0 }, 32) == 0);
	served_end();
}
