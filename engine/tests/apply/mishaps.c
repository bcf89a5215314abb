/* engine/apply_tests.mk has the linker send the engine's calls here. */
#include "tests/apply/mishaps.h"

#include "base/arena.h"
#include "base/files.h"
#include "changes/git.h"
#include "confine/call.h"
#include "record/append.h"
#include "tests/apply/rig.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

enum { MAX_ANSWERS = 16, MAX_FDS = 1024 };

struct world world;

static struct mishap planned;
static const char *struck;
static bool is_busy; /* with the tests' own work */
static bool is_written[MAX_FDS];
static struct buf queued;
static struct {
	struct buf question, answer;
} answers[MAX_ANSWERS];

void mishap_plan(struct mishap mishap)
{
	planned = mishap;
	struck = NULL;
}

const char *mishap_end(void)
{
	planned = (struct mishap){ 0 };
	return struck;
}

void world_reset(void)
{
	mishap_plan((struct mishap){ 0 });
	buf_fini(&world.said);
	buf_fini(&world.recorded);
	buf_fini(&world.calls);
	buf_fini(&queued);
	world = (struct world){ .remembers_git = world.remembers_git };
}

static bool lists(const char *calls, const char *call)
{
	for (struct cursor rest = cursor_of_text(calls ?: ""); rest.left > 0;)
		if (cursor_is(cursor_field(&rest, ' '), call))
			return true;
	return false;
}

