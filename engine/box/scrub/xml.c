/* XML as Maven's settings use it: an element is a key, and its text is the value. */
#include "box/scrub/formats.h"

enum token_kind { TEXT, COMMENT, DECLARATION, OPENING, CLOSING, EMPTY };

struct token {
	enum token_kind kind;
	struct cursor whole, name;
};

static err_t pass_through(struct cursor *text, const char *end)
{
	const uint8_t *found = text->left ? memmem(text->at, text->left, end, strlen(end)) : NULL;

	return found ? cursor_skip(text, (size_t)(found - text->at) + strlen(end)) : ERR_SYNTAX;
}

/* After the "<". An attribute's value may hold a ">". */
static err_t read_tag(struct cursor *text, struct token *out)
{
	out->kind = cursor_eat(text, "/") ? CLOSING : OPENING;
	out->name = cursor_word(text, "/>");
	/* A DOCTYPE could spell a key through an entity. */
	if (out->name.left == 0 || out->name.at[0] == '!')
		return ERR_SYNTAX;
	for (uint8_t c = 0; c != '>';) {
		if (out->kind == OPENING && cursor_eat(text, "/>")) {
			out->kind = EMPTY;
			break;
		}
		if (cursor_u8(text, &c) != ERR_NONE)
			return ERR_SYNTAX;
		if (c == '"' || c == '\'')
			TRY(pass_through(text, c == '"' ? "\"" : "'"));
	}
	return ERR_NONE;
}

static err_t read_token(struct cursor *text, struct token *out)
{
	const uint8_t *start = text->at, *next = memchr(text->at, '<', text->left);

	*out = (struct token){ .kind = TEXT };
	if (cursor_eat(text, "<!--")) {
		out->kind = COMMENT;
		TRY(pass_through(text, "-->"));
	} else if (cursor_eat(text, "<?")) {
		out->kind = DECLARATION;
		TRY(pass_through(text, "?>"));
	} else if (cursor_eat(text, "<![CDATA[")) {
		TRY(pass_through(text, "]]>"));
	} else if (cursor_eat(text, "<")) {
		TRY(read_tag(text, out));
	} else {
		TRY(cursor_skip(text, next ? (size_t)(next - start) : text->left));
	}
	out->whole = cursor_of(start, (size_t)(text->at - start));
	return ERR_NONE;
}

static err_t pass_element(struct cursor *text)
{
	struct token token;

	for (size_t depth = 1; depth > 0;) {
		if (text->left == 0)
			return ERR_SYNTAX;
		TRY(read_token(text, &token));
		depth += token.kind == OPENING;
		depth -= token.kind == CLOSING;
	}
	return ERR_NONE;
}

err_t scrub_xml(const struct scrub_rules *rules, struct cursor text, struct scrubbed *out)
{
	const struct cursor none = cursor_of_text("");
	struct cursor key = none;
	struct token token;

	while (text.left > 0) {
		TRY(read_token(&text, &token));
		if (token.kind == COMMENT)
			continue;
		if ((token.kind == OPENING || token.kind == EMPTY) &&
		    (scrub_withholds(token.name, out) || scrub_withholds_value(token.whole, out))) {
			TRY(token.kind == OPENING ? pass_element(&text) : ERR_NONE);
			continue;
		}
		if (token.kind != TEXT)
			key = token.kind == OPENING ? token.name : none;
		if (token.kind != TEXT || !scrub_withholds_value(token.whole, out))
			TRY(scrub_add_value(rules, token.kind == TEXT ? key : none, token.whole,
					    &out->text, out));
	}
	return ERR_NONE;
}
