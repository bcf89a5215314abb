#include "cli/saved_flags.h"

#include "base/files.h"
#include "base/say.h"
#include "base/text.h"
#include "cli/latest.h"

#include <unistd.h>

/* The words are the profile's name or "", the program's, and then "FLAG" or "FLAG=VALUE". */
enum { PROFILE_WORD, PROGRAM_WORD, FIRST_FLAG_WORD };

static const char *const lasting_flags[] = { "policy", "no-config", "no-deny-exit", "signer" };

static bool lasts(const struct given_flag *flag)
{
	for (size_t i = 0; i < COUNT_OF(lasting_flags); i++)
		if (strcmp(flag->name, lasting_flags[i]) == 0)
			return true;
	/* A box knows its workspace, which may have moved since. */
	return flag->policy_flag && strcmp(flag->name, "workspace") != 0;
}

/* Where in its value a path starts, or NULL. */
static const char *find_path(const struct given_flag *flag)
{
	const char *kind = flag->policy_flag ? flag->policy_flag->value_name : "FILE";
	const char *source = strchr(flag->value, '=');

	if (strcmp(flag->name, "secret") != 0)
		return !strcmp(kind, "FILE") || !strcmp(kind, "PATH") ? flag->value : NULL;
	return source && (!strncmp(source, "=file:", 6) || !strncmp(source, "=json:", 6))
		       ? source + 6
		       : NULL;
}

/* The next run may start in another folder. */
static void spell(const struct given_flag *flag, struct buf *out)
{
	const char *path = flag->value ? find_path(flag) : NULL;
	char here[PATH_MAX];

	buf_add_text(out, flag->name);
	/* A proxy's login is kept nowhere, so such a flag is kept without its value. */
	if (!flag->value || (strcmp(flag->name, "proxy") == 0 && strchr(flag->value, '@')))
		return;
	if (path && !strchr("/~", *path) && getcwd(here, sizeof here))
		buf_addf(out, "=%.*s%s/%s", (int)(path - flag->value), flag->value, here, path);
	else
		buf_addf(out, "=%s", flag->value);
}

static err_t add_words(const struct arguments *arguments, struct strings *out)
{
	for (size_t i = 0; i < arguments->flag_count; i++) {
		AUTO_BUF struct buf word = { .secret = true };

		if (!lasts(&arguments->flags[i]))
			continue;
		spell(&arguments->flags[i], &word);
		TRY(buf_status(&word));
		TRY(strings_add(out, buf_text(&word)));
	}
	return ERR_NONE;
}

err_t flags_save(const struct arguments *arguments, struct agent *agent, struct why *why)
{
	struct strings *words = &agent->saved_words;

	if (strings_add(words, agent->profile.name) != ERR_NONE ||
	    strings_add(words, path_last_name(arguments->job[0])) != ERR_NONE ||
	    add_words(arguments, words) != ERR_NONE)
		return FAIL_MEMORY(why);
	return ERR_NONE;
}

void recalled_fini(struct recalled *recalled)
{
	free(recalled->flags);
	strings_fini(&recalled->words);
}

static bool chooses_path(const char *word)
{
	const struct cursor name = cursor_of(word, strcspn(word, "="));

	return cursor_is(name, "proxy") || cursor_is(name, "via") || cursor_is(name, "wireguard");
}

/* Otherwise lists add up, and the later of two values wins. */
static bool is_superseded(const char *word, const struct strings *given)
{
	const size_t start = strlen("secret=");
	const bool is_secret = strncmp(word, "secret=", start) == 0;
	const size_t len = is_secret ? start + strcspn(word + start, "=@") : 0;

	for (size_t i = 0; i < given->count; i++) {
		const char *other = given->items[i];

		if (strcmp(word, other) == 0 || (chooses_path(word) && chooses_path(other)) ||
		    (is_secret && strncmp(word, other, len) == 0 && strchr("=@", other[len])))
			return true;
	}
	return false;
}

