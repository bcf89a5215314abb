#include "policy/commands/shell.h"
#include "tests/support/policy.h"

/* A command is written as [word][word], after a | if it is piped, and ends in a semicolon. */
static err_t note_command(const struct strings *words, bool piped, void *context)
{
	buf_add_text(context, piped ? "|" : "");
	for (size_t i = 0; i < words->count; i++)
		buf_addf(context, "[%s]", words->items[i]);
	buf_add_text(context, ";");
	return strcmp(words->items[0], "stop") == 0 ? ERR_REFUSED : ERR_NONE;
}

static err_t note_substitution(struct cursor script, void *context, const char **output)
{
	buf_addf(context, "{%.*s}", CURSOR_ARGS(script));
	*output = "$";
	return cursor_is(script, "stop") ? ERR_REFUSED : ERR_NONE;
}

static void expect_reading(const char *script, const char *wanted, err_t outcome)
{
	AUTO_BUF struct buf seen = { 0 };
	const struct shell_reader reader = { note_command, note_substitution, &seen };

	cr_expect_eq(shell_read(cursor_of_text(script), &reader), outcome, "%s", script);
	cr_expect_str_eq(buf_text(&seen), wanted, "%s gave %s", script, buf_text(&seen));
}

Test(shell, a_script_is_cut_into_commands_and_words)
{
	static const char *const rows[][2] = {
		{ "", "" },
		{ "a  b\tc\r", "[a][b][c];" },
		{ "a;b&c&&d||e\nf", "[a];[b];[c];[d];[e];[f];" },
		{ "a|b|&c;d", "[a];|[b];|[c];[d];" },
		{ "a |\n\n b\nc", "[a];|[b];[c];" },
		{ "(a)<b", "[a][b];" },
		{ "a'b; c'\"d; e\"f", "[ab; cd; ef];" },
		{ "a \"\" ''", "[a][][];" },
		{ "a\\ b c\\\nd \\;\\", "[a b][cd][;];" },
		{ "a#b # c; d\ne", "[a#b];[e];" },
		{ "a >b >>c &>d &>>e >|f 2>&1 g", "[a][g];" },
		{ "a x>b 12>c", "[a][x][12];" },
		{ "a 1<<<b >1>c 1 d", "[a][b][1][d];" },
		{ "a <<E\n\nb\nE\nc", "[a];[c];" },
		{ "a <<E\nb\n;", "[a];" },
		{ "a # b\n<<E # c\nd\nE\ne", "[a];[e];" },
		{ "a <<< b c", "[a][b][c];" },
		{ "a <<E b\nc\n\tE\nd", "[a][b];[d];" },
		{ "a <<-'E'\nc\nE\nd", "[a];[d];" },
		{ "a <<1>b\nc\n1\nd", "[a];[d];" },
		{ "a <<E\nb", "[a];" },
		{ "a $(b (c) d)e `f` <(g)", "{b (c) d}{f}{g}[a][$e][$][$];" },
		{ "\"$(a)<(b)\" '$(c)'", "{a}[$<(b)][$(c)];" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		expect_reading(rows[i][0], rows[i][1], ERR_NONE);
}

Test(shell, the_first_error_ends_the_reading)
{
	static const char *const commands[] = { "stop", "stop; a", "stop | a", "stop\na" };
	static const char *const substitutions[] = { "$(stop) a", "`stop` a", "<(stop) a" };

	for (size_t i = 0; i < COUNT_OF(commands); i++)
		expect_reading(commands[i], "[stop];", ERR_REFUSED);
	for (size_t i = 0; i < COUNT_OF(substitutions); i++)
		expect_reading(substitutions[i], "{stop}", ERR_REFUSED);
}
