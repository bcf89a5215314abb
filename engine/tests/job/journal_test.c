/* What the supervisor tells the signer, and how long it waits for it. */
#include "base/program.h"
#include "record/control.h"
#include "record/fields.h"
#include "tests/job/rig.h"

static uint64_t udp;

static err_t describe_wall(UNUSED void *self, struct buf *fields)
{
	fields_flag(fields, "described", true);
	return ERR_NONE;
}

static err_t refuse(UNUSED void *self)
{
	return ERR_SYNTAX;
}

static uint64_t count_udp(UNUSED void *self)
{
	return udp;
}

STAND_IN(err_t, capture_count_udp, UNUSED int fd, uint64_t *count)
{
	*count = udp;
	return udp == 99 ? ERR_SYS : ERR_NONE;
}

TRIAL(watch, the_start_says_which_protections_are_off, .keeps = true)
{
	static const char *const wanted[] = {
		"enforced=0 capture=0 unix_sockets=own landlock_abi=0 part=1 off=wall, "
		"process.start argv=echo,word, ping 1 ",
		"enforced=1 capture=0 unix_sockets=all landlock_abi=0 part=1 "
		"off=capture,landlock,unix_sockets, ping 1 ",
		"enforced=1 capture=1 unix_sockets=mediated landlock_abi=4 described=1 tunnel=t "
		"part=1 off= process.start",
		"unix_sockets=refused landlock_abi=4 part=1 off= ping 1 ",
	};
	static const enum unix_sockets sockets[] = { UNIX_SOCKETS_OWN, UNIX_SOCKETS_ALL,
						     UNIX_SOCKETS_MEDIATED, UNIX_SOCKETS_REFUSED };

	trial_stand_in = confirms;
	for (size_t row = 0; row < COUNT_OF(wanted); row++) {
		begin();
		job.wall.enforced = row > 0;
		job.wall.unix_sockets = sockets[row];
		job.wall.landlock.abi = row == 1 ? 0 : 4;
		job.wall.network.capture_fd = row < 2 ? -1 : 0;
		wall.describe = row < 2 ? NULL : describe_wall;
		*job.path_means = row == 2 ? 't' : '\0';
		job.context.fetched_in_vain = row == 3;
		request.argv = row == 1 ? NULL : request.argv;
		CHECK(journal_settle(&job) == ERR_CLOSED);
		CHECK(!WATCHED(journal_start(&job, &cause)) && job.recorded);

		const char *all = outcome();

		CHECK_PART(all, "run.start command=guard version=" POSTERN_VERSION " build=");
		CHECK_PART(all, " wall=net enforced=");
		CHECK_PART(all, wanted[row]);
	}
	wall.recount = refuse;
	REFUSES(journal_start(&job, &cause), ERR_SYNTAX, "cannot record what was fetched");
	begin();
	CHECK(FAILING("malloc", ENOMEM, journal_start(&job, &cause)) == ERR_MEMORY);
	CHANNEL_SAY(&signer, SIGNER_STOP, "\7full\0");
	REFUSES(journal_start(&job, &cause), ERR_CLOSED, "full");
	CHECK(!job.recorded);
}

TRIAL(watch, a_signer_is_waited_for_so_long_and_counts_add_up, .keeps = true)
{
	struct cursor body;

	begin();
	job.recorded = true;
	job.last_ticket = 1;
	signer_ticket_put(&signer, SIGNER_WRITTEN, 1);
	signer_controlled_put(&signer, &(struct signer_controlled){ 7, 200, "" });
	signer_ticket_put(&signer, SIGNER_WRITTEN, 2);
	CHANNEL_SAY(&signer, SIGNER_SHOW, "late");
	CHECK(!journal_settle(&job) && !strcmp(overheard(), "late\n"));
	CHECK_TEXT(outcome(), "deliver 1+0 deliver 7+11 deliver 2+0 event late ping 2 ");
	for (int tick = 0; tick < 20; tick++) {
		journal_ping(&job);
		if (tick == 9)
			journal_receive(&job, (struct message){ SIGNER_WRITTEN,
								cursor_of(TICKET("\3"), 8) });
	}
	journal_receive(&job, (struct message){ SIGNER_WRITTEN, cursor_of(TICKET("\3"), 8) });
	CHECK_TEXT(outcome(), "deliver 3+0 deliver 3+0 ping 3 ping 4 ");
	journal_ping(&job);
	journal_lose_signer(&job, "another reason");
	CHECK(!strcmp(job.signer_lost, "the signer stalled") && journal_settle(&job) == ERR_CLOSED);
	CHECK(job.signer.channel.out.len > 0);
	begin();
	CHANNEL_SAY(&signer, SIGNER_STOP, "\7full\0");
	CHANNEL_SAY(&signer, SIGNER_ENDED, "sum");
	CHECK(!journal_await(&job, SIGNER_ENDED, 0, &body) && cursor_is(body, "sum"));
	begin();
	CHANNEL_SAY(&signer, SIGNER_STOP, "\7full\0");
	channel_fini(&signer);
	CHECK(journal_confirm(&job) == ERR_REFUSED && job.stop_code == 7);
	begin();
	journal_event(&job, "x", &(struct buf){ .failed = true });
	journal_send(&job);
	CHECK_TEXT(outcome(), LOST("memory ran out"));
	begin();
	trial_stand_in = stalls;
	CHECK(WATCHED(journal_await(&job, SIGNER_ENDED, 3000, &body)) == ERR_CLOSED);
	CHECK_TEXT(outcome(), "waits 3000 " LOST("the signer stalled"));
	begin();
	CHECK(WATCHED(journal_confirm(&job)) == ERR_CLOSED);
	CHECK_TEXT(outcome(), "waits 10000 ping 1 " LOST("the signer stalled"));
	for (int row = 0; row < 3; row++) {
		static const uint64_t counts[] = { 0, 2, 2, 1, 5, 99 };

		begin();
		wall.count_udp = row == 0 ? count_udp : NULL;
		job.wall.network.capture_fd = row == 1 ? 0 : -1;
		for (size_t i = 0; i < COUNT_OF(counts) - (row == 0); i++) {
			udp = counts[i];
			journal_blocked(&job);
		}
		CHECK_TEXT(outcome(), row == 2 ? ""
					       : "wall.blocked what=udp count=2 "
						 "wall.blocked what=udp count=3 ");
	}
	job_count_refusal(&job, 0);
	journal_blocked(&job);
	CHECK(job.refused[0] == 0 && job.refused_in_all[0] == 1);
}
