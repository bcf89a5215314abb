/* The state folder, the job's variables, and the files that it must not touch. */
#include "base/files.h"
#include "base/program.h"
#include "job/mirrors/search.h"
#include "job/mirrors/source.h"
#include "job/supervisor.h"
#include "job/variables.h"
#include "tests/support/trial/kit.h"

#include <sys/file.h>
#include <time.h>

#define RUNS "/s/postern/runs"

static void set_variables(const char *words)
{
	static char text[1024], *items[32];
	char **item = environ = items;

	(void)snprintf(text, sizeof text, "%s", words);
	for (char *rest = text; (*item = strsep(&rest, " ")); item++)
		continue;
}

TRIAL(files, a_run_is_made_locked_listed_and_removed, .machine = true, .sweeps = true,
      .survived = "fstatat", .unexplained = "fstat,lstat")
{
	AUTO_RUN_FOLDER struct run_folder run = { .fd = -1 }, again = { .fd = -1 };
	AUTO_STRINGS struct strings names = { 0 };

	set_variables("XDG_STATE_HOME=/s");
	lay_out("/s/postern/");
	if (!SUCCEEDS(run_folder_create("a", &cause, &run))) {
		CHECK(run.fd == -1 && access(RUNS "/a", F_OK) < 0);
		return;
	}
	CHECK(status_of("/s/postern").st_mode == 040700 && status_of(RUNS "/a").st_mode == 040700);
	if (!SUCCEEDS(run_folder_open("a", &cause, &again)) ||
	    !SUCCEEDS(state_list_runs(&cause, &names)))
		return;
	CHECK(run_folder_is_live(&again) && !strcmp(again.path, RUNS "/a") && names.count <= 1);
	CHECK(names.count == 1 || trial_struck("fstatat"));
	if (SUCCEEDS(run_folder_remove(&run, &cause)))
		CHECK_TEXT(names_in(RUNS), "");
}

static bool notes_pauses(struct call *call)
{
	if (call_is(call, "usleep"))
		note("%d", (int)call->arguments[0]);
	if (call_is(call, "getrandom"))
		return memset(call_pointer(call, 0), 0x9a, 4) && call_gives(call, 4);
	return (call_is(call, "usleep") && call_gives(call, 0)) ||
	       (call_is(call, "time") && call_gives(call, 86400 + 3723));
}

static bool is_another_user(struct call *call)
{
	return call_is(call, "geteuid") && call_gives(call, 7);
}

static void date(const char *path, time_t seconds, long nanoseconds)
{
	CHECK(!utimensat(AT_FDCWD, path, (struct timespec[]){ { 0 }, { seconds, nanoseconds } },
			 0));
}

