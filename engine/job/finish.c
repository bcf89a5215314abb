/* From the end of the job to the summary. */
#include "base/child.h"
#include "base/say.h"
#include "base/text.h"
#include "doors/protocol.h"
#include "job/supervisor.h"
#include "record/append.h"
#include "record/fields.h"

#include <inttypes.h>
#include <sys/socket.h>

/* The doors take up to five seconds to deliver what the job sent last. */
enum { DOORS_FINISH_MS = 6000 };

static void close_doors(struct job *job)
{
	if (job->doors.fd < 0)
		return;
	/* The path then leaves as soon as the signer has no more orders. */
	(void)shutdown(job->path.fd, SHUT_WR);
	channel_put(&job->doors, DOORS_FINISH, cursor_of("", 0));
	/* With their channel gone they cut every relay at once. */
	if (job->stop_code || channel_drain(&job->doors, NULL, 0, clock_ms() + JOB_SEND_MS))
		channel_fini(&job->doors);
	if (job->signer_lost)
		(void)kill(job->doors_pid, SIGKILL);
}

/* Gives the exit code that the job has earned. */
static int record_exit(struct job *job)
{
	const int status = job->ended ? job->wait_status : SIGKILL;
	AUTO_BUF struct buf fields = { 0 };

	if (!job->request->argv)
		return 0;
	if (WIFSIGNALED(status))
		fields_number(&fields, "signal", (uint64_t)WTERMSIG(status));
	else
		fields_number(&fields, "code", (uint64_t)WEXITSTATUS(status));
	if (job->stop_code)
		fields_text(&fields, "stopped", job->stop_why.text);
	journal_event(job, "process.exit", &fields);
	return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

static void collect(struct job *job, struct strings *lines)
{
	struct why why;

	journal_send(job);
	if (job->ops->collect(job->wall_self, &why, lines) != ERR_NONE)
		job_stop(job, EXIT_BROKEN, why.text);
}

static err_t end_record(struct job *job, int code, struct signer_summary *summary)
{
	const struct signer_end end = { (uint8_t)(job->stop_code ? job->stop_code : code),
					job->request->deny_exit };
	struct cursor body;

	signer_end_put(&job->signer.channel, &end);
	TRY(journal_await(job, SIGNER_ENDED, DOORS_FINISH_MS + SIGNER_STALL_MS, &body));
	return signer_summary_get(body, summary);
}

static void mark_gap(struct job *job)
{
	const struct record_place place = { job->state_folder, job->run.name, job->run.fd };
	struct why why;

	(void)child_end(job->signer.pid, SIGKILL);
	signer_link_fini(&job->signer);
	if (job->request->save && record_append_gap(&place, job->signer_lost, &why) != ERR_NONE)
		say("cannot mark the gap in the record: %s", why.text);
}

static void add_line(struct job *job, const char *text)
{
	if (strings_add(&job->closing_lines, text) != ERR_NONE)
		say("%s", text);
}

static void add_problems(struct job *job, uint64_t not_shown)
{
	struct why why;

	if (job->start_error) {
		job_explain_start_error(job, job->argv.items[0], job->context.folder,
					job->start_error, &why);
		add_line(job, why.text);
	}
	why_format(&why, "stopped: %s", job->stop_why.text);
	if (job->stop_code)
		add_line(job, why.text);
	for (size_t i = 0; i < job->context.notes.count; i++)
		add_line(job, job->context.notes.items[i]);
	why_format(&why, "%" PRIu64 " lines came too fast to show; the record has them", not_shown);
	if (not_shown > 0)
		add_line(job, why.text);
}

static void add_summary(struct job *job, const struct signer_summary *summary)
{
	AUTO_BUF struct buf text = { 0 };

	buf_addf(&text,
		 "%" PRIu64 " connection%s: %" PRIu64 " opened, %" PRIu64 " denied, %" PRIu64
		 " failed; ",
		 summary->connections, summary->connections == 1 ? "" : "s", summary->opened,
		 summary->denied, summary->failed);
	text_add_size(&text, summary->bytes_up);
	buf_add_text(&text, " up, ");
	text_add_size(&text, summary->bytes_down);
	buf_add_text(&text, " down");
	if (summary->blocked > 0)
		buf_addf(&text, "; %" PRIu64 " blocked by the wall", summary->blocked);
	if (job->request->save && !job->context.discarded)
		buf_addf(&text, "; saved as %s", job->run.name);
	add_line(job, buf_text(&text));
}

int job_finish(struct job *job)
{
	AUTO_STRINGS struct strings collected = { 0 };
	struct signer_summary summary = { .code = EXIT_BROKEN };

	if (!job->ops->finish)
		wall_kill(&job->wall);
	close_doors(job);
	if (job->ops->finish)
		job->ops->finish(job->wall_self);
	wall_stop(&job->wall);
	freezer_thaw(&job->freezer);
	parts_close(job);
	terminal_fini(&job->terminal);
	job_finish_streams(job);
	journal_blocked(job);

	const int code = record_exit(job);

	if (job->ops->collect)
		collect(job, &collected);

	const bool whole = end_record(job, code, &summary) == ERR_NONE;
	const uint64_t not_shown = summary.not_shown + job->display.dropped;

	display_fini(&job->display);
	if (job->signer_lost)
		mark_gap(job);
	add_problems(job, not_shown);

	/* With --json, the events say the rest. */
	const size_t problems = job->closing_lines.count;

	if (code != 0 && advice_add(job, summary.blocked, &job->closing_lines) != ERR_NONE)
		add_line(job, "cannot say what the wall refused: out of memory");
	if (whole)
		add_summary(job, &summary);
	for (size_t i = 0; i < collected.count; i++)
		add_line(job, collected.items[i]);
	for (size_t i = 0; i < (job->request->json ? problems : job->closing_lines.count); i++)
		say("%s", job->closing_lines.items[i]);
	return whole ? summary.code : EXIT_BROKEN;
}

void job_record_fetch(struct job *job, int code)
{
	struct signer_summary summary;
	struct why why;

	if (out_file_empty(job, &why) != ERR_NONE || journal_start(job, &why) != ERR_NONE) {
		say("%s", why.text);
		return;
	}
	job_note_stop(job, code, "the job did not start");

	const bool whole = end_record(job, code, &summary) == ERR_NONE;

	display_fini(&job->display);
	if (job->signer_lost)
		mark_gap(job);
	if (whole && !job->context.discarded && !job->request->json)
		say("the requests that were made are saved as %s", job->run.name);
}
