#include "wire/resolv_conf.h"

#include "base/lex.h"

#include <sys/param.h>

enum { MAX_WORD_BYTES = 254 };

static err_t add_word(struct strings *list, size_t most, struct cursor word)
{
	if (list->count >= most || word.left == 0 || word.left > MAX_WORD_BYTES ||
	    memchr(word.at, '\0', word.left))
		return ERR_NONE;
	return strings_add_cursor(list, word);
}

/* resolv.conf(5): of several `search` and `domain` lines, the last counts. */
static err_t read_domains(struct cursor line, size_t most, struct strings *domains)
{
	strings_fini(domains);
	for (struct cursor word = lex_word(&line); word.left > 0; word = lex_word(&line))
		TRY(add_word(domains, most, word));
	return ERR_NONE;
}

static void read_options(struct cursor line, struct search_list *search)
{
	uint64_t ndots;

	for (struct cursor word = lex_word(&line); word.left > 0; word = lex_word(&line))
		if (cursor_eat(&word, "ndots:") && !cursor_decimal(word, UINT64_MAX, &ndots))
			search->ndots = (uint8_t)MIN(ndots, SEARCH_MAX_NDOTS);
}

err_t resolv_conf_read(struct cursor file, struct strings *servers, struct search_list *search)
{
	search->ndots = 1;
	lex_skip_byte_order_mark(&file);
	while (file.left > 0) {
		struct cursor line = cursor_field(&file, '\n');

		line = cursor_field(&line, '#');
		line = cursor_field(&line, ';');

		const struct cursor key = lex_word(&line);

		if (cursor_is(key, "nameserver"))
			TRY(add_word(servers, RESOLV_CONF_MAX_SERVERS, lex_word(&line)));
		else if (cursor_is(key, "search"))
			TRY(read_domains(line, SEARCH_MAX_DOMAINS, &search->domains));
		else if (cursor_is(key, "domain"))
			TRY(read_domains(line, 1, &search->domains));
		else if (cursor_is(key, "options"))
			read_options(line, search);
	}
	return ERR_NONE;
}
