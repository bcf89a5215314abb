/* A host, destination or rule that passes has one spelling, and no name is a number to libc. */
#include "base/text.h"
#include "fuzz.h"
#include "policy/rule.h"

#include <arpa/inet.h>

static void check_host(struct cursor input)
{
	struct host host, again;
	struct in_addr ignored;
	struct why why;

	if (host_parse(input, &why, &host) != ERR_NONE)
		return;
	REQUIRE(host_parse(cursor_of_text(host.text), &why, &again) == ERR_NONE);
	REQUIRE(host_equal(&host, &again) && host.is_address == again.is_address);
	if (host.is_address)
		return;
	REQUIRE(inet_aton(host.text, &ignored) == 0);
	REQUIRE(!host.text[strspn(host.text, "abcdefghijklmnopqrstuvwxyz0123456789-_.")]);
	input.left -= input.at[input.left - 1] == '.';
	REQUIRE(cursor_is_folded(input, host.text));
}

static void check_destination(struct cursor input)
{
	struct destination destination, again;
	char text[DESTINATION_TEXT_SIZE];
	struct why why;

	if (destination_parse(input, 0, &why, &destination) != ERR_NONE)
		return;
	destination_format(&destination, text);
	REQUIRE(destination_parse(cursor_of_text(text), 0, &why, &again) == ERR_NONE);
	REQUIRE(host_equal(&destination.host, &again.host) && destination.port == again.port);
}

static void check_rule(struct cursor input)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct rule *rule, *again;
	struct why why;

	if (rule_parse(input, &arena, &why, &rule) != ERR_NONE)
		return;
	REQUIRE(strlen(rule->text) < RULE_TEXT_SIZE);
	REQUIRE(rule_parse(cursor_of_text(rule->text), &arena, &why, &again) == ERR_NONE);
	REQUIRE(strcmp(rule->text, again->text) == 0 && rule->port == again->port);
	REQUIRE(pattern_covers(&rule->pattern, &again->pattern));
	REQUIRE(pattern_covers(&again->pattern, &rule->pattern));
}

void fuzz_one(struct cursor input)
{
	check_host(input);
	check_destination(input);
	check_rule(input);
}
