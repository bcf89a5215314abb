/* Cleaned settings can be read again, and a credential after any text is taken away. */
#include "agent/redact.h"
#include "agent/settings.h"
#include "fuzz.h"

#define VALUE "a-value-that-no-input-has-1"

static void check_settings(enum settings_format format, struct cursor input)
{
	AUTO_JSON cJSON *settings = NULL;
	AUTO_JSON cJSON *again = NULL;
	AUTO_STRINGS struct strings left_out = { 0 };
	AUTO_BUF struct buf written = { 0 };
	struct why why;

	if (settings_read(format, input, &why, &settings) != ERR_NONE)
		return;
	REQUIRE(settings_clean(settings, NULL, "/work", &left_out) == ERR_NONE);
	settings_write(format, settings, &written);
	REQUIRE(settings_read(format, buf_view(&written), &why, &again) == ERR_NONE);
}

static void check_text(enum redact_kind kind, struct cursor input)
{
	AUTO_BUF struct buf longer = { 0 }, kept = { 0 }, of_longer = { 0 };

	if (!redact(input, kind, &kept))
		REQUIRE(fuzz_same(input, buf_view(&kept)));
	buf_add_cursor(&longer, input);
	buf_add_text(&longer, "\nAPI_TOKEN=" VALUE);
	REQUIRE(redact(buf_view(&longer), kind, &of_longer));
	REQUIRE(memmem(input.at, input.left, VALUE, strlen(VALUE)) ||
		!memmem(buf_text(&of_longer), of_longer.len, VALUE, strlen(VALUE)));
}

void fuzz_one(struct cursor input)
{
	check_settings(SETTINGS_JSON, input);
	check_settings(SETTINGS_TOML, input);
	check_text(REDACT_PROSE, input);
	check_text(REDACT_SETTING, input);
}
