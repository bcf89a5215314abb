/* The tools as one table, from which they are both listed and checked. */
#include "cli/mcp/message.h"
#include "record/line.h"

enum kind { TEXT, WORDS, FLAG, SECONDS, OFFSET };

static const struct {
	const char *schema, *expected;
	uint64_t least, most;
} kinds[] = {
	[TEXT] = { "\"type\":\"string\"", "a string", 0, 0 },
	[WORDS] = { "\"type\":\"array\",\"items\":{\"type\":\"string\"},\"minItems\":1",
		    "a list of one or more strings", 0, 0 },
	[FLAG] = { "\"type\":\"boolean\"", "true or false", 0, 0 },
	[SECONDS] = { "\"type\":\"integer\"", "a whole number from 1 to 86400", 1,
		      MCP_MAX_SECONDS },
	[OFFSET] = { "\"type\":\"integer\"", "a whole number from 0 to 4294967295", 0, UINT32_MAX },
};

struct argument {
	const char *name;
	enum kind kind;
	bool required;
	const char *description;
};

/* clang-format off */
#define BOX { "box", TEXT, true, "The name that start_box gave" }
#define PATH { "path", TEXT, true, "Absolute, or relative to the workspace" }
#define PAGE { "offset", OFFSET, false, "The byte to start at; a long text comes in pages" }

static const struct tool {
	const char *name, *description;
	bool read_only;
	struct argument arguments[6];
} tools[MCP_TOOLS] = {
	[MCP_START] = { "start_box",
		"Start a sandbox with a private copy of the workspace, and get its name. The user "
		"has fixed which hosts and files it can reach.", false, { { 0 } } },
	[MCP_RUN] = { "run_command",
		"Run a command in a box, and get its output and exit code.", false,
		{ BOX,
		  { "argv", WORDS, true, "Its words. For a shell: [\"sh\", \"-c\", SCRIPT]" },
		  { "folder", TEXT, false, "Where it starts; by default the workspace" },
		  { "input", TEXT, false, "Its standard input" },
		  { "timeout_seconds", SECONDS, false, "When it is killed; by default 600" } } },
	[MCP_READ] = { "read_file", "Read a text file in a box.", true, { BOX, PATH, PAGE } },
	[MCP_WRITE] = { "write_file",
		"Write a text file in a box, making missing folders.", false,
		{ BOX, PATH, { "content", TEXT, true, "The whole new text" } } },
	[MCP_DIFF] = { "diff",
		"Show a running or stopped box's changes as a git patch. Only the user can apply "
		"them, with `postern apply NAME`.", true,
		{ BOX,
		  { "stat", FLAG, false, "Only list the files, and the commits, branches and stashes" },
		  { "paths", WORDS, false, "Only these files and folders, from the workspace" },
		  PAGE } },
	[MCP_STOP] = { "stop_box",
		"Stop a box. Its changes are kept for the user to review.", false, { BOX } },
};
/* clang-format on */

static void add_argument(const struct argument *argument, struct buf *out)
{
	buf_addf(out, "\"%s\":{%s", argument->name, kinds[argument->kind].schema);
	if (kinds[argument->kind].most) {
		line_number(out, "minimum", kinds[argument->kind].least);
		line_number(out, "maximum", kinds[argument->kind].most);
	}
	line_text(out, "description", argument->description);
	buf_add_u8(out, '}');
}

/* The required arguments come first in each row. */
static void add_tool(const struct tool *tool, struct buf *out)
{
	buf_addf(out, "{\"name\":\"%s\"", tool->name);
	line_text(out, "description", tool->description);
	buf_addf(out, ",\"annotations\":{\"readOnlyHint\":%s}", tool->read_only ? "true" : "false");
	buf_add_text(out, ",\"inputSchema\":{\"type\":\"object\",\"properties\":{");
	for (size_t i = 0; tool->arguments[i].name; i++) {
		buf_add_text(out, i > 0 ? "," : "");
		add_argument(&tool->arguments[i], out);
	}
	buf_add_text(out, "},\"required\":[");
	for (size_t i = 0; tool->arguments[i].required; i++)
		buf_addf(out, "%s\"%s\"", i > 0 ? "," : "", tool->arguments[i].name);
	buf_add_text(out, "],\"additionalProperties\":false}}");
}

void mcp_schema_add_tools(struct buf *out)
{
	for (size_t i = 0; i < MCP_TOOLS; i++) {
		buf_add_u8(out, i > 0 ? ',' : '[');
		add_tool(&tools[i], out);
	}
	buf_add_u8(out, ']');
}

enum mcp_tool mcp_schema_find(const char *name)
{
	enum mcp_tool tool = MCP_START;

	while (tool < MCP_TOOLS && strcmp(tools[tool].name, name) != 0)
		tool++;
	return tool;
}

static bool fits(const cJSON *value, enum kind kind)
{
	const cJSON *word = value->child;
	uint64_t number;

	if (kind == TEXT)
		return cJSON_IsString(value);
	if (kind == FLAG)
		return cJSON_IsBool(value);
	if (kind != WORDS)
		return json_whole(value, kinds[kind].most, &number) && number >= kinds[kind].least;
	while (cJSON_IsString(word))
		word = word->next;
	return cJSON_IsArray(value) && value->child && !word;
}

static err_t check_given(const struct tool *tool, const cJSON *given, struct why *why)
{
	const struct argument *argument = tool->arguments;

	while (argument->name && strcmp(argument->name, given->string) != 0)
		argument++;
	if (!argument->name)
		return FAIL(why, ERR_SYNTAX, "%s takes no \"%.64s\"", tool->name, given->string);
	if (!fits(given, argument->kind))
		return FAIL(why, ERR_SYNTAX, "%s must be %s", argument->name,
			    kinds[argument->kind].expected);
	return ERR_NONE;
}

err_t mcp_schema_check(enum mcp_tool tool, const cJSON *arguments, struct why *why)
{
	if (arguments && !cJSON_IsObject(arguments))
		return FAIL(why, ERR_SYNTAX, "the arguments must be an object");
	for (const cJSON *given = arguments ? arguments->child : NULL; given; given = given->next)
		TRY(check_given(&tools[tool], given, why));
	for (const struct argument *argument = tools[tool].arguments; argument->required;
	     argument++)
		if (!json_member(arguments, argument->name))
			return FAIL(why, ERR_SYNTAX, "%s needs %s", tools[tool].name,
				    argument->name);
	return ERR_NONE;
}
