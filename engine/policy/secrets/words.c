#include "policy/secrets/words.h"

#include "base/buf.h"
#include "base/lex.h"

static MUST_USE err_t read_word(struct cursor *in, struct why *why, struct buf *out)
{
	uint8_t quote = 0, c;

	while (cursor_u8(in, &c) == ERR_NONE && (quote || c != ' ')) {
		if (c == '\\' && in->left > 0 &&
		    (!quote || (quote == '"' && lex_is_one_of(in->at[0], "\"\\$`")))) {
			TRY(cursor_u8(in, &c));
			buf_add_u8(out, c);
		} else if (quote ? c == quote : lex_is_one_of(c, "'\"")) {
			quote = quote ? 0 : c;
		} else if (quote != '\'' && lex_is_one_of(c, quote ? "$`" : "$`|&;<>")) {
			return FAIL(
				why, ERR_SYNTAX,
				"no shell reads a secret's command, so its %c would do nothing; "
				"put it in single quotes, or write cmd:sh -c 'SCRIPT'",
				c);
		} else {
			buf_add_u8(out, c);
		}
	}
	if (quote)
		return FAIL(why, ERR_SYNTAX, "a secret's command lacks a closing %c", quote);
	return ERR_NONE;
}

err_t secret_command_words(struct cursor text, struct why *why, struct strings *out)
{
	while (text.left > 0) {
		AUTO_BUF struct buf word = { 0 };

		if (cursor_eat(&text, " "))
			continue;
		TRY(read_word(&text, why, &word));
		if (word.failed || strings_add(out, buf_text(&word)) != ERR_NONE)
			return FAIL_MEMORY(why);
	}
	if (out->count == 0 || !*out->items[0])
		return FAIL(why, ERR_SYNTAX, "cmd: takes a command, as in cmd:gh auth token");
	return ERR_NONE;
}