TRIAL(files, names_locks_and_remains_at_their_edges, .machine = true, .keeps = true)
{
	static const char *const bad[] = { "", ".a", "-a", "_a", "a/b", "a b" };
	struct strings names = { 0 };
	struct run_folder run, other;
	char path[PATH_MAX];
	uint64_t bytes = 1;

	set_variables("XDG_STATE_HOME=s HOME=/h");
	CHECK(!state_folder(&cause, path) && !strcmp(path, "/h/.local/state/postern"));
	CHECK(!chmod(path, 0701) && !state_folder(&cause, path) &&
	      status_of(path).st_mode == 040700);
	CHECK(!chmod(path, 0710) && !state_folder(&cause, path) &&
	      status_of(path).st_mode == 040700);
	lay_out("/file/postern /etc/passwd=u:x:1000:1::/home:/bin/sh");
	set_variables("HOME=h");
	CHECK_TEXT(state_home(), "/home");
	trial_stand_in = is_another_user;
	REFUSES(state_folder(&cause, path), ERR_REFUSED, "no home");
	set_variables("XDG_STATE_HOME=/s");
	REFUSES(state_folder(&cause, path), ERR_SYS, "not a folder that you own");
	trial_stand_in = notes_pauses;
	CHECK(!setenv("XDG_STATE_HOME", "/file", 1) && state_folder(&cause, path) == ERR_SYS);
	CHECK(!setenv("XDG_STATE_HOME", run_of("/", 2040), 1) && !state_folder(&cause, path));
	CHECK(!setenv("XDG_STATE_HOME", run_of("/", 2041), 1) && state_folder(&cause, path));
	set_variables("XDG_STATE_HOME=/s");
	CHECK(!state_list_runs(&cause, &names) && !state_clear_remains(false, &cause, &bytes));
	CHECK(names.count == 0 && bytes == 0);
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		REFUSES(run_folder_create(bad[i], &cause, &run), ERR_REFUSED, "up to 64 letters");
	REFUSES(run_folder_create(run_of("a", 65), &cause, &run), ERR_REFUSED, "cannot name");
	REFUSES(run_folder_open(run_of("a", 64), &cause, &run), ERR_REFUSED, "no run named");
	CHECK(FAILING("getrandom", EIO, run_folder_create(NULL, &cause, &run)) == ERR_SYS);
	CHECK(!WATCHED(run_folder_create(NULL, &cause, &run)));
	CHECK_TEXT(run.name, "19700102-010203-9a9a9a");
	CHECK(!FAILING("rename", ENOSPC, run_folder_remove(&run, &cause)));
	CHECK(!run_folder_create("9._-Z", &cause, &run) &&
	      !run_folder_open(run.name, &cause, &other));
	REFUSES(run_folder_create("9._-Z", &cause, &other), ERR_REFUSED, "is in use");
	REFUSES(run_folder_lock(&other, &cause), ERR_REFUSED, "still running");
	CHECK_NOTED(run_of("2000", 20));
	CHECK(!FAILING("rename", EDQUOT, run_folder_remove(&run, &cause)));
	CHECK_TEXT(names_in(RUNS), "");
	run_folder_close(&run);
	trial_vacate(STDIN_FILENO);
	CHECK(!WATCHED(run_folder_is_live(&other)) &&
	      FAILING("openat", EIO, run_folder_is_live(&other)));
	REFUSES(run_folder_lock(&other, &cause), ERR_REFUSED, "just been removed");
	CHECK(!run_folder_create("9._-Z", &cause, &run));
	REFUSES(run_folder_lock(&other, &cause), ERR_REFUSED, "just been removed");
	CHECK(FAILING("unlinkat", EIO, run_folder_remove(&run, &cause)) == ERR_SYS);
	CHECK(!run_folder_create("z", &cause, &other) && !run_folder_remove(&other, &cause));
	lay_out(RUNS "/.gone-one/a=x " RUNS "/.gone-two/a=x " RUNS "/.gone-file " RUNS
		     "/a/policy.toml " RUNS "/b/ " RUNS "/c/ " RUNS "/d>none " RUNS "/e>b");
	REFUSES(run_folder_open("e", &cause, &other), ERR_SYS, "cannot open");
	CHECK(!(errno = ENOENT, run_folder_open("b", &cause, &other)));
	date(RUNS "/a/policy.toml", 10, 10);
	date(RUNS "/b", 100, 0);
	date(RUNS "/c", 10, 9);
	CHECK(!state_list_runs(&cause, &names));
	CHECK_TEXT(joined(&names), "c a b e");
	CHECK(!state_clear_remains(true, &cause, &bytes) && bytes == 2U * (unsigned)getpagesize());
	CHECK(FAILING("unlinkat", EIO, state_clear_remains(false, &cause, &bytes)) == ERR_SYS);
	CHECK(!state_clear_remains(false, &cause, &bytes) && bytes == 2U * (unsigned)getpagesize());
	CHECK(status_of(tree_path_of(run.fd).text).st_nlink > 0 &&
	      status_of(RUNS "/.gone-file").st_mode);
	CHECK(!status_of(RUNS "/.gone-one").st_mode && status_of(RUNS "/b").st_mode);
}

static const char *variables_now(void)
{
	size_t count = 0;

	while (environ[count])
		count++;
	return joined(&(struct strings){ environ, count, count });
}

#define ALL_PROXIES(value)                                                                         \
	"http_proxy=" value " HTTPS_PROXY=" value " all_proxy=" value " no_proxy=" value           \
	" ftp_proxy=" value " socks_proxy=" value " npm_config_proxy=" value                       \
	" npm_config_https_proxy=" value " npm_config_noproxy=" value " node_use_env_proxy=" value \
	" postern_socks_proxy=" value
#define BOTH(small, large, value) " " small "=" value " " large "=" value
#define URL "http://postern:t@127.0.0.1:1"

static err_t add_variables(void)
{
	AUTO_STRINGS struct strings out = { 0 };

	TRY(variables_inherit(&(struct policy){ 0 }, &out));
	return variables_add_proxy(
		&(struct listeners){ 2, { { LISTENER_HTTP, 1 }, { LISTENER_SOCKS, 2 } } }, "t",
		&out);
}