bool strikes(const char *call, const char *name)
{
	const int error = errno;

	if (is_busy)
		return false;
	if (world.renames_plainly && strcmp(call, "renameat2") == 0)
		return (errno = EINVAL);
	if (world.dies_at_rename && !planned.calls && strcmp(call, "renameat2") == 0)
		mishap_plan((struct mishap){ WRITES " unlinkat", 1, EIO, true });
	is_busy = true;
	if (lists(world.noted_calls, call))
		buf_addf(&world.calls, "%s%s", world.calls.len ? " " : "", call);

	const bool counts = lists(planned.calls, call) &&
			    (!planned.name || !strncmp(name, planned.name, strlen(planned.name)));
	const bool is_due = counts && (struck ? planned.lasts : --planned.turn == 0);

	if (is_due && !struck && planned.edit)
		put(planned.edit);
	if (is_due && planned.then)
		planned.then();
	if (is_due && !struck)
		struck = call;

	const int failure = is_due ? planned.error : world.error_of ? world.error_of(call) : 0;

	is_busy = false;
	/* After a call that succeeds, errno means nothing. */
	errno = lists("fstatat unlinkat mkdirat renameat2 fsync flock", call) ? EDOM : error;
	if (failure)
		errno = failure;
	return failure;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
 */
/* clang-format off */
FAILS(void *, NULL, malloc, "", (size_t n), n)
FAILS(void *, NULL, calloc, "", (size_t count, size_t n), count, n)
FAILS(void *, NULL, reallocarray, "", (void *old, size_t count, size_t n), old, count, n)
FAILS(char *, NULL, strdup, "", (const char *text), text)
FAILS(char *, NULL, strndup, "", (const char *text, size_t n), text, n)
FAILS(void *, NULL, arena_take, "", (struct arena *arena, size_t n), arena, n)
FAILS(char *, NULL, arena_copy, "", (struct arena *arena, struct cursor bytes), arena, bytes)
FAILS(int, -1, fstatat, name, (int dir, const char *name, struct stat *out, int flags), dir, name, out, flags)
FAILS(int, -1, faccessat, name, (int dir, const char *name, int mode, int flags), dir, name, mode, flags)
FAILS(int, -1, mkdirat, name, (int dir, const char *name, mode_t mode), dir, name, mode)
FAILS(int, -1, symlinkat, name, (const char *target, int dir, const char *name), target, dir, name)
FAILS(int, -1, unlinkat, name, (int dir, const char *name, int flags), dir, name, flags)
FAILS(int, -1, renameat, name, (int from, const char *old, int to, const char *name), from, old, to, name)
FAILS(int, -1, renameat2, name, (int from, const char *old, int to, const char *name, unsigned flags), from, old, to, name, flags)
FAILS(ssize_t, -1, write, "", (int fd, const void *bytes, size_t n), fd, bytes, n)
FAILS(ssize_t, -1, pwrite, "", (int fd, const void *bytes, size_t n, off_t at), fd, bytes, n, at)
FAILS(int, -1, ftruncate, "", (int fd, off_t n), fd, n)
FAILS(int, -1, fchown, "", (int fd, uid_t uid, gid_t gid), fd, uid, gid)
FAILS(int, -1, fchmod, "", (int fd, mode_t mode), fd, mode)
FAILS(ssize_t, -1, fgetxattr, "", (int fd, const char *key, void *out, size_t n), fd, key, out, n)
FAILS(int, -1, fremovexattr, "", (int fd, const char *key), fd, key)
FAILS(int, -1, flock, "", (int fd, int how), fd, how)
FAILS(err_t, ERR_SYS, tree_list, "", (int dir, struct buf *out), dir, out)
FAILS(err_t, ERR_SYS, fd_random, "", (size_t n, void *out), n, out)
/* clang-format on */

WRAP(int, fsetxattr, (int fd, const char *key, const void *value, size_t n, int flags))
{
	if (strikes("fsetxattr", ""))
		return -1;
	if (world.shows_opaque && strcmp(key, "user.overlay.opaque") == 0)
		return mkfifoat(fd, "opaque", 0644);
	return __real_fsetxattr(fd, key, value, n, flags);
}

WRAP(int, openat, (int dir, const char *name, int flags, ...))
{
	const bool writes = (flags & O_ACCMODE) != O_RDONLY;
	va_list rest;

	va_start(rest, flags);

	const mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
	int fd = strikes(writes ? "create" : "openat", name)
			 ? -1
			 : __real_openat(dir, name, flags, mode);

	va_end(rest);
	if (fd >= 0 && !is_busy && world.renumber)
		fd = world.renumber(fd);
	REQUIRE(flags & O_CLOEXEC);
	if (fd >= 0 && fd < MAX_FDS)
		is_written[fd] = flags & O_EXCL;
	return fd;
}

WRAP(int, close, (int fd))
{
	const bool counts = fd >= 0 && fd < MAX_FDS && is_written[fd];
	const int result = __real_close(fd);

	if (counts)
		is_written[fd] = false;
	return counts && strikes("close", "") ? -1 : result;
}

/* No test here needs the disk itself. */
WRAP(int, fsync, (int fd))
{
	return strikes("fsync", "") || fcntl(fd, F_GETFD) < 0 ? -1 : 0;
}

WRAP(int, syncfs, (int fd))
{
	return strikes("syncfs", "") || fcntl(fd, F_GETFD) < 0 ? -1 : 0;
}

WRAP(uid_t, geteuid, (void))
{
	return world.uid ?: __real_geteuid();
}

WRAP(int, usleep, (useconds_t us))
{
	world.paused_us += 100 * (uint64_t)us;
	if (world.on_pause)
		world.on_pause();
	return 0;
}

WRAP(int, clock_gettime, (clockid_t clock, struct timespec *out))
{
	if (!world.on_pause)
		return __real_clock_gettime(clock, out);
	*out = (struct timespec){ (time_t)(world.paused_us / 1000000),
				  (long)(world.paused_us % 1000000) * 1000 };
	return 0;
}

PRINTF_LIKE(1, 2) void __wrap_say(const char *format, ...);
void __wrap_say(const char *format, ...)
{
	struct why line;
	va_list rest;

	va_start(rest, format);
	(void)vsnprintf(line.text, sizeof line.text, format, rest);
	va_end(rest);
	is_busy = true;
	buf_addf(&world.said, "%s\n", line.text);
	is_busy = false;
}

static struct buf *remembered(const struct git_call *call, const char *const *words, bool *is_new)
{
	AUTO_BUF struct buf question = { 0 };
	size_t i = 0;

	buf_addf(&question, "%s %.*s", call->git_folder, CURSOR_ARGS(call->input));
	for (; *words; words++)
		buf_addf(&question, " %s", *words);
	while (answers[i].question.len &&
	       !cursor_equal(buf_view(&answers[i].question), buf_view(&question)))
		REQUIRE(++i < MAX_ANSWERS);
	*is_new = answers[i].question.len == 0;
	if (*is_new)
		buf_add_cursor(&answers[i].question, buf_view(&question));
	return &answers[i].answer;
}

static void doctor(struct buf *answer, const char *old, const char *new)
{
	struct buf changed = { 0 };
	const char *start = buf_text(answer);
	const char *found =
		*old ? memmem(start, answer->len, old, strlen(old)) : start + answer->len;

	REQUIRE(found);
	buf_add(&changed, start, (size_t)(found - start));
	buf_add_text(&changed, new);
	buf_add(&changed, found + strlen(old), answer->len - (size_t)(found - start) - strlen(old));
	buf_fini(answer);
	*answer = changed;
}

/* The real git, but not confined: that is for the end-to-end tests. */
WRAP(err_t, git_run, (const struct git_call *call, const char *const *words, struct why *why))
{
	struct git_call own = *call;
	bool is_new = true;
	err_t err = ERR_NONE;

	if (strikes("git", words[0]))
		return FAIL(why, errno == EPERM ? ERR_REFUSED : ERR_CLOSED, "git failed");
	is_busy = true;
	own.trusted = true;
	if (world.remembers_git && call->as_user)
		own.output = remembered(call, words, &is_new);
	if (is_new)
		err = (world.git ?: __real_git_run)(&own, words, why);
	if (own.output != call->output)
		buf_add_cursor(call->output, buf_view(own.output));
	if (world.git_says[0] && strcmp(words[0], world.git_says[0]) == 0)
		doctor(call->output, world.git_says[1], world.git_says[2]);
	is_busy = false;
	return err;
}

WRAP(err_t, confine_call, (const struct confined_call *call, struct why *why, struct buf *answer))
{
	if (strikes("confine_call", ""))
		return FAIL(why, ERR_CLOSED, "the helper failed");
	TRY(call->work(call->context, why, answer));
	return answer && answer->failed ? FAIL_MEMORY(why) : ERR_NONE;
}

static err_t open_record(const char *call, struct why *why)
{
	if (strikes(call, ""))
		return FAIL(why, ERR_CLOSED, "the record failed");
	world.open_records++;
	return ERR_NONE;
}

WRAP(err_t, record_append_open,
     (UNUSED const struct record_place *place, struct why *why, UNUSED struct record_append *out))
{
	return open_record("record_open", why);
}

WRAP(err_t, record_append_through,
     (UNUSED int fd, struct why *why, UNUSED struct record_append *out))
{
	return open_record("record_through", why);
}

WRAP(void, record_append_event,
     (UNUSED struct record_append * append, const char *type, const struct buf *fields))
{
	struct field_set set = { 0 };

	is_busy = true;
	queued.failed |= fields->failed || fields_read(buf_view(fields), &set) != ERR_NONE;
	buf_add_text(&queued, type);
	for (const struct field *field = set.items; field < set.items + set.count; field++)
		if (field->kind == FIELD_TEXT)
			buf_addf(&queued, ",%s:%.*s", field->key, CURSOR_ARGS(field->text));
		else
			buf_addf(&queued, ",%s:%u", field->key, (unsigned)field->number);
	buf_add_u8(&queued, '\n');
	is_busy = false;
}

WRAP(err_t, record_append_commit, (UNUSED struct record_append * append, struct why *why))
{
	const bool fails = strikes("record_commit", "") || queued.failed;

	is_busy = true;
	if (!fails)
		buf_add_cursor(&world.recorded, buf_view(&queued));
	buf_fini(&queued);
	world.commits++;
	is_busy = false;
	return fails ? FAIL(why, ERR_CLOSED, "the record failed") : ERR_NONE;
}

WRAP(void, record_append_close, (UNUSED struct record_append * append))
{
	world.open_records--;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */
