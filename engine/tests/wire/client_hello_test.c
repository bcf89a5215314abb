#include "tests/wire/hello_builder.h"
#include "wire/client_hello.h"

static err_t parse_with(struct cursor extensions, struct client_hello *out)
{
	AUTO_BUF struct buf body = { 0 };

	add_hello_body(&body, extensions);
	return client_hello_parse(buf_view(&body), out);
}

Test(client_hello, the_name_is_found_among_other_extensions)
{
	struct client_hello hello = { .has_ech = true };

	cr_assert_eq(parse_with(BYTES("\0\x08\0\1x\0\1\0\0" NAME_EXTENSION "\xff\xff\0\0"), &hello),
		     ERR_NONE);
	cr_assert(hello.has_name && !hello.has_ech);
	cr_assert_str_eq(hello.name, "a.Test");
	cr_assert_eq(parse_with(BYTES(""), &hello), ERR_NONE);
	cr_assert(!hello.has_name && !hello.name[0]);
}

Test(client_hello, every_form_of_encrypted_name_is_noticed)
{
	static const struct {
		uint16_t type;
		bool hides;
	} rows[] = { { 0xfe07, false }, { 0xfe08, true }, { 0xfe0d, true },
		     { 0xfe0e, false }, { 0xffce, true }, { 0xffcf, false } };

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_BUF struct buf extensions = { 0 };
		struct client_hello hello;

		buf_add_u16(&extensions, rows[i].type);
		buf_add_cursor(&extensions, BYTES("\0\0" NAME_EXTENSION));
		cr_assert_eq(parse_with(buf_view(&extensions), &hello), ERR_NONE);
		cr_assert_eq(hello.has_ech, rows[i].hides, "type %x", rows[i].type);
	}
}

Test(client_hello, extensions_with_two_readings_are_refused)
{
	const struct cursor rows[] = {
		BYTES(NAME_EXTENSION NAME_EXTENSION),
		BYTES("\xff\xff\0\0\xff\xfe\0\0\xff\xff\0\0"),
		BYTES("\0\0\0\x0a\0\x08\0\0\1a\0\0\1b"), /* two names */
		BYTES("\0\0\0\7\0\5\0\0\1a\0"),          /* a byte after the name */
		BYTES("\0\0\0\7\0\4\0\0\1a\0"),          /* a byte after the list */
		BYTES("\0\0\0\6\0\4\1\0\1a"),            /* not a host name */
		BYTES("\0\0\0\5\0\3\0\0\0"),             /* an empty name */
		BYTES("\0\0\0\x08\0\6\0\0\3a\0b"),       /* a NUL */
		BYTES("\0\0\0\6\0\4\0\0\2a"),
		BYTES("\0\0\0\2\0\0"),
		BYTES("\0\0\0\0"),
		BYTES(NAME_EXTENSION "\0"),
		BYTES(NAME_EXTENSION "\0\1\0\1"),
	};
	struct client_hello hello = { .name = "kept" };

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		cr_assert_eq(parse_with(rows[i], &hello), ERR_SYNTAX, "row %zu", i);
	cr_assert_str_eq(hello.name, "kept");
}

Test(client_hello, every_type_of_extension_is_told_from_every_other)
{
	AUTO_BUF struct buf extensions = { 0 };
	struct client_hello hello;

	for (uint32_t type = 1; type < 10000; type++)
		buf_add_u32(&extensions, type << 16);
	cr_assert_eq(parse_with(buf_view(&extensions), &hello), ERR_NONE);
}

Test(client_hello, a_name_has_from_1_to_255_bytes)
{
	static const uint16_t lengths[] = { 1, 255, 256 };

	for (size_t i = 0; i < COUNT_OF(lengths); i++) {
		AUTO_BUF struct buf extension = { 0 };
		const uint16_t len = lengths[i];
		struct client_hello hello;

		buf_add_u32(&extension, len + 5U);
		buf_add_u16(&extension, (uint16_t)(len + 3));
		buf_add_u8(&extension, 0);
		buf_add_u16(&extension, len);
		add_repeated(&extension, "a", len);
		cr_assert_eq(parse_with(buf_view(&extension), &hello),
			     len <= 255 ? ERR_NONE : ERR_SYNTAX);
	}
}

Test(client_hello, the_fixed_fields_are_checked)
{
	const struct {
		struct cursor body;
		err_t want;
	} rows[] = {
		{ BYTES(VERSION_AND_RANDOM "\x20" ZEROS_16 ZEROS_16 "\0\2xy\1\0"), ERR_NONE },
		{ BYTES(VERSION_AND_RANDOM "\x21" ZEROS_16 ZEROS_16 "s\0\2xy\1\0"), ERR_SYNTAX },
		{ BYTES(VERSION_AND_RANDOM "\0\0\0\1\0"), ERR_SYNTAX },
		{ BYTES(VERSION_AND_RANDOM "\0\0\3xyz\1\0"), ERR_SYNTAX },
		{ BYTES(VERSION_AND_RANDOM "\0\0\2xy\0"), ERR_SYNTAX },
		{ BYTES(HELLO_START "\0"), ERR_SYNTAX },
		{ BYTES(HELLO_START "\0\0\0"), ERR_SYNTAX },
	};
	struct client_hello hello;

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		cr_assert_eq(client_hello_parse(rows[i].body, &hello), rows[i].want, "row %zu", i);
}

Test(client_hello, every_prefix_is_refused_but_the_one_without_extensions)
{
	AUTO_BUF struct buf body = { 0 };
	struct client_hello hello;

	add_hello_body(&body, BYTES(NAME_EXTENSION));
	for (size_t len = 0; len < body.len; len++)
		cr_assert_eq(client_hello_parse(cursor_of(buf_text(&body), len), &hello),
			     len == BYTES(HELLO_START).left ? ERR_NONE : ERR_SYNTAX);
	cr_assert(!hello.has_name);
}
