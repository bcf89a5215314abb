#include "tests/inspect/rig.h"

/* Before the replacements of what it declares. */
#include <malloc.h>

#include "record/fields.h"
#include "secrets/inspect/watch.h"
#include "tests/support/scarce_memory.h"

#include <inttypes.h>

enum { MOST_ALLOCATIONS = 1000 };

struct rig rig;
static struct secret_settings settings;
static void *relay;
static struct watch *watch;
static struct buf event_lines = { .secret = true };
static size_t allocations_left, unwiped;
static bool is_in_door, was_cut;
/* An event that cannot be made ends the process, so its allocation is spared. */
static bool makes_event[MOST_ALLOCATIONS + 1];

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
OURS void free(void *block)
{
	static void (*real)(void *);

	if (!real)
		real = dlsym(RTLD_NEXT, "free");
	if (is_in_door && block) {
		unwiped += memmem(block, malloc_usable_size(block), VALUE, strlen(VALUE)) != NULL;
		explicit_bzero(block, malloc_usable_size(block));
	}
	real(block);
}

size_t unwiped_frees(void)
{
	return unwiped;
}

static void enter_door(void)
{
	allocations_to_failure = allocations_left;
	is_in_door = true;
}

static void leave_door(void)
{
	allocations_left = allocations_to_failure;
	allocations_to_failure = 0;
	is_in_door = false;
}

void watch_allocations(size_t failing)
{
	allocations_left = failing;
	enter_door();
}

size_t allocations_watched(void)
{
	const size_t left = allocations_to_failure;

	leave_door();
	allocations_left = 0;
	return left;
}

static uint64_t take_event(UNUSED void *context, const char *type, struct cursor fields,
			   bool confirm)
{
	const bool was_in_door = is_in_door;
	struct field_set set;

	if (was_in_door)
		leave_door();
	if (allocations_left > MOST_ALLOCATIONS)
		makes_event[2 * (size_t)MOST_ALLOCATIONS + 1 - allocations_left] = true;
	REQUIRE(fields_read(fields, &set) == ERR_NONE && set.count > 3);

	const struct field *own = &set.items[set.count - 3];

	EXPECT(own[0].number == rig.connection.conn &&
	       cursor_is(own[1].text, rig.connection.destination.host.text) &&
	       own[2].number == rig.connection.destination.port);
	buf_addf(&event_lines, "%s%s", confirm ? "+" : "", type);
	for (const struct field *field = set.items; field < own; field++)
		if (field->kind == FIELD_TEXT)
			buf_addf(&event_lines, " %s=%.*s", field->key, CURSOR_ARGS(field->text));
		else
			buf_addf(&event_lines, " %s=%" PRIu64, field->key, field->number);
	buf_add_text(&event_lines, "\n");
	if (was_in_door)
		enter_door();
	return confirm;
}

const char *events(void)
{
	return taken(&event_lines);
}

static struct strings list_of(const char *text, char *room[])
{
	room[0] = (char *)text;
	return (struct strings){ room, text != NULL, 1 };
}

static void fill_vault(void)
{
	static char *secrets[] = { "KEY=file:/key@api.test,api.openai.com",
				   "OTHER@api.test#X-Key" };
	static char *rooms[3];
	struct why why;

	settings = (struct secret_settings){
		.secrets = { secrets, rig.setting.no_secrets ? 0 : 2, 2 },
		.inspect = list_of(rig.setting.inspect, &rooms[0]),
		.allow_requests = list_of(rig.setting.allow, &rooms[1]),
		.deny_requests = list_of(rig.setting.deny, &rooms[2]),
		.placeholders_in_bodies = rig.setting.placeholders_in_bodies,
	};
	cr_assert_eq(vault_init(&settings, &why, &rig.vault), ERR_NONE, "%s", why.text);
	REQUIRE(rig.setting.no_secrets ||
		(!vault_fill(&rig.vault, 0, cursor_of_text(VALUE), PLACEHOLDER) &&
		 !vault_fill(&rig.vault, 1, cursor_of_text(OTHER_VALUE), OTHER_PLACEHOLDER)));
}

void rig_put_vault(struct buf *out)
{
	vault_put(&rig.vault, &settings, out);
}

void rig_close(void)
{
	enter_door();
	if (relay)
		rig.setting.type->close(relay);
	watch_free(watch);
	relay = watch = NULL;
	vault_fini(&rig.vault);
	leave_door();
	buf_fini(&rig.ends.job.in);
	buf_fini(&rig.ends.job.out);
	buf_fini(&rig.ends.server.in);
	buf_fini(&rig.ends.server.out);
}

