#include "tests/workspace/sweep.h"

#include "base/mapping.h"
#include "base/replace.h"
#include "box/tools/tools.h"
#include "changes/apply/plan.h"
#include "changes/commits/gathering.h"
#include "changes/scratch.h"
#include "changes/workspace/preparation.h"
#include "changes/workspace/screen.h"
#include "live/pair.h"

#include <unwind.h>

enum { MAX_FRAMES = 40, MAX_ANSWERS = 256, PLACES = 1 << 14, SPARE_FD = 100 };
enum stage { IDLE, RECORDS, FAILS_CALLS, RENUMBERS };

struct reply {
	struct buf words, input, output;
	struct why why;
	err_t err;
	bool to_fd;
};

static struct {
	struct sweep sweep;
	struct mishap mishap;
	enum stage stage;
	err_t err;
	size_t calls, last_struck;
	const char *struck;
	uintptr_t frames[MAX_FRAMES], stack;
	int depth;
	struct reply answers[MAX_ANSWERS];
	size_t answer_count, next_answer, replayed;
	struct buf complaints;
} now;

static struct reply settings[32];

/* Return addresses that a failure has passed, and digests of whole stacks that were tried. */
static uintptr_t places[2][PLACES];

static uintptr_t *slot_of(uintptr_t place)
{
	uintptr_t *table = places[now.stage == RENUMBERS];
	size_t at = (place * 0x9e3779b97f4a7c15U >> 40) % PLACES;

	while (table[at] && table[at] != place)
		at = (at + 1) % PLACES;
	return &table[at];
}