TRIAL(files, no_proxy_or_password_of_the_callers_reaches_the_job, .keeps = true)
{
	struct policy policy = { .password_variables = { (char *[]){ "Q", "P" }, 2, 2 } };
	const struct listeners listeners = { 2, { { LISTENER_HTTP, 1 }, { LISTENER_SOCKS, 2 } } };
	struct strings out = { 0 };

	set_variables("no_proxy=x http_proxy= http_proxy A=x ALL_PROXY=x");
	CHECK_TEXT(variables_find_proxy(), "ALL_PROXY=x");
	set_variables(ALL_PROXIES("@") " A=@ no_proxy=x");
	variables_wipe_proxy_logins();
	CHECK_TEXT(variables_now(), ALL_PROXIES("") " A=@ no_proxy=x");
	CHECK(!variables_find_proxy() && !variables_inherit(&policy, &out));
	CHECK(!variables_add_proxy(&listeners, "t", &out));
	CHECK_TEXT(joined(&out),
		   "A=@" BOTH("http_proxy", "HTTP_PROXY", URL) BOTH(
			   "https_proxy", "HTTPS_PROXY", URL) BOTH("all_proxy", "ALL_PROXY", URL)
			   BOTH("no_proxy", "NO_PROXY",
				"localhost,127.0.0.1,::1,0.0.0.0") " NODE_USE_ENV_PROXY=1 "
								   "POSTERN_SOCKS_PROXY=socks5h://"
								   "postern:t@127.0.0.1:2");
	CHECK(FAILING("malloc", ENOMEM, variables_add_proxy(&listeners, "t", &out)) == ERR_MEMORY);
	CHECK(FAILING("malloc", ENOMEM, variables_add_proxy(&listeners, "", &out)) == ERR_MEMORY);
	set_variables("A=:@ P=x Q");
	CHECK(!variables_take_password(&policy, &cause));
	CHECK_TEXT(variables_now(), "A=:@ P= Q");
	*policy.path.password_env = 'P';
	REFUSES(variables_take_password(&policy, &cause), ERR_REFUSED, "from P, which is not set");
	set_variables("A=");
	REFUSES(variables_take_password(&policy, &cause), ERR_REFUSED, "from P, which is not set");
	set_variables(text_for("P=%s", run_of("x", 256)));
	REFUSES(variables_take_password(&policy, &cause), ERR_LIMIT, "longer than 255");
	set_variables("A=pw:pw@ B=pw@ C=:pw P=pw PP=x all_proxy=:pw@ no_proxy=:pw@");
	CHECK(!variables_take_password(&policy, &cause) && !strcmp(policy.path.password, "pw"));
	strings_fini(&out);
	CHECK(!variables_inherit(&policy, &out) && !getenv("P")[0] && !getenv("P")[1]);
	CHECK_TEXT(joined(&out), "A= B=pw@ C=:pw PP=x all_proxy=:pw@ no_proxy=");
	check_each_allocation(add_variables);
}

static struct policy policy = { .files = { (char *[]){ "/dev/null", "policy" }, 2, 2 },
				.password_files = { (char *[]){ "/w/keys" }, 1, 1 } };
static struct job_request request;
static struct job job = { .request = &request,
			  .policy = &policy,
			  .out_fd = -1,
			  .state_folder = "/link",
			  .folder = "/w" };

TRIAL(files, out_never_empties_a_file_of_ours, .machine = true, .keeps = true)
{
	static const char *const rows[][2] = {
		{ "/s/x", "state folder" },   { "../link/runs/x", "state folder" },
		{ "link", "is a link" },      { "/dev/shm/link", "is a link" },
		{ "none/x", "cannot write" }, { "same", "the policy file" },
		{ "keys", "a path's keys" },  { "/dev/stdout", "" },
		{ "/proc/self/fd/9", "" },    { "old", "" },
	};

	lay_out("/s/runs/ /link>s /w/policy /w/keys /w/link>old /w/old=text /dev/shm/link>/w/old "
		"/dev/stdout>/w/old");
	CHECK(!chdir("/w") && !link("policy", "same") && dup2(open("old", O_RDONLY), 9) == 9);
	CHECK(!out_file_open(&job, &cause) && !out_file_empty(&job, &cause) && job.out_fd == -1);
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		request.out_file = rows[i][0];
		CHECK(!WATCHED(out_file_open(&job, &cause)) == !*rows[i][1]);
		CHECK_SAID(rows[i][1]);
	}
	CHECK(write(job.out_fd, "s", 1) == 1 && !strcmp(text_of("old"), "texts"));
	CHECK(FAILING("ftruncate", EIO, out_file_empty(&job, &cause)) == ERR_SYS);
	CHECK(!FAILING("ftruncate", EINVAL, out_file_empty(&job, &cause)));
	CHECK(!out_file_empty(&job, &cause) && !*text_of("old"));
	request.out_file = "new";
	CHECK(!out_file_open(&job, &cause) && status_of("new").st_mode == 0100600);
	CHECK(!chdir("/s") && out_file_open(&job, &cause) == ERR_REFUSED);
}

