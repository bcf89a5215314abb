#include "tests/secrets/rig.h"

static uint64_t take_event(void *context, const char *type, struct cursor fields, bool confirm)
{
	struct rig *rig = context;

	buf_addf(&rig->types, "%s ", type);
	buf_add_cursor(&rig->fields, fields);
	return confirm;
}

static void add(struct strings *list, const char *text)
{
	if (text)
		cr_assert_eq(strings_add(list, text), ERR_NONE);
}

static void fill_vault(struct rig *rig)
{
	AUTO_STRINGS struct strings secrets = { 0 }, allowed = { 0 }, denied = { 0 };
	struct why why;

	if (!rig->options.without_secrets) {
		add(&secrets, "KEY@api.test,api.openai.com");
		add(&secrets, "OTHER@other.test#X-Key");
	}
	add(&allowed, rig->options.allow_request);
	add(&denied, rig->options.deny_request);

	const struct secret_settings settings = {
		.secrets = secrets,
		.allow_requests = allowed,
		.deny_requests = denied,
		.placeholders_in_bodies = rig->options.placeholders_in_bodies,
	};

	cr_assert_eq(vault_init(&settings, &why, &rig->vault), ERR_NONE, "%s", why.text);
	if (rig->options.without_secrets)
		return;
	cr_assert_eq(vault_fill(&rig->vault, 0, cursor_of_text(VALUE), PLACEHOLDER), ERR_NONE);
	cr_assert_eq(vault_fill(&rig->vault, 1, cursor_of_text(OTHER_VALUE), OTHER_PLACEHOLDER),
		     ERR_NONE);
}

struct rig *rig_new(struct rig_options options)
{
	struct rig *rig = calloc(1, sizeof *rig);
	struct why why;

	cr_assert_not_null(rig);
	rig->options = options;
	if (!options.type)
		rig->options.type = &relay_http1;
	fill_vault(rig);
	rig->connection =
		(struct connection){ .vault = &rig->vault, .conn = 1, .sink = { take_event, rig } };
	cr_assert_eq(destination_parse(cursor_of_text(options.host ? options.host : "api.test"),
				       443, &why, &rig->connection.destination),
		     ERR_NONE);
	rig->relay = rig->options.type->open(&rig->connection, &rig->ends);
	rig->next = INSPECT_MORE;
	cr_assert_not_null(rig->relay);
	return rig;
}

void rig_drop(struct rig **pointer)
{
	struct rig *rig = *pointer;

	rig->options.type->close(rig->relay);
	vault_fini(&rig->vault);
	buf_fini(&rig->ends.job.in);
	buf_fini(&rig->ends.job.out);
	buf_fini(&rig->ends.server.in);
	buf_fini(&rig->ends.server.out);
	buf_fini(&rig->types);
	buf_fini(&rig->fields);
	free(rig);
}

void rig_step(struct rig *rig)
{
	while (rig->next == INSPECT_MORE) {
		rig->next = rig->options.type->step(rig->relay);
		if (rig->options.slow_record ||
		    rig->connection.uses_written == rig->connection.uses_sent)
			return;
		rig->connection.uses_written = rig->connection.uses_sent;
	}
}

void rig_confirm(struct rig *rig)
{
	rig->connection.uses_written++;
	rig_step(rig);
}

void rig_job_says(struct rig *rig, const char *text)
{
	buf_add_text(&rig->ends.job.in, text);
	rig_step(rig);
}

void rig_server_says(struct rig *rig, const char *text)
{
	buf_add_text(&rig->ends.server.in, text);
	rig_step(rig);
}

bool holds(const struct buf *bytes, const char *text)
{
	return memmem(buf_text(bytes), bytes->len, text, strlen(text));
}
