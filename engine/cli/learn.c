/* postern learn: finds the trace, reads it once, and writes the draft. */
#include "base/fd.h"
#include "base/replace.h"
#include "base/say.h"
#include "cli/command.h"
#include "job/state.h"
#include "learn/trace_reader.h"
#include "record/own_addresses.h"

#include <errno.h>
#include <fcntl.h>
#include <libpsl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Gives the reader one more piece. ERR_CLOSED at the end of the file. */
static MUST_USE err_t read_piece(int fd, struct trace_reader *reader, struct why *why)
{
	uint8_t bytes[1 << 16];
	const ssize_t got = TEMP_FAILURE_RETRY(read(fd, bytes, sizeof bytes));

	if (got < 0)
		return FAIL_SYS(why, "cannot read it");
	return got == 0 ? ERR_CLOSED : trace_reader_add(reader, cursor_of(bytes, (size_t)got), why);
}

static MUST_USE err_t open_run(const char *name, struct why *why, int *out)
{
	AUTO_RUN_FOLDER struct run_folder run = { .fd = -1 };

	TRY(run_folder_open(name, why, &run));
	*out = openat(run.fd, "events.jsonl", O_RDONLY | O_CLOEXEC);
	return *out < 0 ? FAIL_SYS(why, "cannot open the record of %s", name) : ERR_NONE;
}

static bool is_trace(const char *name)
{
	AUTO_TRACE_READER struct trace_reader reader = { 0 };
	AUTO_FD int fd = -1;
	struct why why;
	err_t err = open_run(name, &why, &fd);

	while (err == ERR_NONE && reader.line_count == 0)
		err = read_piece(fd, &reader, &why);
	return reader.is_trace;
}

static MUST_USE err_t open_last_trace(struct why *why, int *out)
{
	AUTO_STRINGS struct strings names = { 0 };

	TRY(state_list_runs(why, &names));
	for (size_t i = names.count; i-- > 0;) {
		if (is_trace(names.items[i])) {
			say("learning from the trace %s", names.items[i]);
			return open_run(names.items[i], why, out);
		}
	}
	return FAIL(
		why, ERR_REFUSED,
		"there is no saved trace; run `postern trace -- COMMAND` first, or name a file");
}

static MUST_USE err_t open_trace(const char *name, struct why *why, int *out)
{
	struct stat status;

	if (!name)
		return open_last_trace(why, out);
	if (stat(name, &status) == 0 ? S_ISDIR(status.st_mode) : errno == ENOENT) {
		if (strcmp(name, "-") != 0 && open_run(name, why, out) != ERR_NONE)
			return FAIL(why, ERR_REFUSED, "%s is neither a file nor a saved run", name);
		if (*out >= 0)
			return ERR_NONE;
	}
	*out = strcmp(name, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				      : open(name, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	return *out < 0 ? FAIL_SYS(why, "cannot open %s", name) : ERR_NONE;
}

static MUST_USE err_t read_trace(int fd, struct learner *learner, struct why *why,
				 struct strings *warnings)
{
	AUTO_TRACE_READER struct trace_reader reader = { .learner = learner };
	err_t err;

	do
		err = read_piece(fd, &reader, why);
	while (err == ERR_NONE);
	return err == ERR_CLOSED ? trace_reader_end(&reader, why, warnings) : err;
}

static bool is_public_suffix(const void *list, const char *name)
{
	return psl_is_public_suffix(list, name) != 0;
}

static MUST_USE err_t make_draft(const struct arguments *arguments, struct learner *learner,
				 struct strings *warnings, struct why *why, struct buf *draft)
{
	const bool wildcards = arguments_has(arguments, "wildcards");
	psl_ctx_t *list = wildcards ? psl_latest(NULL) : NULL;
	const struct learn_options options = { .ports = arguments_has(arguments, "ports"),
					       .is_public_suffix = list ? is_public_suffix : NULL,
					       .context = list };

	if (wildcards && !list)
		return FAIL(why, ERR_REFUSED,
			    "--wildcards needs the public suffix list; install the package "
			    "publicsuffix");

	const err_t err = learner_write(learner, &options, warnings, draft);

	psl_free(list);
	return err == ERR_NONE ? ERR_NONE : FAIL_MEMORY(why);
}

static MUST_USE err_t write_draft(const char *path, int trace, struct cursor draft, struct why *why)
{
	struct stat source, target;

	if (!path || strcmp(path, "-") == 0)
		return fd_write_all(STDOUT_FILENO, draft) == ERR_NONE
			       ? ERR_NONE
			       : FAIL_SYS(why, "cannot write the draft");
	if (fstat(trace, &source) == 0 && stat(path, &target) == 0 &&
	    source.st_dev == target.st_dev && source.st_ino == target.st_ino)
		return FAIL(why, ERR_REFUSED, "%s is the trace itself; give -o another file", path);

	AUTO_REPLACEMENT struct replacement file = NO_REPLACEMENT;

	TRY(replacement_open(path, why, &file));
	TRY(replacement_add(&file, draft, why));
	TRY(replacement_publish(&file, why));
	say("wrote %s; read it, then run `postern guard --policy %s -- COMMAND`", path, path);
	return ERR_NONE;
}

static MUST_USE err_t learn(const struct arguments *arguments, struct learner *learner,
			    struct why *why)
{
	const char *name = arguments->operand_count > 0 ? arguments->operands[0] : NULL;
	AUTO_STRINGS struct strings warnings = { 0 };
	AUTO_BUF struct buf draft = { 0 };
	AUTO_FD int trace = -1;

	TRY(open_trace(name, why, &trace));

	const err_t err = read_trace(trace, learner, why, &warnings);

	if (err != ERR_NONE)
		return FAIL(why, err, "%s: %s", name ? name : "the last trace", why->text);
	TRY(make_draft(arguments, learner, &warnings, why, &draft));
	for (size_t i = 0; i < warnings.count; i++)
		say("warning: %s", warnings.items[i]);
	return write_draft(arguments_value(arguments, "output"), trace, buf_view(&draft), why);
}

static int run(const struct arguments *arguments)
{
	struct own_addresses own = { 0 };
	struct why why;

	if (own_addresses_refresh(&own) != ERR_NONE) {
		why_format_errno(&why, "cannot read this machine's addresses");
		return say_why(&why, EXIT_BROKEN);
	}

	struct learner *learner = learner_new(own.items, own.count);
	const err_t err = learner ? learn(arguments, learner, &why) : FAIL_MEMORY(&why);

	learner_free(learner);
	own_addresses_fini(&own);
	if (err != ERR_NONE)
		return say_why(&why, err == ERR_MEMORY ? EXIT_BROKEN : EXIT_USAGE);
	return 0;
}

const struct command command_learn = {
	.usage = "[TRACE] [options]",
	.description = "Drafts a policy that allows what a job reached, and nothing else. TRACE is "
		       "a file of\n"
		       "events, a saved run's name or - for standard input; the default is the "
		       "last trace.\n",
	.examples = "  postern trace -- ./build.sh\n"
		    "  postern learn -o build.toml\n"
		    "  postern guard --policy build.toml -- ./build.sh\n",
	.flags = OWN_FLAGS(
		{ "ports", NULL, "Name the port in every rule, which turns off the name check", 0 },
		{ "wildcards", NULL, "Fold three or more subdomains into *.domain", 0 },
		{ "output", "FILE", "Write the draft there, not to standard output", 'o' }),
	.max_operands = 1,
	.run = run,
};
