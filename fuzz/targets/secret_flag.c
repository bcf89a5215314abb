/* --secret reads back as it is written out, and a request's path has one normal spelling. */
#include "fuzz.h"
#include "policy/secrets/binding.h"
#include "policy/secrets/request_rule.h"

static void write_binding(const struct secret_binding *binding, struct buf *out)
{
	static const char *const kinds[] = { "env", "file", "json", "cmd" };
	char host[DESTINATION_TEXT_SIZE];

	buf_addf(out, "%s=%s:%s", binding->name, kinds[binding->source], binding->place);
	if (binding->source == SECRET_FROM_JSON)
		buf_addf(out, "#%s", binding->field);
	for (size_t i = 0; i < binding->host_count; i++) {
		REQUIRE(binding->hosts[i].port != 80 && !strchr(binding->hosts[i].host.text, '*'));
		destination_format(&binding->hosts[i], host);
		buf_addf(out, "%c%s", i == 0 ? '@' : ',', host);
	}
	if (binding->header[0])
		buf_addf(out, "#%s", binding->header);
}

static void check_binding(struct cursor input)
{
	AUTO_BUF struct buf once = { 0 }, twice = { 0 };
	struct secret_binding binding;
	struct why why;

	if (secret_binding_parse(input, &why, &binding) != ERR_NONE)
		return;
	write_binding(&binding, &once);
	REQUIRE(secret_binding_parse(buf_view(&once), &why, &binding) == ERR_NONE);
	write_binding(&binding, &twice);
	REQUIRE(fuzz_same(buf_view(&once), buf_view(&twice)));
	if (binding.source != SECRET_FROM_COMMAND)
		return;

	const size_t host_count = binding.host_count;

	/* The record keeps the hosts, and nothing of the command. */
	buf_truncate(&twice, 0);
	secret_binding_withhold(buf_text(&once), &twice);
	REQUIRE(secret_binding_parse(buf_view(&twice), &why, &binding) == ERR_NONE);
	REQUIRE(binding.host_count == host_count &&
		!strcmp(binding.place, SECRET_WITHHELD_COMMAND));
}

static void check_rule(struct cursor input)
{
	AUTO_BUF struct buf once = { 0 }, twice = { 0 };
	struct request_rule allow, deny;
	struct cursor line;
	struct why why;

	if (cursor_until(&input, '\n', &line) != ERR_NONE ||
	    request_path_normalise(input, &once) != ERR_NONE)
		return;
	REQUIRE(request_path_normalise(buf_view(&once), &twice) == ERR_NONE);
	REQUIRE(fuzz_same(buf_view(&once), buf_view(&twice)));
	REQUIRE(!strstr(buf_text(&once), "/../") && !strstr(buf_text(&once), "//"));
	/* Whatever a rule would allow, the same words as a deny rule refuse. */
	if (request_rule_parse(line, false, &why, &allow) == ERR_NONE &&
	    request_rule_parse(line, true, &why, &deny) == ERR_NONE &&
	    request_rule_matches(&allow, cursor_of_text("GET"), buf_view(&once)))
		REQUIRE(request_rule_matches(&deny, cursor_of_text("GET"), buf_view(&once)));
}

void fuzz_one(struct cursor input)
{
	check_binding(input);
	check_rule(input);
}