void rig_open(struct setting setting)
{
	struct why why;

	rig_close();
	buf_fini(&event_lines);
	setting.type = setting.type ?: &relay_http1;
	rig = (struct rig){ .setting = setting,
			    .connection = { &rig.vault, .conn = 7, .sink.send = take_event },
			    .ends.server = { .in.secret = true, .out.secret = true },
			    .ends.job.out.secret = true,
			    .next = INSPECT_MORE };
	fill_vault();
	REQUIRE(!destination_parse(cursor_of_text(setting.host ?: "api.test"),
				   setting.plain ? 80 : 443, &why, &rig.connection.destination));
	enter_door();
	if (setting.plain)
		watch = watch_new(&rig.connection);
	else
		relay = setting.type->open(&rig.connection, &rig.ends);
	leave_door();
	if (!watch && !relay)
		rig.next = INSPECT_CUT;
	was_cut = rig.next == INSPECT_CUT;
}

/* As the doors use a watch. */
static enum inspect_next step_watch(void)
{
	struct inspect_end *job = &rig.ends.job, *server = &rig.ends.server;
	struct why why = { "" };
	err_t err = job->in.len > 0 ? watch_show(watch, buf_view(&job->in), &why) : ERR_NONE;

	if (err == ERR_NONE)
		buf_add_cursor(&server->out, buf_view(&job->in));
	else
		buf_addf(&job->out, "(%s)", why.text);
	if (err == ERR_NONE && watch_redacts(watch))
		err = watch_redact(watch, buf_view(&server->in), server->ended, &job->out);
	else if (err == ERR_NONE)
		buf_add_cursor(&job->out, buf_view(&server->in));
	buf_truncate(&job->in, 0);
	buf_truncate(&server->in, 0);
	job->shut = server->shut = err != ERR_NONE;
	if (err == ERR_MEMORY || server->out.failed || job->out.failed)
		return INSPECT_CUT;
	return err == ERR_NONE ? INSPECT_MORE : INSPECT_FINISH;
}

void step(void)
{
	enter_door();
	while (rig.next == INSPECT_MORE) {
		rig.next = watch ? step_watch() : rig.setting.type->step(relay);
		if (rig.setting.slow_record ||
		    rig.connection.uses_written == rig.connection.uses_sent)
			break;
		rig.connection.uses_written = rig.connection.uses_sent;
	}
	leave_door();
	was_cut |= rig.next == INSPECT_CUT;
}

static void says(struct inspect_end *end, const char *text)
{
	for (struct cursor rest = bytes_of(text), piece; rest.left > 0; step()) {
		REQUIRE(cursor_take(&rest, rig.bytewise ? 1 : rest.left, &piece) == ERR_NONE);
		buf_add_cursor(&end->in, piece);
	}
}

void job_says(const char *text)
{
	says(&rig.ends.job, text);
}

void server_says(const char *text)
{
	says(&rig.ends.server, text);
}

void hangs_up(struct inspect_end *end)
{
	end->ended = true;
	step();
}

static const char *got(struct inspect_end *end, bool cut)
{
	char *text = (char *)spelt("%s%s", taken(&end->out),
				   !end->shut ? ""
				   : cut      ? "<cut>"
					      : "<end>");

	for (char *at = text; (at = strchr(at, '*'));)
		*at = '#';
	return text;
}

const char *job_got(void)
{
	return got(&rig.ends.job, rig.connection.cut_job);
}

const char *server_got(void)
{
	return got(&rig.ends.server, rig.connection.cut_server);
}

void expect_cut_or_unharmed(const char *(*scenario)(void))
{
	const size_t plenty = 2 * (size_t)MOST_ALLOCATIONS + 1;

	rig_close();
	memset(makes_event, 0, sizeof makes_event);
	allocations_left = plenty;

	const char *unharmed = scenario();
	const size_t count = plenty - allocations_left;

	EXPECT(count > 0 && count < MOST_ALLOCATIONS && !was_cut);
	for (size_t turn = 1; turn <= count; turn++) {
		allocations_left = 0;
		rig_close();
		if (makes_event[turn])
			continue;
		allocations_left = turn;

		const char *text = scenario();

		cr_assert(was_cut || strstr(text, "REFUSED_STREAM") ||
				  strstr(text, "request.deny") || !strcmp(text, unharmed),
			  "without allocation %zu: %s", turn, text);
	}
	allocations_left = 0;
}