static err_t read_word(char *word, struct why *why, struct given_flag *out)
{
	const char *name = strsep(&word, "=");
	const struct policy_flag *flag;

	for (size_t i = 0; (flag = policy_flag_at(i)) && strcmp(flag->name, name) != 0; i++)
		continue;
	*out = (struct given_flag){ name, word, flag };
	if (!word && strcmp(name, "proxy") == 0)
		return FAIL(why, ERR_REFUSED,
			    "that box's --proxy had a login, which is not kept; give it again");
	if (!lasts(out) || (!word && (flag ? flag->value_name != NULL : strncmp(name, "no-", 3))))
		return FAIL(why, ERR_REFUSED,
			    "that box had --%.40s, which this Postern cannot give again", name);
	return ERR_NONE;
}

static err_t prepend(struct recalled *recalled, struct why *why)
{
	struct arguments *arguments = &recalled->arguments;
	AUTO_STRINGS struct strings given = { 0 };
	size_t count = 0;

	recalled->flags =
		calloc(recalled->words.count + arguments->flag_count, sizeof *recalled->flags);
	if (!recalled->flags || add_words(arguments, &given) != ERR_NONE)
		return FAIL_MEMORY(why);
	for (size_t i = FIRST_FLAG_WORD; i < recalled->words.count; i++)
		if (!is_superseded(recalled->words.items[i], &given))
			TRY(read_word(recalled->words.items[i], why, &recalled->flags[count++]));
	for (size_t i = 0; i < arguments->flag_count; i++) {
		recalled->flags[count] = arguments->flags[i];
		if (strcmp(arguments->flags[i].name, "resume") == 0 && !arguments->flags[i].value)
			recalled->flags[count].value = recalled->resumed;
		count++;
	}
	arguments->flags = recalled->flags;
	arguments->flag_count = count;
	return ERR_NONE;
}

err_t flags_recall(struct recalled *recalled, struct why *why)
{
	const char *name = arguments_value(&recalled->arguments, "resume");

	if (!arguments_has(&recalled->arguments, "resume"))
		return ERR_NONE;
	if (!name)
		TRY(latest_run(LATEST_BOX, why, recalled->resumed));
	TRY(agent_recall(name ?: recalled->resumed, why, &recalled->words));

	const struct profile *profile = &recalled->arguments.agent->profile;

	/* Another agent's flags are not this one's: they may bind its key. */
	if (recalled->words.count >= FIRST_FLAG_WORD &&
	    strcmp(recalled->words.items[PROGRAM_WORD],
		   path_last_name(profile_item(profile_first(profile->agent, "command")))) != 0) {
		say("that box ran %s, so its flags are not given again",
		    recalled->words.items[PROGRAM_WORD]);
		strings_fini(&recalled->words);
	}
	return prepend(recalled, why);
}

static bool states_policy(const struct arguments *arguments)
{
	for (size_t i = 0; i < arguments->flag_count; i++)
		if (lasts(&arguments->flags[i]))
			return true;
	return false;
}

err_t flags_recall_for_box(struct recalled *recalled, struct agent *agent, struct why *why)
{
	const char *name = arguments_value(&recalled->arguments, "resume");
	struct strings *words = &recalled->words;

	if (!name || states_policy(&recalled->arguments))
		return ERR_NONE;
	TRY(agent_recall(name, why, words));
	if (words->count < FIRST_FLAG_WORD ||
	    strcmp(words->items[PROGRAM_WORD], path_last_name(recalled->arguments.job[0])) != 0)
		return ERR_NONE;
	if (words->items[PROFILE_WORD][0]) {
		TRY(profile_find(words->items[PROFILE_WORD], why, &agent->profile));
		agent->is_asked_for = true;
		recalled->arguments.agent = agent;
	}
	if (!arguments_has(&recalled->arguments, "json"))
		say("%s goes on with the flags of %s", words->items[PROGRAM_WORD], name);
	return prepend(recalled, why);
}
