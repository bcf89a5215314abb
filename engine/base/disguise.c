#include "base/disguise.h"

#include "base/text.h"

#define UTF16 "the file is UTF-16; save it as UTF-8"
#define PACKED "the file is compressed, or a word processor's; give it as plain text"
#define WEB_PAGE "the file is a web page; download the raw file"

const char *disguise_of_file(struct cursor start)
{
	static const struct {
		const char *mark, *cause;
	} forms[] = {
		{ "\xff\xfe", UTF16 },
		{ "\xfe\xff", UTF16 },
		{ "\x1f\x8b", PACKED },
		{ "PK\3\4", PACKED },
		{ "{\\rtf", "the file is rich text; save it as plain text" },
		{ "<!", WEB_PAGE },
		{ "<html", WEB_PAGE },
		{ "```", "the file starts with a Markdown fence; remove the lines of backticks" },
	};

	if (start.left >= 2 && (start.at[0] == 0) != (start.at[1] == 0))
		return UTF16;
	start = cursor_trim(start);
	for (size_t i = 0; i < COUNT_OF(forms); i++)
		if (cursor_eat(&start, forms[i].mark))
			return forms[i].cause;
	return NULL;
}

const char *disguise_in_text(struct cursor text)
{
	static const struct {
		uint32_t first, last;
		const char *name;
	} marks[] = {
		{ 0xa0, 0xa0, "a no-break space" },
		{ 0xad, 0xad, "an invisible mark" },
		{ 0x2000, 0x200a, "an unusual space" },
		{ 0x200b, 0x200f, "an invisible mark" },
		{ 0x2010, 0x2015, "a long dash" },
		{ 0x2018, 0x201f, "a curly quote" },
		{ 0x202a, 0x202e, "an invisible mark" },
		{ 0x202f, 0x202f, "a no-break space" },
		{ 0x2060, 0x2069, "an invisible mark" },
		{ 0x2212, 0x2212, "a long dash" },
		{ 0x3000, 0x3000, "an unusual space" },
		{ 0xfeff, 0xfeff, "an invisible mark" },
		{ 0xff01, 0xff5e, "a full-width character" },
	};
	uint32_t point;

	while (text_read_utf8(&text, &point) == ERR_NONE)
		for (size_t i = 0; i < COUNT_OF(marks); i++)
			if (point >= marks[i].first && point <= marks[i].last)
				return marks[i].name;
	return NULL;
}

void disguise_add_clue(struct cursor text, struct why *why)
{
	const char *mark = disguise_in_text(text);

	if (mark)
		why_format(why, "%s (there is %s in it; retype that)", why->text, mark);
}
