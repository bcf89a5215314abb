#include "signer/serve.h"

#include "base/clock.h"
#include "base/say.h"
#include "confine/confine.h"
#include "record/files.h"
#include "signer/checkpointer.h"
#include "signer/run.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

/* How long the doors get to report their last counts. */
enum { DOORS_WAIT_MS = 5000, ORPHAN_WAIT_MS = 1000, CLOSE_WAIT_MS = 10000 };
/* How long the path gets to hang up, if it may still be dialling. */
enum { PATH_WAIT_MS = 1000 };
enum { CLOSING_TICK_MS = 100 };

struct session {
	struct run run;
	struct channel doors, path;
	struct checkpointer checkpointer;
	struct store *store;
	int folder; /* the run's, unless this is a service */
	char record_id[RECORD_ID_SIZE];
	struct buf policy_text; /* until it is written */
	bool has_files, orphaned;
	uint64_t doors_deadline_ms;
};

bool signer_is_separate(const struct caller *caller)
{
	return caller->uid != geteuid();
}

static err_t take_descriptors(struct session *s, struct channel *from, bool has_out)
{
	AUTO_FD int place = -1;

	s->doors.fd = channel_take_fd(from);
	s->path.fd = channel_take_fd(from);
	place = channel_take_fd(from);
	s->run.copies[0] = channel_take_fd(from);
	if (place < 0 || (s->run.copies[0] >= 0) != has_out)
		return ERR_SYNTAX;
	if (s->store->is_service) {
		s->run.copies[1] = fd_move(&place);
		return ERR_NONE;
	}
	/* Opened anew, so that the supervisor's lock on the folder ends with the supervisor. */
	s->folder = openat(place, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return s->folder < 0 ? ERR_SYS : ERR_NONE;
}

static err_t take_policy(struct session *s, struct cursor text, struct why *why)
{
	const struct digest digest = digest_of(text);

	digest_format(&digest, s->run.facts.policy_sha256);
	memcpy(s->run.facts.admin_sha256, s->store->admin_sha256, DIGEST_HEX_SIZE);
	buf_add_cursor(&s->policy_text, text);
	if (s->policy_text.failed)
		return FAIL_MEMORY(why);
	if (policy_load_effective(text, why, &s->run.judge.policy) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "the signer cannot load the policy: %s", why->text);
	s->run.judge.admin = s->store->admin;
	return judge_admit(&s->run.judge, why);
}

/* ERR_REFUSED if the administrator's policy does not admit the run. */
static err_t open_session(struct session *s, struct caller *caller, struct cursor body,
			  struct why *why)
{
	struct signer_open open;

	if (signer_open_get(body, &open) != ERR_NONE ||
	    journal_set_run(&s->run.journal, cursor_of_text(open.run)) != ERR_NONE ||
	    cursor_to_text(cursor_of_text(open.record_id), RECORD_ID_SIZE, s->record_id) ||
	    take_descriptors(s, &caller->channel, open.has_out) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX,
			    "the signer cannot use the supervisor's first message");
	if (open.save || s->store->is_service) {
		TRY(store_open(s->store, open.state_folder, why));
		s->run.facts.key_name = s->store->key.public.name;
		checkpointer_start(&s->checkpointer, s->store);
	}
	s->run.show = open.show;
	s->run.facts.uid = caller->uid;
	s->run.facts.separate_user = signer_is_separate(caller);
	return take_policy(s, open.policy, why);
}

/* The lock on the events tells a later command that their writer is still at work. */
static err_t create_files(struct session *s)
{
	AUTO_FD int folder = s->store->is_service ? store_open_record(s->store, s->run.facts.uid,
								      s->record_id, true)
						  : fd_move(&s->folder);
	AUTO_FD int events = folder < 0 ? -1 : files_create(folder, RECORD_EVENTS);

	if (events < 0 || flock(events, LOCK_EX | LOCK_NB) < 0 || lseek(events, 0, SEEK_END) != 0)
		return ERR_SYS;

	AUTO_FD int policy = files_create(folder, RECORD_POLICY);

	if (policy < 0)
		return ERR_SYS;
	TRY(fd_write_all(policy, buf_view(&s->policy_text)));
	buf_fini(&s->policy_text);
	TRY(checkpointer_open(&s->checkpointer, fd_move(&folder)));
	s->run.journal.fd = fd_move(&events);
	return ERR_NONE;
}

/* Before the start is confirmed, and so before the job. From here on it can open nothing. */
static void begin_record(struct session *s)
{
	struct why why;

	s->has_files = true;
	if (create_files(s) != ERR_NONE)
		run_stop(&s->run, EXIT_BROKEN, "cannot write the record: %s", strerror(errno));
	if (confine_enter(&(struct confinement){ .helper = HELPER_SIGNER }, &why) != ERR_NONE)
		run_refuse_start(&s->run, EXIT_NO_WALL, why.text);
}

static void write_lines(struct session *s)
{
	if (s->run.started && !s->has_files)
		begin_record(s);
	run_write(&s->run);
}

static err_t take_messages(struct run *run, struct channel *channel, enum sender sender)
{
	struct message message;
	err_t err;

	while ((err = channel_next(channel, &message)) == ERR_NONE)
		if (run_take(run, sender, &message) != ERR_NONE)
			return ERR_REFUSED;
	return err;
}

/*
 * Takes the messages after a channel_fill() that gave `filled`. ERR_CLOSED if the sender has gone,
 * ERR_REFUSED if it must not be heard any more.
 */
static err_t take_filled(struct run *run, struct channel *channel, enum sender sender, err_t filled)
{
	const err_t err = filled == ERR_NONE ? take_messages(run, channel, sender) : filled;

	if (err == ERR_SHORT || err == ERR_CLOSED)
		return err == ERR_SHORT ? ERR_NONE : err;
	run_stop(run, EXIT_BROKEN, "the signer cannot read what the %s sent",
		 run_sender_name(sender));
	return ERR_REFUSED;
}

static err_t hear(struct run *run, struct channel *channel, enum sender sender)
{
	return take_filled(run, channel, sender, channel_fill(channel));
}

/* False once it has no more to say. That it has died is for the supervisor to notice. */
static bool hear_path(struct session *s)
{
	const err_t filled = s->path.fd < 0 ? ERR_CLOSED : channel_fill(&s->path);

	if (take_filled(&s->run, &s->path, FROM_PATH, filled) == ERR_NONE)
		return filled == ERR_NONE;
	channel_fini(&s->path);
	s->run.path.mark = 0;
	return false;
}

/* The path reports a dial before it hands it over, so what the doors say of it is read later. */
static err_t hear_doors(struct session *s)
{
	const err_t filled = channel_fill(&s->doors);

	while (s->run.path.dials > 0 && hear_path(s))
		;
	return take_filled(&s->run, &s->doors, FROM_DOORS, filled);
}

/* Doors that hang up on the signer could still be handed a socket, until the path has too. */
static void close_path(struct session *s)
{
	const uint64_t deadline_ms = clock_ms() + PATH_WAIT_MS;

	if (s->run.path.dials > 0 && shutdown(s->path.fd, SHUT_WR) == 0)
		while (s->path.fd >= 0 && clock_ms() < deadline_ms &&
		       fd_wait(s->path.fd, POLLIN, deadline_ms) == ERR_NONE)
			(void)hear_path(s);
	channel_fini(&s->path);
	s->run.path = (struct path_link){ .channel = &s->path };
}

static void close_doors(struct session *s)
{
	close_path(s);
	channel_fini(&s->doors);
	run_close_attempts(&s->run);
}

static void lose_supervisor(struct session *s)
{
	s->orphaned = true;
	s->doors_deadline_ms = clock_ms() + ORPHAN_WAIT_MS;
	run_stop(&s->run, EXIT_BROKEN, "the supervisor went away before the run's end");
	(void)shutdown(s->doors.fd, SHUT_WR);
}

/* A peer that does not read its answers is not heard until it does. */
static struct pollfd watch(const struct channel *channel, bool wanted, size_t most_queued_bytes)
{
	const int events = (channel->out.len < most_queued_bytes ? POLLIN : 0) |
			   (channel->out.len > 0 ? POLLOUT : 0);

	return (struct pollfd){ .fd = wanted ? channel->fd : -1, .events = (short)events };
}

/* What a peer that has gone did not read is dropped; its last messages are still heard. */
static void send_answers(struct channel *channel)
{
	const err_t err = channel->fd < 0 ? ERR_CLOSED : channel_flush(channel);

	if (err != ERR_NONE && err != ERR_SHORT)
		buf_fini(&channel->out);
}

static int wait_ms(const struct session *s)
{
	const int signing = checkpointer_wait_ms(&s->checkpointer, &s->run.journal);
	const int asking = approvals_wait_ms(&s->run.approvals);

	if (s->doors_deadline_ms != CLOCK_NEVER || s->run.path.cancels > 0)
		return CLOSING_TICK_MS;
	return signing < 0 || (asking >= 0 && asking < signing) ? asking : signing;
}

static struct pollfd watch_path(const struct path_link *path)
{
	const int events = (path_link_is_awaited(path) ? POLLIN : 0) |
			   (path->channel->out.len > 0 && !path->held ? POLLOUT : 0);

	return (struct pollfd){ .fd = events ? path->channel->fd : -1, .events = (short)events };
}

static void wait_and_hear(struct session *s)
{
	struct run *run = &s->run;
	struct pollfd peers[] = {
		watch(run->supervisor, !s->orphaned, RUN_MAX_QUEUED_BYTES * 2 + LINE_MAX_BYTES),
		watch(&s->doors, run->started, RUN_MAX_QUEUED_BYTES),
		watch_path(&run->path),
	};

	if (poll(peers, COUNT_OF(peers), wait_ms(s)) < 0 && errno != EINTR)
		lose_supervisor(s);
	if (peers[0].revents & ~POLLOUT && hear(run, run->supervisor, FROM_SUPERVISOR) != ERR_NONE)
		lose_supervisor(s);
	if (peers[2].revents & ~POLLOUT)
		(void)hear_path(s);
	if (peers[1].revents & ~POLLOUT && hear_doors(s) != ERR_NONE)
		close_doors(s);
	if (path_link_has_stalled(&run->path, clock_ms()))
		run_stop(run, EXIT_BROKEN, "the path process stalled");
}

static bool is_over(struct session *s)
{
	if (!s->run.ending && !s->orphaned)
		return false;
	if (s->doors_deadline_ms == CLOCK_NEVER)
		s->doors_deadline_ms = clock_ms() + DOORS_WAIT_MS;
	return !s->run.started || s->doors.fd < 0 || clock_ms() >= s->doors_deadline_ms;
}

/* Each turn is one read from each peer that spoke, one write of all lines, and then the answers. */
static void converse(struct session *s)
{
	struct run *run = &s->run;

	if (take_messages(run, run->supervisor, FROM_SUPERVISOR) != ERR_SHORT)
		lose_supervisor(s);
	for (;;) {
		if (s->checkpointer.store &&
		    checkpointer_tick(&s->checkpointer, &run->journal) != ERR_NONE)
			run_stop(run, EXIT_BROKEN, "%s", s->checkpointer.why.text);
		approvals_expire(run, clock_ms());
		write_lines(s);
		if (!run->path.held)
			send_answers(&s->path);
		send_answers(&s->doors);
		send_answers(run->supervisor);
		run_mark(run);
		if (is_over(s))
			return;
		wait_and_hear(s);
	}
}

static void close_record(struct session *s)
{
	struct run *run = &s->run;

	close_doors(s);
	if (checkpointer_rest(&s->checkpointer) != ERR_NONE)
		run_stop(run, EXIT_BROKEN, "%s", s->checkpointer.why.text);
	if (s->orphaned)
		run_abandon(run, run->stop_why.text);
	run_end(run);
	run_write(run);
	if (checkpointer_finish(&s->checkpointer, &run->journal) != ERR_NONE) {
		run_stop(run, EXIT_BROKEN, "%s", s->checkpointer.why.text);
		run_write(run);
	}
	if (run->stop_code == EXIT_BROKEN)
		run->summary.code = EXIT_BROKEN;
}

static void say_last(struct channel *supervisor, const struct signer_summary *summary)
{
	if (summary)
		signer_summary_put(supervisor, summary);
	if (channel_drain(supervisor, NULL, 0, clock_ms() + CLOSE_WAIT_MS) != ERR_NONE)
		buf_fini(&supervisor->out);
}

static void refuse(struct channel *supervisor, uint8_t code, const struct why *why)
{
	struct message message;

	signer_stop_put(supervisor, code, why->text);
	say_last(supervisor, NULL);
	while (channel_await(supervisor, clock_ms() + CLOSE_WAIT_MS, &message) == ERR_NONE)
		if (message.type == SIGNER_END)
			say_last(supervisor, &(struct signer_summary){ .code = code });
}

void signer_serve_run(struct store *store, struct caller *caller, struct cursor body)
{
	struct session s = { .store = store,
			     .folder = -1,
			     .checkpointer = CHECKPOINTER_IDLE,
			     .doors_deadline_ms = CLOCK_NEVER };
	struct why why;

	channel_init(&s.doors, -1, SIGNER_MAX_DOOR_MESSAGE_BYTES);
	channel_init(&s.path, -1, ORDER_MAX_BYTES);
	run_init(&s.run, &caller->channel, &s.doors, &s.path);

	const err_t err = open_session(&s, caller, body, &why);

	if (err == ERR_NONE) {
		converse(&s);
		close_record(&s);
	}
	/* Whoever waits for the end of --out or standard error need not wait for the sync. */
	run_fini(&s.run);
	(void)dup2(STDOUT_FILENO, STDERR_FILENO);
	if (err == ERR_NONE)
		say_last(&caller->channel, s.orphaned ? NULL : &s.run.summary);
	else
		refuse(&caller->channel, err == ERR_REFUSED ? EXIT_USAGE : EXIT_BROKEN, &why);
	channel_fini(&caller->channel);
	channel_fini(&s.doors);
	channel_fini(&s.path);
	checkpointer_fini(&s.checkpointer);
	fd_drop(&s.folder);
	buf_fini(&s.policy_text);
}
