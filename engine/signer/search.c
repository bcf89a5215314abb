#include "signer/search.h"

#include <stdio.h>

err_t search_list_take(struct search_list *list, struct cursor body)
{
	AUTO_STRINGS struct strings sent = { 0 };
	struct host domain;
	struct why ignored;

	TRY(cursor_u8(&body, &list->ndots));
	TRY(strings_get(&body, &sent));
	strings_fini(&list->domains);
	for (size_t i = 0; i < sent.count && i < SEARCH_MAX_DOMAINS; i++)
		if (host_parse(cursor_of_text(sent.items[i]), &ignored, &domain) == ERR_NONE &&
		    !domain.is_address)
			TRY(strings_add(&list->domains, domain.text));
	return body.left == 0 ? ERR_NONE : ERR_SYNTAX;
}

static bool complete(const struct host *asked, const char *domain, struct host *out)
{
	char text[2 * HOST_TEXT_SIZE];
	struct why ignored;

	(void)snprintf(text, sizeof text, "%s.%s", asked->text, domain);
	return !asked->is_address && host_parse(cursor_of_text(text), &ignored, out) == ERR_NONE;
}

static size_t count_dots(const char *name)
{
	size_t dots = 0;

	for (; *name; name++)
		dots += *name == '.';
	return dots;
}

/*
 * Outside, a long name is completed only once it is known not to exist. Without that knowledge a
 * wildcard would carry every refused name to the DNS server, so it takes a rule for the full name.
 */
static bool is_likely(const struct search_list *list, const struct search *search,
		      const struct decision *decision)
{
	return search->is_absent || count_dots(search->asked.text) < list->ndots ||
	       (decision->by && decision->by->pattern.kind == PATTERN_NAME);
}

bool search_next(const struct search_list *list, struct judge *judge, uint16_t port,
		 struct search *search, struct host *out)
{
	struct decision decision;

	while (search->tried < list->domains.count) {
		struct destination full = { .port = port };

		if (!complete(&search->asked, list->domains.items[search->tried++], &full.host))
			continue;
		if (port == 0)
			judge_name(judge, &full, &decision);
		else
			judge_decide(judge, DOOR_CAPTURE, (struct question){ .destination = &full },
				     &decision);
		if (decision.verdict != VERDICT_DENY && is_likely(list, search, &decision)) {
			*out = full.host;
			return true;
		}
	}
	return false;
}

bool search_first(const struct search_list *list, const struct search *search, struct host *out)
{
	return list->domains.count > 0 && count_dots(search->asked.text) == 0 &&
	       complete(&search->asked, list->domains.items[0], out);
}
