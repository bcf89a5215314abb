#include "control/request.h"

#include "base/text.h"
#include "wire/json.h"

enum { MAX_MEMBERS = 1024 };

static err_t check_object(const cJSON *object, const char *name, struct why *why)
{
	if (!cJSON_IsObject(object) || cJSON_GetArraySize(object) > MAX_MEMBERS)
		return FAIL(why, ERR_SYNTAX, "%s must be a JSON object of at most %d members", name,
			    MAX_MEMBERS);
	return ERR_NONE;
}

static err_t parse(struct cursor body, struct why *why, cJSON **out)
{
	const err_t err = json_read(cursor_trim(body).left ? body : cursor_of_text("{}"), why, out);

	if (err == ERR_MEMORY)
		return err;
	if (err != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "the body is %s%s", why->text,
			    err == ERR_REFUSED
				    ? "; give each key once, and binary input as input_base64"
				    : "");
	return check_object(*out, "the body", why);
}

static err_t read_text(const cJSON *member, struct why *why, struct buf *out)
{
	if (!cJSON_IsString(member))
		return FAIL(why, ERR_SYNTAX, "%s must be a string", member->string);
	buf_add_text(out, member->valuestring);
	return out->failed ? FAIL_MEMORY(why) : ERR_NONE;
}

static err_t read_argv(const cJSON *member, struct why *why, struct exec_request *out)
{
	if (!cJSON_IsArray(member))
		return FAIL(why, ERR_SYNTAX, "argv must be a list of strings");
	for (const cJSON *word = member->child; word; word = word->next) {
		if (!cJSON_IsString(word))
			return FAIL(why, ERR_SYNTAX, "argv must be a list of strings");
		if (strings_add(&out->argv, word->valuestring) != ERR_NONE)
			return FAIL_MEMORY(why);
	}
	return ERR_NONE;
}

static err_t read_env(const cJSON *member, struct why *why, struct exec_request *out)
{
	TRY(check_object(member, "env", why));
	for (const cJSON *variable = member->child; variable; variable = variable->next) {
		if (!cJSON_IsString(variable) || !*variable->string ||
		    strchr(variable->string, '='))
			return FAIL(why, ERR_SYNTAX, "env must map names without = to strings");
		if (strings_addf(&out->variables, "%s=%s", variable->string, variable->valuestring))
			return FAIL_MEMORY(why);
	}
	return ERR_NONE;
}

static err_t read_folder(const cJSON *member, struct why *why, struct exec_request *out)
{
	return read_text(member, why, &out->folder);
}

static err_t read_input(const cJSON *member, struct why *why, struct exec_request *out)
{
	AUTO_BUF struct buf encoded = { 0 };

	if (out->has_input)
		return FAIL(why, ERR_SYNTAX, "give input or input_base64, not both");
	out->has_input = true;
	if (!strcmp(member->string, "input"))
		return read_text(member, why, &out->input);
	TRY(read_text(member, why, &encoded));
	if (text_read_base64(buf_view(&encoded), &out->input) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "input_base64 is not padded base64");
	return ERR_NONE;
}

static bool is_within(const cJSON *number, double least, double most)
{
	return cJSON_IsNumber(number) && number->valuedouble >= least &&
	       number->valuedouble <= most;
}

static err_t read_timeout(const cJSON *member, struct why *why, struct exec_request *out)
{
	if (!is_within(member, 0.001, EXEC_MAX_TIMEOUT_SECONDS))
		return FAIL(why, ERR_SYNTAX, "timeout_seconds must be a number from 0.001 to %d",
			    EXEC_MAX_TIMEOUT_SECONDS);
	out->timeout_ms = (uint64_t)(member->valuedouble * 1000);
	return ERR_NONE;
}

static err_t read_terminal(const cJSON *member, struct why *why, struct exec_request *out)
{
	const cJSON *rows = json_member(member, "rows");
	const cJSON *columns = json_member(member, "columns");

	if (cJSON_GetArraySize(member) != 2 || !is_within(rows, 0, UINT16_MAX) ||
	    !is_within(columns, 0, UINT16_MAX))
		return FAIL(why, ERR_SYNTAX,
			    "terminal must be an object of rows and columns, 0 to 65535");
	out->terminal = true;
	out->rows = (uint16_t)rows->valuedouble;
	out->columns = (uint16_t)columns->valuedouble;
	return ERR_NONE;
}

static err_t read_switch(const cJSON *member, struct why *why, struct exec_request *out)
{
	if (!cJSON_IsBool(member))
		return FAIL(why, ERR_SYNTAX, "%s must be true or false", member->string);
	*(strcmp(member->string, "merge_stderr") ? &out->count_input : &out->merge_stderr) =
		cJSON_IsTrue(member);
	return ERR_NONE;
}

static const struct {
	const char *key;
	err_t (*read)(const cJSON *member, struct why *why, struct exec_request *out);
} exec_members[] = {
	{ "argv", read_argv },          { "env", read_env },
	{ "folder", read_folder },      { "input", read_input },
	{ "input_base64", read_input }, { "timeout_seconds", read_timeout },
	{ "terminal", read_terminal },  { "merge_stderr", read_switch },
	{ "count_input", read_switch },
};

static err_t read_exec_member(const cJSON *member, struct why *why, struct exec_request *out)
{
	for (size_t i = 0; i < COUNT_OF(exec_members); i++)
		if (!strcmp(member->string, exec_members[i].key))
			return exec_members[i].read(member, why, out);
	return FAIL(why, ERR_SYNTAX,
		    "unknown field \"%.64s\"; exec takes argv, folder, env, input, "
		    "input_base64, timeout_seconds, terminal, merge_stderr and count_input",
		    member->string);
}

