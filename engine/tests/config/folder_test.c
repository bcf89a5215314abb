/* The configuration's folder: what is kept from a job, and what counts as accepted. */
#include "base/files.h"
#include "config/config.h"
#include "job/part.h"
#include "tests/support/trial/kit.h"

static struct policy policy = { .wall = WALL_NET };

/* What is hidden and read-only, or why the job cannot start. */
static const char *protected(const char *call, int error)
{
	struct view view = { 0 };
	struct job_context context = { .policy = &policy, .view = &view };
	const char *text =
		FAILING(call, error, config_part.read(&context, &cause, NULL))
			? cause.text
			: text_for("%s | %s", joined(&view.hidden), joined(&view.read_only));

	view_fini(&view);
	return text;
}

static err_t protect(void)
{
	struct view view = { 0 };
	const err_t err = config_part.read(
		&(struct job_context){ .policy = &policy, .view = &view }, &cause, NULL);

	view_fini(&view);
	return err;
}

#define USUAL "/h/.config/postern"

TRIAL(folder, it_is_reserved_and_hidden_with_what_its_links_lead_to, .machine = true)
{
	static const int gone[] = { ENOENT, ENOTDIR, EACCES },
			 closed[] = { EACCES, EPERM, ENOTDIR };
	char *variables[] = { "HOME=/h", "XDG_CONFIG_HOME=c", NULL };

	environ = variables;
	lay_out("/h/");
	policy.wall = WALL_NONE;
	CHECK_TEXT(protected(NULL, 0), " | ");
	policy.wall = WALL_FILES;
	CHECK(!strcmp(protected(NULL, 0), USUAL " | ") && !*names_in("/h"));
	policy.wall = WALL_NET;
	CHECK_TEXT(protected("mkdirat", EROFS), USUAL " | ");
	for (size_t i = 0; i < COUNT_OF(closed); i++)
		CHECK_TEXT(protected("mkdirat", closed[i]), USUAL " | /h");
	CHECK_PART(protected("mkdirat", EIO), "cannot make " USUAL);
	CHECK(!strcmp(protected(NULL, 0), USUAL " | ") && status_of(USUAL).st_mode == 040700);
	CHECK_TEXT(protected("stat#2", EACCES), " | ");
	CHECK_TEXT(protected("stat#2", EIO), USUAL " | ");
	for (size_t i = 0; i < COUNT_OF(gone); i++)
		CHECK_TEXT(protected("openat", gone[i]), USUAL " | ");
	CHECK_PART(protected("openat", EIO), "cannot list " USUAL);
	CHECK_PART(protected("reallocarray", ENOMEM), "memory");
	lay_out("/f /c/postern/a>/f /c/postern/b/c>/f /c/postern/b/d/e>/f "
		"/c/postern/accepted/g>/f");
	variables[1] = "XDG_CONFIG_HOME=/h/.config";
	CHECK_TEXT(protected(NULL, 0), USUAL " | ");
	variables[1] = "XDG_CONFIG_HOME=/c";
	CHECK_TEXT(protected(NULL, 0), "/c/postern " USUAL " | /c/postern/a /c/postern/b/c");
	CHECK_PART(protected("lstat", EIO), "cannot look at all of /c/postern");
	check_each_allocation(protect);
	lay_out(USUAL "/l>none");
	CHECK_PART(protected(NULL, 0), USUAL "/l is a link to nothing");
	variables[0] = "HOME=";
	CHECK_TEXT(protected(NULL, 0), "/c/postern | /c/postern/a /c/postern/b/c");
	variables[1] = (char *)text_for("XDG_CONFIG_HOME=%s", run_of("/", PATH_MAX - 8));
	CHECK_TEXT(protected(NULL, 0), " | ");
}

static bool checks_flags(struct call *call)
{
	if (call_is(call, "open /postern.toml"))
		CHECK((call->arguments[1] & (O_NONBLOCK | O_NOCTTY)) == (O_NONBLOCK | O_NOCTTY));
	return false;
}

TRIAL(folder, an_acceptance_holds_for_the_same_bytes_until_it_is_forgotten, .machine = true)
{
	static struct project_file file = { "/p" };
	char *variables[] = { "HOME=/h", NULL };

	environ = variables;
	trial_stand_in = checks_flags;
	trial_vacate(STDIN_FILENO);
	CHECK(WATCHED(project_file_read(&file, &cause)) == ERR_SYS && errno == ENOENT);
	lay_out("/p/postern.toml=a");
	CHECK(FAILING("open", EIO, project_file_read(&file, &cause)) == ERR_SYS && errno == EIO);
	CHECK(FAILING("read", EIO, project_file_read(&file, &cause)) == ERR_SYS);
	CHECK(!WATCHED(project_file_read(&file, &cause)) && file.text.secret);
	CHECK(WATCHED(project_file_acceptance(&file)) == ACCEPTED_NEVER && access("/h", F_OK) < 0);
	REFUSES(project_file_forget(&file, &cause), ERR_REFUSED,
		"/p/postern.toml was not accepted");
	CHECK(FAILING("mkdirat", EIO, project_file_accept(&file, &cause)) == ERR_SYS &&
	      errno == EIO);
	CHECK(FAILING("malloc", ENOMEM, project_file_accept(&file, &cause)) == ERR_SYS);
	CHECK(FAILING("fsync", EIO, project_file_accept(&file, &cause)) == ERR_SYS);
	CHECK(project_file_acceptance(&file) == ACCEPTED_NEVER &&
	      !project_file_accept(&file, &cause));
	CHECK(!project_file_read(&file, &cause) &&
	      WATCHED(project_file_acceptance(&file)) == ACCEPTED);
	CHECK(!truncate(file.path, POLICY_MAX_FILE_BYTES) && !project_file_read(&file, &cause));
	CHECK(project_file_acceptance(&file) == ACCEPTED_OTHERWISE);
	CHECK(FAILING("unlinkat", EIO, project_file_forget(&file, &cause)) == ERR_SYS);
	CHECK(!project_file_forget(&file, &cause) &&
	      project_file_forget(&file, &cause) == ERR_REFUSED);
	CHECK(!truncate(file.path, POLICY_MAX_FILE_BYTES + 1));
	REFUSES(project_file_read(&file, &cause), ERR_REFUSED,
		"not a plain file of at most 16 MiB");
	CHECK(!unlink(file.path) && !mkfifo(file.path, 0600));
	REFUSES(project_file_read(&file, &cause), ERR_REFUSED, "not a plain file");
	buf_fini(&file.text);
}