TRIAL(files, each_own_file_is_hidden_or_read_only, .machine = true, .keeps = true, .rows = 4)
{
	lay_out("/w/policy /w/keys /w/out /h/ /p/ /dev/stdout>/w/out");
	set_variables(trial_row ? "HOME=/h PREFIX=/p" : "HOME=/h PREFIX=/p XDG_STATE_HOME=/s");
	CHECK(!chdir("/w") && !strings_add(&policy.presets, trial_row ? "debian" : "npm"));
	request.out_file = trial_row == 1 ? "/proc/self/cwd/out" : "/dev/stdout";
	if (trial_row == 0)
		memcpy(job.signer.socket_path, "/socket", sizeof "/socket");
	if (trial_row == 2)
		job.context.private_view = &(struct private_view){ 0 };
	if (trial_row == 3) {
		CHECK(FAILING("stat policy", EIO, own_files_protect(&job, &cause)) == ERR_SYS);
		return;
	}
	CHECK(!own_files_protect(&job, &cause) && job.view.state_folder == job.state_folder);
	CHECK_TEXT(joined(&job.view.hidden),
		   trial_row ? "/w/keys" : "/h/.local/state/postern /socket /w/keys");
	CHECK(status_of("/h/.npmrc").st_mode == (trial_row ? 0 : 0100600));
	CHECK(status_of("/p/etc/npmrc").st_mode == (trial_row ? 0 : 0100644));
	if (trial_row == 2) {
		CHECK(job.view.read_only.count == 0);
		return;
	}
	CHECK(!strncmp(joined(&job.view.read_only), "/w/policy /w/out /", 18));
	CHECK_PART(joined(&job.view.read_only), "/postern-signer ");
	CHECK_PART(joined(&job.view.read_only), " /h/.npmrc /p/etc/npmrc ");
	CHECK_PART(joined(&job.view.read_only), " /etc/apt/");
	CHECK(access("/etc/apt", F_OK) < 0);
}

#define NPM "/n/npm/bin/npm /b/npm>/n/npm/bin/npm /n/bin/node "
#define DEFAULT "=default:\t'x'('registry',\t{default:\t'https://d.test/'"
#define DEFINITIONS "@npmcli/config/lib/definitions/definitions.js"

/* In `files`, a tab stands for a space. */
static const struct {
	const char *variables, *files, *rules;
} npm_rows[] = {
	{ "npm_config_registry=http://a.test NPM_CONFIG_Registry=http://b.test "
	  "npm_config_registry= "
	  "xpm_config_@x:registry=http://x.test npm_config_@s:registry=http://s.test A npm_config_",
	  "/h/.npmrc=registry=http://x.test", "s.test:80 b.test:80" },
	{ "A=a",
	  "/h/.npmrc=@q:registry=\"http://${A}${U?}.test\"x\nregistry=http://x.test\n"
	  "'registry'\t=\t'http://${A?}2.test'\n@c:registry=http://c.test;x\nx:registry=x\n"
	  "@d:registry=http://d.test\t#x\n@registry=x\nregistry\n[s]\nregistry=x",
	  "d.test:80 c.test:80 a2.test:80 a.test:80" },
	{ "", "/h/.npmrc=registry=http://${U}.test", "/h/.npmrc has a URL with a bad host" },
	{ "npm_config_userconfig=~/rc", "/h/rc=globalconfig=/g /g=registry=http://g.test",
	  "g.test:80" },
	{ "PREFIX=/q", "/h/.npmrc=prefix=/p /p/etc/npmrc=registry=http://p.test", "p.test:80" },
	{ "PREFIX=/p", "/p/etc/npmrc=registry=http://p.test", "p.test:80" },
	{ "PATH=:/none:/w/b:/l:/x/node_modules/.bin:/b:/n/bin",
	  NPM "/w/b/npm /l>/w/b /x/node_modules/.bin/npm /n/etc/npmrc=registry=http://n.test "
	      "/n/npm/npmrc=registry=http://x.test\n@o:registry=http://o.test",
	  "n.test:80 o.test:80" },
	{ "PATH=/b", NPM "/n/npm/npmrc=prefix=/p\nregistry=x /p/etc/npmrc=registry=http://p.test",
	  "p.test:80" },
	{ "PATH=/b", NPM "/n/npm/node_modules/" DEFINITIONS DEFAULT, "d.test:443" },
	{ "PATH=/b", NPM "/n/npm/lib/utils/config/definitions.js" DEFAULT, "d.test:443" },
	{ "PATH=/b", NPM "/n/" DEFINITIONS DEFAULT, "d.test:443" },
	{ "", "/npmrc=registry=x /etc/npmrc=registry=x /lib/utils/config/definitions.js" DEFAULT,
	  "no registry is configured" },
	{ "PATH=:/", NPM "/npm>/n/npm/bin/npm /n/npm/npmrc=registry=http://a.test", "a.test:80" },
	{ "PATH=:", NPM "/npm>/n/npm/bin/npm /n/npm/npmrc=registry=x", "no registry" },
	{ "npm_config_userconfig=rc", "", "read rc, which is in the workspace" },
	{ "npm_config_userconfig=/l", "/w/rc /l>/w/rc", "read /l, which is in the workspace" },
	{ "PREFIX=/w", "", "read /w/etc/npmrc, which is in the workspace" },
	{ "npm_config_userconfig=/wx", "/wx=registry=http://a.test", "a.test:80" },
	{ "", "/h/.npmrc>/w/rc /w/rc=registry=http://a.test", "a.test:80" },
};