err_t exec_request_read(struct cursor body, struct why *why, struct exec_request *out)
{
	AUTO_JSON cJSON *json = NULL;

	TRY(parse(body, why, &json));
	for (const cJSON *member = json->child; member; member = member->next)
		TRY(read_exec_member(member, why, out));
	if (out->terminal && out->count_input)
		return FAIL(
			why, ERR_SYNTAX,
			"what a terminal takes cannot be counted; give terminal or count_input");
	if (out->argv.count == 0)
		return FAIL(why, ERR_SYNTAX, "argv must hold at least the command's name");
	return ERR_NONE;
}

void exec_request_fini(struct exec_request *request)
{
	strings_fini(&request->argv);
	strings_fini(&request->variables);
	buf_fini(&request->folder);
	buf_fini(&request->input);
}

err_t control_read_member(struct cursor body, const char *key, struct why *why, struct buf *out)
{
	AUTO_JSON cJSON *json = NULL;

	TRY(parse(body, why, &json));
	for (const cJSON *member = json->child; member; member = member->next) {
		if (strcmp(member->string, key) != 0)
			return FAIL(why, ERR_SYNTAX, "unknown field \"%.64s\"; this route takes %s",
				    member->string, key);
		TRY(read_text(member, why, out));
	}
	return ERR_NONE;
}

err_t control_read_ports(struct cursor body, enum port_way way, struct why *why,
			 struct port_pair *out)
{
	AUTO_JSON cJSON *json = NULL;
	uint64_t job = 0, host = 0;

	TRY(parse(body, why, &json));
	for (const cJSON *member = json->child; member; member = member->next) {
		uint64_t *port = !strcmp(member->string, "port")        ? &job
				 : !strcmp(member->string, "host_port") ? &host
									: NULL;

		if (!port)
			return FAIL(why, ERR_SYNTAX,
				    "unknown field \"%.64s\"; this route takes port and host_port",
				    member->string);
		if (!json_whole(member, UINT16_MAX, port) || *port == 0)
			return FAIL(why, ERR_SYNTAX, "%s must be a number from 1 to 65535",
				    member->string);
	}
	if (job == 0 && host == 0)
		return FAIL(why, ERR_SYNTAX, "port is missing");

	const uint16_t inside = (uint16_t)(job ?: host), outside = (uint16_t)(host ?: job);

	*out = way == PORT_FORWARD ? (struct port_pair){ inside, outside }
				   : (struct port_pair){ outside, inside };
	return ERR_NONE;
}

err_t control_read_escaped(struct cursor text, struct buf *out)
{
	struct cursor plain, digits;

	while (cursor_until(&text, '%', &plain) == ERR_NONE) {
		if (cursor_take(&text, 2, &digits) != ERR_NONE ||
		    ascii_hex_value(digits.at[0]) < 0 || ascii_hex_value(digits.at[1]) < 0)
			return ERR_SYNTAX;
		buf_add_cursor(out, plain);
		buf_add_u8(out, (uint8_t)(16 * ascii_hex_value(digits.at[0]) +
					  ascii_hex_value(digits.at[1])));
	}
	buf_add_cursor(out, text);
	TRY(buf_status(out));
	return strlen(buf_text(out)) == out->len ? ERR_NONE : ERR_SYNTAX;
}

err_t control_read_path(struct cursor query, struct why *why, struct buf *out)
{
	if (!cursor_eat(&query, "path=") || query.left == 0 || memchr(query.at, '&', query.left) ||
	    control_read_escaped(query, out) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX,
			    "the query must be path=PATH, percent-encoded, with no NUL");
	return ERR_NONE;
}

static err_t add_flag(const cJSON *member, struct why *why, struct strings *out)
{
	static const struct {
		const char *key, *flag;
		bool takes_text;
	} flags[] = {
		{ "allow_sensitive", "--allow-sensitive", false },
		{ "skip_sensitive", "--skip-sensitive", false },
		{ "conflict_markers", "--conflict-markers", false },
		{ "no_merge", "--no-merge", false },
		{ "ignored", "--ignored", false },
		{ "branch", "--branch", true },
		{ "from", "--from", true },
	};

	for (size_t i = 0; i < COUNT_OF(flags); i++) {
		if (strcmp(member->string, flags[i].key) != 0)
			continue;
		if (flags[i].takes_text ? !cJSON_IsString(member) : !cJSON_IsBool(member))
			return FAIL(why, ERR_SYNTAX, "%s must be %s", member->string,
				    flags[i].takes_text ? "a string" : "true or false");
		if (flags[i].takes_text)
			return strings_addf(out, "%s=%s", flags[i].flag, member->valuestring);
		return cJSON_IsTrue(member) ? strings_add(out, flags[i].flag) : ERR_NONE;
	}
	return FAIL(why, ERR_SYNTAX, "there is no field \"%.64s\"", member->string);
}

err_t control_read_flags(struct cursor body, struct why *why, struct strings *out)
{
	AUTO_JSON cJSON *root = NULL;

	TRY(parse(body, why, &root));

	const cJSON *paths = json_member(root, "paths");

	for (const cJSON *member = root->child; member; member = member->next)
		if (member != paths)
			TRY(add_flag(member, why, out));
	if (!paths)
		return ERR_NONE;
	/* No path would mean all of them. */
	if (!cJSON_IsArray(paths) || !paths->child)
		return FAIL(why, ERR_SYNTAX, "paths must be a list of one string or more");
	TRY(strings_add(out, "--"));
	for (const cJSON *path = paths->child; path; path = path->next)
		TRY(cJSON_IsString(path)
			    ? strings_add(out, path->valuestring)
			    : FAIL(why, ERR_SYNTAX, "paths must be a list of strings"));
	return ERR_NONE;
}
