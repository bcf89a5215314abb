/* What is read can be printed and read again, no string is cut short, and any text reads back. */
#include "wire/json.h"
#include "base/text.h"
#include "fuzz.h"

/* With no NUL inside, a string ends in the character that is written last. */
static void check_not_cut(struct cursor input)
{
	AUTO_BUF struct buf text = { 0 };

	buf_add_u8(&text, '"');
	buf_add_cursor(&text, input);
	buf_add_text(&text, "~\"");

	AUTO_JSON cJSON *json = json_or_null(buf_view(&text));

	REQUIRE(!json || (*json->valuestring && strchr(json->valuestring, '\0')[-1] == '~'));
}

static void check_written(struct cursor input)
{
	AUTO_BUF struct buf text = { 0 }, written = { 0 };

	buf_add_cursor(&text, input);
	text_add_json(&written, buf_text(&text));

	AUTO_JSON cJSON *json = json_or_null(buf_view(&written));

	REQUIRE(json && (strcmp(json->valuestring, buf_text(&text)) == 0 ||
			 strstr(buf_text(&written), "\\ufffd")));
}

void fuzz_one(struct cursor input)
{
	AUTO_JSON cJSON *json = json_or_null(input);
	AUTO_FREE char *printed = json ? cJSON_PrintUnformatted(json) : NULL;
	AUTO_JSON cJSON *again = printed ? json_or_null(cursor_of_text(printed)) : NULL;

	REQUIRE(!json == !again);
	/* The first child's `prev` is the last one. */
	for (const cJSON *last = json; last && last->child; last = last->child->prev)
		REQUIRE(json_line(input, json, last) <= json_line(input, json, last->child->prev));
	check_not_cut(input);
	check_written(input);
}