static void lay_out_npm(const char *files)
{
	static const char *const programs[] = { "/n/npm/bin/npm", "/n/bin/node", "/w/b/npm",
						"/x/node_modules/.bin/npm" };

	lay_out("/w/ /h/");
	for (const char *at = files; *at; at += strcspn(at, " "), at += *at == ' ') {
		char *word = (char *)text_for("%.*s", (int)strcspn(at, " "), at), *text;

		lay_out(word);
		for (char *tab; (tab = strchr(word, '\t'));)
			*tab = ' ';
		if ((text = strchr(word, '=')))
			CHECK(put_text(text_for("%.*s", (int)(text - word), word), text + 1));
	}
	for (size_t i = 0; i < COUNT_OF(programs); i++)
		(void)chmod(programs[i], 0755);
	CHECK(chdir("/w") == 0);
}

TRIAL(files, the_registries_are_those_that_npm_would_use, .machine = true,
      .rows = COUNT_OF(npm_rows))
{
	AUTO_STRINGS struct strings rules = { 0 };

	set_variables(text_for("HOME=/h %s", npm_rows[trial_row].variables));
	lay_out_npm(npm_rows[trial_row].files);
	if (WATCHED(preset_source_rules("npm", &cause, &rules)) != ERR_NONE)
		CHECK_SAID(npm_rows[trial_row].rules);
	else
		CHECK_TEXT(joined(&rules), npm_rows[trial_row].rules);
}

TRIAL(files, npm_may_name_only_so_many_registries, .machine = true)
{
	AUTO_STRINGS struct strings rules = { 0 };

	set_variables("HOME=/h");
	lay_out_npm("/h/.npmrc=registry=http://a.test\n");

	const int npmrc = open("/h/.npmrc", O_WRONLY | O_APPEND);

	for (int i = 1; i <= PRESET_MAX_RULES; i++) {
		CHECK(i < PRESET_MAX_RULES || !preset_source_rules("npm", &cause, &rules));
		CHECK(dprintf(npmrc, "@%d:registry=http://a.test\n", i) > 0);
	}
	REFUSES(preset_source_rules("npm", &cause, &rules), ERR_LIMIT, "more than 1024 registries");
	set_variables("HOME=../h");
	REFUSES(preset_source_rules("npm", &cause, &rules), ERR_REFUSED, "no registry");
	environ = NULL;
	REFUSES(preset_source_rules("npm", &cause, &rules), ERR_REFUSED, "no registry");
}

TRIAL(files, npms_files_are_named_and_memory_may_run_out, .machine = true, .sweeps = true,
      .only = "malloc,reallocarray")
{
	AUTO_STRINGS struct strings paths = { 0 };

	set_variables("HOME=/h PATH=/b");
	lay_out_npm(NPM "/h/.npmrc=prefix=/h/p");
	CHECK(chdir("/h") == 0);
	if (SUCCEEDS_QUIETLY(preset_source_paths("npm", &paths)))
		CHECK_TEXT(joined(&paths), "/h/.npmrc /n/npm/npmrc /h/p/etc/npmrc "
					   "/n/npm/node_modules/" DEFINITIONS
					   " /n/npm/lib/utils/config/definitions.js "
					   "/n/npm/../" DEFINITIONS);
}