/* One failure stands for all within these, which would take most of the time otherwise. */
static const void *const wholes[] = {
	start_load,
	store_furnish,
	store_commit,
	store_compare,
	judge_places,
	judge_sensitive,
	links_judge,
	ignore_add,
	box_layer,
	box_layer_without,
	box_path_spell,
	box_paths_settle,
	box_root_add,
	tree_make,
	tree_write,
	repository_resolve,
	repository_locate,
	scratch_add,
	scratch_begin,
	start_save,
	start_save_unseen,
	sources_load,
	tips_load,
	store_prepare,
	store_load,
	repository_around,
	rest_commit,
	merge_with_git,
	patch_read,
	scratch_open,
	screen_save,
	git_folder_list,
	git_folder_copy,
	origin_find,
	rebase_files,
	judge_read_checkout,
	tree_copy,
	tree_remove,
	tree_open_parent,
	replacement_write,
	judge_ignored,
	start_add,
	repository_list_tracked,
	repository_read_ignore_file,
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, UNUSED void *context)
{
	now.frames[now.depth++] = _Unwind_GetIP(frame);
	now.stack = now.stack * 1000003 + _Unwind_GetIP(frame);
	EACH(whole, wholes)
		if (_Unwind_GetRegionStart(frame) == (uintptr_t)*whole)
			now.depth = 0;
	return now.depth < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static bool is_due(const char *call)
{
	bool is_new = false;

	if (now.struck || ++now.calls <= now.last_struck)
		return false;
	now.depth = 0;
	now.stack = 0;
	(void)_Unwind_Backtrace(add_frame, NULL);
	for (int i = 0; i < now.depth; i++)
		is_new |= now.frames[i] && !*slot_of(now.frames[i]);
	if (!is_new || *slot_of(now.stack))
		return false;
	*slot_of(now.stack) = now.stack;
	now.last_struck = now.calls;
	now.struck = call;
	return true;
}

static bool has_part(const char *text, const char *parts)
{
	for (struct cursor rest = cursor_of_text(parts ?: ""); rest.left > 0;) {
		const struct cursor part = cursor_field(&rest, '|');

		if (memmem(text, strlen(text), part.at, part.left))
			return true;
	}
	return false;
}

static int error_of(const char *call)
{
	if (has_part(call, now.sweep.spared) || !is_due(call))
		return 0;
	return strstr(ALLOCATIONS, call) ? ENOMEM : EIO;
}

static int renumber(int fd)
{
	if (has_part("descriptor", now.sweep.spared) || !is_due("descriptor 0"))
		return fd;
	REQUIRE(dup3(fd, 0, O_CLOEXEC) == 0 && close(fd) == 0);
	return 0;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
err_t __real_git_run(const struct git_call *call, const char *const *words, struct why *why);

static void spell_question(const struct git_call *call, const char *const *words, struct reply *out)
{
	/* A commit holds the time. */
	if (strcmp(*words, "hash-object") != 0)
		buf_add_cursor(&out->input, call->input);
	for (; *words; words++)
		buf_add_string(&out->words, *words);
}

/* A quarter of all commands only read the user's settings, which no case changes. */
static err_t run_git(const struct git_call *call, const char *const *words, struct why *why)
{
	if (strcmp(*words, "config") != 0 || *call->git_folder != '/')
		return __real_git_run(call, words, why);

	struct reply asked = { 0 }, *known = settings;

	buf_add_string(&asked.words, call->git_folder);
	spell_question(call, words, &asked);
	while (known->words.len && !cursor_equal(buf_view(&known->words), buf_view(&asked.words)))
		REQUIRE(++known < settings + COUNT_OF(settings));
	if (known->words.len == 0) {
		struct git_call own = *call;

		own.output = &known->output;
		buf_add_cursor(&known->words, buf_view(&asked.words));
		known->err = __real_git_run(&own, words, why);
	}
	buf_fini(&asked.words);
	buf_add_cursor(call->output, buf_view(&known->output));
	return known->err;
}

static err_t record_git(const struct git_call *call, const char *const *words, struct why *why)
{
	AUTO_MAPPING struct mapping written = { 0 };
	struct reply *answer = &now.answers[now.answer_count++];
	const size_t before = call->output ? call->output->len : 0;
	const off_t offset = call->output_fd ? lseek(call->output_fd, 0, SEEK_CUR) : 0;

	REQUIRE(now.answer_count < MAX_ANSWERS);
	spell_question(call, words, answer);
	answer->err = run_git(call, words, why);
	answer->why = *why;
	answer->to_fd = call->output_fd;
	if (call->output)
		buf_add(&answer->output, buf_text(call->output) + before,
			call->output->len - before);
	if (call->output_fd && mapping_open(call->output_fd, &written) == ERR_NONE &&
	    written.bytes.left > 0)
		buf_add(&answer->output, written.bytes.at + offset,
			written.bytes.left - (size_t)offset);
	now.replayed++;
	return answer->err;
}

static err_t replay_git(const struct git_call *call, const char *const *words, struct why *why)
{
	struct reply asked = { 0 }, *answer = NULL;

	spell_question(call, words, &asked);
	for (size_t i = now.next_answer; !answer && i < now.answer_count; i++) {
		if (!cursor_equal(buf_view(&asked.words), buf_view(&now.answers[i].words)))
			continue;
		if (cursor_equal(buf_view(&asked.input), buf_view(&now.answers[i].input)))
			answer = &now.answers[i];
	}
	buf_fini(&asked.words);
	buf_fini(&asked.input);
	if (!answer)
		return FAIL(why, ERR_CLOSED, "git was not asked that before");
	now.next_answer = (size_t)(answer - now.answers) + 1;
	now.replayed++;
	if (answer->err)
		*why = answer->why;
	if (answer->to_fd)
		return fd_write_all(call->output_fd, buf_view(&answer->output)) ?: answer->err;
	if (call->output)
		buf_add_cursor(call->output, buf_view(&answer->output));
	return call->output && call->output->failed ? FAIL_MEMORY(why) : answer->err;
}

void sweep_forget_settings(void)
{
	EACH(known, settings) {
		buf_fini(&known->words);
		buf_fini(&known->output);
	}
}

void sweep_plan(struct mishap mishap)
{
	now.mishap = mishap;
}

void sweep_open(struct sweep sweep)
{
	now.sweep = sweep;
	now.stage = RECORDS;
	now.answer_count = now.last_struck = 0;
	REQUIRE(dup3(0, SPARE_FD, O_CLOEXEC) == SPARE_FD);
}

void sweep_begin(void)
{
	rig.why.text[0] = '\0';
	now.calls = now.next_answer = now.replayed = 0;
	now.struck = NULL;
	mishap_plan(now.mishap);
	now.mishap = (struct mishap){ 0 };
	world.git = now.stage == IDLE ? run_git : now.stage == RECORDS ? record_git : replay_git;
	world.error_of = now.stage == FAILS_CALLS ? error_of : NULL;
	world.renumber = now.stage == RENUMBERS ? renumber : NULL;
}

bool sweep_end(err_t err)
{
	world.git = NULL;
	world.error_of = NULL;
	world.renumber = NULL;
	(void)mishap_end();
	now.err = err;
	return err == ERR_NONE;
}

const char *failure(void)
{
	static const char *const names[] = { "none",   "short", "syntax",  "limit",
					     "memory", "sys",   "refused", "closed" };

	return spelt("%s: %s", names[now.err], complaint());
}

bool sweep_replays(void)
{
	return now.stage > RECORDS;
}

size_t sweep_gits_left(void)
{
	return now.stage == IDLE ? 0 : now.answer_count - now.replayed;
}

static void judge(int line, const char *outcome)
{
	const char *row = rig.row;
	const bool has_failed = now.stage == FAILS_CALLS && now.struck;

	if (now.struck)
		rig.row = spelt("%s, call %zu", now.struck, now.last_struck);
	if (has_failed && now.err) {
		same_number(line, now.sweep.quiet || *rig.why.text, true);
		buf_add_text(&now.complaints, complaint());
		buf_add_u8(&now.complaints, '\n');
	} else if (!has_failed || !has_part(outcome, now.sweep.lesser)) {
		same(line, outcome, now.sweep.wanted);
	} else {
		buf_add_text(&now.complaints, outcome);
	}
	for (int i = 0; now.struck && i < now.depth; i++)
		if (now.err || now.stage == RENUMBERS || strcmp(outcome, now.sweep.wanted) != 0)
			*slot_of(now.frames[i]) = now.frames[i];
	rig.row = row;
}

bool sweep_goes_on(int line, const char *outcome)
{
	judge(line, outcome);
	if (now.stage == RENUMBERS && now.struck)
		same_number(line, fcntl(0, F_GETFD) < 0, true);
	REQUIRE(dup2(SPARE_FD, 0) == 0);
	if (now.struck)
		return true;
	now.last_struck = 0;
#ifndef __SANITIZE_ADDRESS__
	if (now.stage++ < RENUMBERS)
		return true;
	for (struct cursor rest = cursor_of_text(now.sweep.complaints ?: ""); rest.left > 0;) {
		const struct cursor part = cursor_field(&rest, '|');

		has(line, buf_text(&now.complaints), spelt("%.*s", CURSOR_ARGS(part)));
	}
#endif
	for (struct reply *answer = now.answers; answer < now.answers + now.answer_count;
	     answer++) {
		buf_fini(&answer->words);
		buf_fini(&answer->input);
		buf_fini(&answer->output);
	}
	buf_fini(&now.complaints);
	now.stage = IDLE;
	REQUIRE(close(SPARE_FD) == 0);
	return false;
}
