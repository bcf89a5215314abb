#include "tests/signer/served.h"

#include "base/replace.h"
#include "base/tree.h"
#include "record/fields.h"
#include "record/orders.h"
#include "tests/signer/transcript.h"

#include <fcntl.h>
#include <unistd.h>

struct served served;

static struct channel *const peers[] = { &served.doors, &served.path, &served.supervisor };
static const char *const names[] = { "doors", "path", "supervisor" };
static int signers_end;

void served_begin(void)
{
	served_end();
	pretend_begin();
	served = (struct served){ .state = "/tmp/postern-served-XXXXXX",
				  .store.folder = -1,
				  .caller_uid = SERVED_UID,
				  .supervisor.fd = -1,
				  .doors.fd = -1,
				  .path.fd = -1 };
	cr_assert(mkdtemp(served.state));
	served.state_fd = files_open_folder(AT_FDCWD, served.state);
	served.folder = files_open_folder(served.state_fd, "job");
}

void served_begin_as_service(void)
{
	struct why why;

	served_begin();
	served.store.is_service = true;
	served.caller_uid = SERVED_UID + 1;
	OK(store_open(&served.store, served.state, &why));
}

void served_hang_up(void)
{
	for (size_t i = 0; i < COUNT_OF(names); i++)
		channel_fini(peers[i]);
	cr_assert_not(pretend_run(0), "the signer outlives its peers");
}

void served_end(void)
{
	if (!pretend.is_on)
		return;
	pretend_fail(NULL, 0);
	served_hang_up();
	store_fini(&served.store);
	fd_drop(&served.folder);
	fd_drop(&served.state_fd);
	buf_fini(&served.told);
	buf_fini(&served.file);
	pretend_end();
	OK(tree_remove(AT_FDCWD, served.state));
}

/* Gives the other end. */
static int join(struct channel *peer)
{
	int ends[2];

	cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
	channel_init(peer, ends[0], SIGNER_MAX_MESSAGE_BYTES);
	return ends[1];
}

static void serve(void)
{
	signer_serve(&served.store, signers_end);
	if (!served.store.is_service)
		store_fini(&served.store);
}

void served_call(void)
{
	served_hang_up();
	signers_end = join(&served.supervisor);
	pretend_start(serve);
}

void served_open_with(struct signer_open open, size_t fd_count, int place, int out)
{
	served_call();

	AUTO_FD int doors = join(&served.doors);
	AUTO_FD int path = join(&served.path);

	open.run = open.run ?: "job";
	open.state_folder = open.state_folder ?: served.state;
	if (!open.policy.at)
		open.policy = BYTES(SERVED_POLICY);
	signer_open_put(&served.supervisor, &open);
	OK(channel_drain(&served.supervisor, (int[]){ doors, path, place, out }, fd_count, 0));
}

int served_open_place(void)
{
	return served.store.is_service ? files_open_growing(served.folder, RECORD_EVENTS)
				       : fcntl(served.folder, F_DUPFD_CLOEXEC, 0);
}

void served_open(void)
{
	AUTO_FD int place = served_open_place();

	served_open_with((struct signer_open){ .save = true, .record_id = SERVED_ID }, 3, place,
			 -1);
}

void served_event(const char *type)
{
	AUTO_BUF struct buf fields = { 0 };

	if (strcmp(type, "run.start") == 0) {
		fields_text(&fields, "wall", "net");
		fields_flag(&fields, "enforced", true);
	} else if (strcmp(type, "job.hold") == 0) {
		fields_text(&fields, "freeze", "signal");
		fields_flag(&fields, "best_effort", true);
	} else if (strcmp(type, "file.read") == 0) {
		fields_number(&fields, "bytes", 5);
		fields_text(&fields, "note", "last");
	}
	signer_event_put(&served.supervisor, &(struct signer_event){ 7, type, buf_view(&fields) });
}

void served_start(void)
{
	served_open();
	served_event("run.start");
	cr_assert_str_eq(served_told(0), "run.start\n> supervisor: written 7\n");
}

void served_finish(void)
{
	served_run(0);
	signer_end_put(&served.supervisor, &(struct signer_end){ 0 });
	channel_fini(&served.doors);
}

void served_request(struct signer_request request)
{
	AUTO_FD int place = served_open_place();

	served_call();
	request.state_folder = request.state_folder ?: served.state;
	request.run = request.run ?: "job";
	request.record_id = request.record_id ?: SERVED_ID;
	signer_request_put(&served.supervisor, &request);
	OK(channel_drain(&served.supervisor, &place, request.purpose != PURPOSE_KEY, 0));
}

void served_run(uint64_t ms)
{
	for (size_t i = 0; i < COUNT_OF(names); i++)
		while (peers[i]->fd >= 0 && peers[i]->out.len > 0) {
			const size_t before = peers[i]->out.len;

			if (channel_flush(peers[i]) != ERR_SHORT || peers[i]->out.len == before)
				break;
			(void)pretend_run(0);
		}
	(void)pretend_run(ms);
}

const char *served_told(uint64_t ms)
{
	AUTO_BUF struct buf messages = { 0 };

	served_run(ms);
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		err_t err = ERR_SHORT;

		while (peers[i]->fd >= 0 && (err = channel_fill(peers[i])) == ERR_NONE)
			served_run(0);
		transcribe_messages(names[i], peers[i], &messages);
		/* It can still send, as after a shutdown(). */
		if (err == ERR_CLOSED && peers[i]->max_body_bytes) {
			buf_addf(&messages, "> %s: hung up\n", names[i]);
			peers[i]->max_body_bytes = 0;
		}
	}
	buf_truncate(&served.told, 0);
	buf_add_text(&served.told, pretend.log);
	*pretend.log = '\0';
	(void)served_file("job/" RECORD_EVENTS);
	if (served.file.len > served.told_bytes)
		transcribe_lines(cursor_of_text(buf_text(&served.file) + served.told_bytes),
				 &served.told);
	served.told_bytes = served.file.len;
	buf_add_cursor(&served.told, buf_view(&messages));
	if (strstr(buf_text(&served.told), served.state))
		replace(&served.told, served.state, "STATE");
	return buf_text(&served.told);
}

const char *served_file(const char *path)
{
	const struct pretend before = pretend;

	pretend.failing = pretend.logged = NULL;
	buf_truncate(&served.file, 0);
	if (fd_read_file(served.state_fd, path, 1 << 24, &served.file) != ERR_NONE)
		buf_truncate(&served.file, 0);
	pretend = before;
	return buf_text(&served.file);
}

void served_write(const char *path, const char *text)
{
	OK(replacement_write(served.state_fd, path, cursor_of_text(text), false));
	served.told_bytes = strlen(served_file("job/" RECORD_EVENTS));
}

void served_ask(uint64_t conn, const char *destination)
{
	struct signer_ask ask = { .conn = conn };
	struct why why;

	OK(destination_parse(cursor_of_text(destination), 443, &why, &ask.destination));
	signer_ask_put(&served.doors, &ask);
}

void served_report_dial(uint64_t conn)
{
	order_dialled_put(&served.path, &(struct order_dialled){ conn, "", { .text = PUBLIC } });
}

void served_report(uint64_t conn, enum outcome outcome)
{
	signer_outcome_put(&served.doors, &(struct signer_outcome){ conn, outcome, "gone", 1, 2 });
}

size_t served_count_lines(const char *path)
{
	size_t lines = 0;

	for (const char *at = served_file(path); *at; at++)
		lines += *at == '\n';
	return lines;
}
