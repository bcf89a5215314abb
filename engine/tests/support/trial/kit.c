/* The rig with more calls on files, and kit.h. It is compiled once: see engine/trial_tests.mk. */
#include "tests/support/trial/kit.h"

#include "base/clock.h"
#include "record/fields.h"
#include "tests/support/trial/rig.h"

#define WITH_TRIAL_KIT
#include "tests/support/scarce_memory.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/socket.h>

/* clang-format off */
BY_PATH(rename, 0) BY_PATH(renameat, 1) BY_PATH(linkat, 3) BY_PATH(utimensat, 1)
FORTIFIED(readlinkat, _chk, GIVES_LONG, 1)
PLAIN(flock) PLAIN(fsync) PLAIN(ftruncate) PLAIN(fchmod) PLAIN(futimens) PLAIN(tcflush)
WRAP(copy_file_range, GIVES_LONG, -1) WRAP(sendfile, GIVES_LONG, -1)
WRAP(accept4, GIVES_DESCRIPTOR, -1)
WRAP(usleep, NEVER_FAILS, -1) WRAP(time, NEVER_FAILS, -1) WRAP(gethostname, NEVER_FAILS, -1)
	/* clang-format on */

	enum { TEXT_BYTES = 32 << 10 };

#define ALLOCATION_NUMBER "malloc,calloc,reallocarray,strdup,strndup#%zu"

static char notes[TEXT_BYTES];
static int heard = -1;

static char *next_text(void)
{
	static char texts[4][TEXT_BYTES];
	static size_t turn;
	char *text = texts[turn++ % COUNT_OF(texts)];

	*text = '\0';
	return text;
}

void note(const char *format, ...)
{
	const size_t len = strlen(notes);
	va_list values;

	va_start(values, format);
	(void)vsnprintf(notes + len, sizeof notes - len, format, values);
	va_end(values);
}

void note_fields(struct cursor fields)
{
	struct field_set set;

	CHECK(fields_read(fields, &set) == ERR_NONE);
	for (const struct field *field = set.items; field < set.items + set.count; field++) {
		note("%s=", field->key);
		if (field->kind == FIELD_NUMBER || field->kind == FIELD_FLAG)
			note("%" PRIu64, field->number);
		else
			for (size_t i = 0; i < field->text.left; i++)
				note("%c", field->text.at[i] ?: ',');
		note(" ");
	}
}

const char *noted(void)
{
	const char *text = text_for("%s", notes);

	*notes = '\0';
	return text;
}

const char *text_for(const char *format, ...)
{
	char *text = next_text();
	va_list values;

	va_start(values, format);
	CHECK(vsnprintf(text, TEXT_BYTES, format, values) < TEXT_BYTES);
	va_end(values);
	return text;
}

const char *run_of(const char *text, size_t count)
{
	char *run = next_text();

	CHECK(count * strlen(text) < TEXT_BYTES);
	for (char *at = run; count > 0; count--)
		at = stpcpy(at, text);
	return run;
}

const char *joined(const struct strings *list)
{
	char *text = next_text(), *at = text;

	CHECK(strings_bytes(list) < TEXT_BYTES);
	for (size_t i = 0; i < list->count; i++)
		at = stpcpy(stpcpy(at, i ? " " : ""), list->items[i]);
	return text;
}

void overhear(void)
{
	const int file = memfd_create("heard", MFD_CLOEXEC);

	heard = open(text_for("/proc/self/fd/%d", file), O_RDONLY | O_CLOEXEC);
	CHECK(heard >= 0 && dup2(file, STDERR_FILENO) == STDERR_FILENO && close(file) == 0);
}

const char *overheard(void)
{
	return text_for("%s", text_from(heard));
}

void channels_join(struct channel *one, struct channel *other)
{
	int ends[2];

	CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
	channel_init(one, ends[0], 1 << 20);
	channel_init(other, ends[1], 1 << 20);
}

void channel_say(struct channel *from, uint8_t type, const char *bytes, size_t len)
{
	channel_put(from, type, cursor_of(bytes, len));
	CHECK(channel_drain(from, NULL, 0, CLOCK_NEVER) == ERR_NONE);
}

void expect_each_failed_allocation_reported(err_t (*work)(void))
{
	static struct findings own;

	findings = &own;
	for (size_t turn = 1; turn == 1 || own.run.met; turn++) {
		trial_watch(false, text_for(ALLOCATION_NUMBER, turn), ENOMEM);

		const err_t err = work();

		rig.watching = false;
		cr_assert_eq(err, own.run.met ? ERR_MEMORY : ERR_NONE, "allocation %zu gave %d",
			     turn, err);
		cr_assert(turn > 1 || own.run.met, "nothing was allocated");
	}
}

void check_each_allocation(err_t (*work)(void))
{
	char failing[64];

	for (trial_row = 1; trial_row == 1 || findings->run.met; trial_row++) {
		(void)snprintf(failing, sizeof failing, ALLOCATION_NUMBER, trial_row);
		trial_watch(false, failing, ENOMEM);

		const err_t err = work();

		rig.watching = false;
		CHECK(!err == !findings->run.met && (err || trial_row > 1));
	}
	(void)noted();
}
