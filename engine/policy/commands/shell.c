#include "policy/commands/shell.h"

#include "base/buf.h"
#include "base/text.h"

enum word_use { WORD_KEPT, WORD_DROPPED, WORD_ENDS_HERE_TEXT };

struct lexer {
	struct cursor in;
	const struct shell_reader *reader;
	struct strings words;
	struct buf word, here_end;
	enum word_use use; /* of the word being read */
	bool in_word, in_quotes, piped;
};

static void add(struct lexer *l, struct cursor text)
{
	buf_add_cursor(&l->word, text);
	l->in_word = true;
}

static err_t end_word(struct lexer *l)
{
	if (!l->in_word)
		return ERR_NONE;
	TRY(buf_status(&l->word));
	if (l->use == WORD_KEPT)
		TRY(strings_add(&l->words, buf_text(&l->word)));
	if (l->use == WORD_ENDS_HERE_TEXT)
		buf_add_cursor(&l->here_end, buf_view(&l->word));
	buf_truncate(&l->word, 0);
	l->use = WORD_KEPT;
	l->in_word = false;
	return buf_status(&l->here_end);
}

/* A pipe reaches over empty lines to the next command. */
static err_t end_command(struct lexer *l, bool with_pipe)
{
	TRY(end_word(l));
	if (l->words.count > 0) {
		TRY(l->reader->command(&l->words, l->piped, l->reader->context));
		l->piped = false;
	}
	strings_fini(&l->words);
	l->piped |= with_pipe;
	return ERR_NONE;
}

static struct cursor take_bracketed(struct cursor *in)
{
	struct cursor inside = cursor_of(in->at, 0);
	size_t depth = 1;

	for (uint8_t next; cursor_u8(in, &next) == ERR_NONE; inside.left++) {
		depth += next == '(';
		if (next == ')' && --depth == 0)
			break;
	}
	return inside;
}

static err_t substitute(struct lexer *l, struct cursor script)
{
	const char *output;

	TRY(l->reader->substitution(script, l->reader->context, &output));
	add(l, cursor_of_text(output));
	return ERR_NONE;
}

static void skip_here_text(struct lexer *l)
{
	while (l->here_end.len > 0 && l->in.left > 0)
		if (cursor_is(cursor_trim(cursor_field(&l->in, '\n')), buf_text(&l->here_end)))
			buf_truncate(&l->here_end, 0);
}

static err_t redirect(struct lexer *l, enum word_use target)
{
	if (l->word.len == 1 && ascii_is_digit(buf_view(&l->word).at[0]) && l->use == WORD_KEPT)
		l->use = WORD_DROPPED;
	TRY(end_word(l));
	l->use = target;
	return ERR_NONE;
}

static bool eat_any(struct cursor *in, const char *const *texts)
{
	while (*texts && !cursor_eat(in, *texts))
		texts++;
	return *texts != NULL;
}

#define EAT(l, ...) eat_any(&(l)->in, (const char *const[]){ __VA_ARGS__, NULL })

static err_t add_next_byte(struct lexer *l)
{
	struct cursor byte;

	if (cursor_take(&l->in, 1, &byte) == ERR_NONE)
		add(l, byte);
	return ERR_NONE;
}

static err_t step_unquoted(struct lexer *l)
{
	if (EAT(l, "<("))
		return substitute(l, take_bracketed(&l->in));
	if (EAT(l, "&>>", "&>", ">>", ">&", ">|", ">"))
		return redirect(l, WORD_DROPPED);
	/* What a command reads from stays a word, like a script named to an interpreter. */
	if (EAT(l, "<<<"))
		return redirect(l, WORD_KEPT);
	if (EAT(l, "<<-", "<<"))
		return redirect(l, WORD_ENDS_HERE_TEXT);
	if (EAT(l, "||", "&&", ";", "&"))
		return end_command(l, false);
	if (EAT(l, "|&", "|"))
		return end_command(l, true);
	if (EAT(l, " ", "\t", "\r", "(", ")", "<"))
		return end_word(l);
	if (EAT(l, "'")) {
		add(l, cursor_field(&l->in, '\''));
		return ERR_NONE;
	}
	if (!l->in_word && EAT(l, "#"))
		(void)cursor_field(&l->in, '\n');
	else if (!EAT(l, "\n"))
		return add_next_byte(l);
	TRY(end_command(l, false));
	skip_here_text(l);
	return ERR_NONE;
}

static err_t step(struct lexer *l)
{
	if (EAT(l, "\\\n"))
		return ERR_NONE;
	if (EAT(l, "\\"))
		return add_next_byte(l);
	if (EAT(l, "$("))
		return substitute(l, take_bracketed(&l->in));
	if (EAT(l, "`"))
		return substitute(l, cursor_field(&l->in, '`'));
	if (EAT(l, "\"")) {
		l->in_quotes = !l->in_quotes;
		l->in_word = true;
		return ERR_NONE;
	}
	return l->in_quotes ? add_next_byte(l) : step_unquoted(l);
}

err_t shell_read(struct cursor script, const struct shell_reader *reader)
{
	struct lexer l = { .in = script, .reader = reader };
	err_t err = ERR_NONE;

	while (err == ERR_NONE && l.in.left > 0)
		err = step(&l);
	if (err == ERR_NONE)
		err = end_command(&l, false);
	strings_fini(&l.words);
	buf_fini(&l.word);
	buf_fini(&l.here_end);
	return err;
}
