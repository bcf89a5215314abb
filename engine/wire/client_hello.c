#include "wire/client_hello.h"

enum { VERSION_AND_RANDOM_BYTES = 34, MAX_SESSION_BYTES = 32, NAME_TYPE_HOST = 0 };

enum {
	EXTENSION_SERVER_NAME = 0,
	EXTENSION_FIRST_ECH_DRAFT = 0xfe08,
	EXTENSION_ECH = 0xfe0d,
	EXTENSION_ENCRYPTED_SNI = 0xffce, /* what ECH grew out of; it hides the name as well */
};

static MUST_USE err_t read_server_name(struct cursor data, struct client_hello *out)
{
	struct cursor list, name;
	uint8_t type;

	TRY(cursor_counted(&data, 2, &list));
	TRY(cursor_u8(&list, &type));
	TRY(cursor_counted(&list, 2, &name));
	if (data.left > 0 || list.left > 0 || type != NAME_TYPE_HOST || name.left == 0)
		return ERR_SYNTAX;
	out->has_name = true;
	return cursor_to_text(name, sizeof out->name, out->name);
}

static bool hides_name(uint16_t type)
{
	return (type >= EXTENSION_FIRST_ECH_DRAFT && type <= EXTENSION_ECH) ||
	       type == EXTENSION_ENCRYPTED_SNI;
}

static MUST_USE err_t read_extensions(struct cursor list, struct client_hello *out)
{
	uint8_t seen[(UINT16_MAX + 1) / 8] = { 0 };

	while (list.left > 0) {
		struct cursor data;
		uint16_t type;

		TRY(cursor_u16(&list, &type));
		TRY(cursor_counted(&list, 2, &data));

		const uint8_t bit = (uint8_t)(1U << type % 8);

		if (seen[type / 8] & bit)
			return ERR_SYNTAX;
		seen[type / 8] |= bit;
		if (type == EXTENSION_SERVER_NAME)
			TRY(read_server_name(data, out));
		if (hides_name(type))
			out->has_ech = true;
	}
	return ERR_NONE;
}

static MUST_USE err_t read_body(struct cursor in, struct client_hello *out)
{
	struct cursor session, suites, compressions, extensions;

	TRY(cursor_skip(&in, VERSION_AND_RANDOM_BYTES));
	TRY(cursor_counted(&in, 1, &session));
	TRY(cursor_counted(&in, 2, &suites));
	TRY(cursor_counted(&in, 1, &compressions));
	if (session.left > MAX_SESSION_BYTES || suites.left == 0 || suites.left % 2 != 0 ||
	    compressions.left == 0)
		return ERR_SYNTAX;
	/* Before TLS 1.3 the extensions may be missing altogether. */
	if (in.left == 0)
		return ERR_NONE;
	TRY(cursor_counted(&in, 2, &extensions));
	return in.left > 0 ? ERR_SYNTAX : read_extensions(extensions, out);
}

err_t client_hello_parse(struct cursor body, struct client_hello *out)
{
	struct client_hello hello = { 0 };

	if (read_body(body, &hello) != ERR_NONE)
		return ERR_SYNTAX;
	*out = hello;
	return ERR_NONE;
}
