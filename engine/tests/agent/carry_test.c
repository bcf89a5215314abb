/* Which of the user's files and settings an agent's box gets, and what is said of the rest. */
#include "agent/parts.h"
#include "base/files.h"
#include "box/parts.h"
#include "secrets/secrets.h"
#include "tests/support/policy.h"
#include "tests/support/trial/kit.h"

static struct agent agent;

static const struct toml_value *table_of(const char *keys)
{
	agent = (struct agent){ 0 };
	buf_addf(&agent.profile.text,
		 "version = 1\n[agent]\ncommand = ['a']\nfolder = '~/.a'\n"
		 "[[agent.carry]]\nwhat = 'things'\n%s\n",
		 keys);
	CHECK(profile_read(&agent.profile, &cause) == ERR_NONE);
	return profile_first(agent.profile.agent, "carry");
}

static char *with_quotes(const char *text)
{
	char *json = (char *)text_for("%s", text);

	for (char *at = json; (at = strchr(at, '\''));)
		*at = '"';
	return json;
}

#define KEY "Zq8Vb3mNx7Lr2TyHk4Pw9"

TRIAL(carry, a_credential_goes_by_its_place_its_name_or_its_shape, .keeps = true)
{
	/* The table's rules, the settings, what is left of them unless it is all, and the names. */
	static const char *const rows[][4] = {
		{ "only = ['a.b*', 'p.{workspace}', 'x.y', 'e.y', 'a.c.d']",
		  "{'a':{'bb':{'q':1},'c':{'d':2,'z':3},'z':1},'p':{'/w':1,'/"
		  "v':2},'x':1,'e':{'z':1},'z':1}",
		  "{'a':{'bb':{'q':1},'c':{'d':2}},'p':{'/w':1}}", "" },
		{ "keep = ['token', 'a.b.c']\ndrop = ['token', 'a.b', 'e.f']",
		  "{'token':'x','a':{'b':{'c':1},'d':{}},'e':1}",
		  "{'token':'x','a':{'d':{}},'e':1}", "b" },
		{ "",
		  "{'env':{'A':'x','B':'','C':'TRUE','D':'false','E':'1234567','F':'12345678','G':"
		  "5,'H':['x'],'I':null}}",
		  "{'env':{'B':'','C':'TRUE','D':'false','E':'1234567','G':5,'H':[],'I':null}}",
		  "A F H" },
		{ "",
		  "{'env':{'A':'$A_1','B':'${a}','C':'Bearer "
		  "$C','D':'$Aa','E':'${}','F':'${F','G':'${1}','H':'$1','I':'I','J':'${JJ'}}",
		  "{'env':{'A':'$A_1','B':'${a}','C':'Bearer $C'}}", "D E F G H I J" },
		{ "",
		  "{'token':1,'key':1,'password':'1','secret':'12','pwd':'12','auth':'x','passwd':"
		  "true}",
		  "{'key':1,'password':'1','pwd':'12','passwd':true}", "token secret auth" },
		{ "",
		  "{'profiles':{'token':{'a':'x'},'env':{'a':'x'}},'env_key':'X','env_http_headers'"
		  ":{'a':'X'}}",
		  NULL, "" },
		{ "", "{'mcpServers':{'s':{'token':'x','env':{'A':'x'}}},'a':'-PRIVATE KEY-----'}",
		  "{'mcpServers':{'s':{'env':{}}}}", "s's token s's A a" },
		{ "",
		  "{'a':['--token','x','--token','-v','--token=','x','token','x','--token','','--"
		  "token','$T','--name','x']}",
		  "{'a':['--token','REMOVED','--token','-v','--token=','x','token','x','--token',''"
		  ",'--token','$T','--name','x']}",
		  "a" },
		{ "",
		  "{'a':['-e','A=x','-H','B-c: x','-e','A','-e','A= $B','-e','a "
		  "b=x','-x','A=x','-e','A=$']}",
		  "{'a':['-e','A=REMOVED','-H','B-c:REMOVED','-e','A','-e','A= $B','-e','a "
		  "b=x','-x','A=x','-e','A=REMOVED']}",
		  "a a a" },
		{ "",
		  "{'a':'--token','b':'x','c':['--token',1,'x'],'d':'" KEY "','e':'${" KEY "}'}",
		  "{'a':'--token','b':'x','c':['--token',1,'x'],'d':'REMOVED','e':'${" KEY "}'}",
		  "d" },
	};

	for (trial_row = 0; trial_row < COUNT_OF(rows); trial_row++) {
		const char *const *row = rows[trial_row];
		const struct toml_value *rules =
			*row[0] ? table_of(text_for("paths = ['x']\n%s", row[0])) : NULL;
		cJSON *settings = cJSON_Parse(with_quotes(row[1]));
		struct strings left_out = { 0 };

		CHECK(settings && !settings_clean(settings, rules, "/w", &left_out));
		CHECK_TEXT(cJSON_PrintUnformatted(settings), with_quotes(row[2] ?: row[1]));
		CHECK_TEXT(joined(&left_out), row[3]);
	}
	for (size_t depth = 2 * TOML_MAX_DEPTH; depth <= 2 * TOML_MAX_DEPTH + 1; depth++) {
		cJSON *deep = cJSON_Parse(
			text_for("%s1%s", run_of("{\"a\":", depth - 1), run_of("}", depth - 1)));

		CHECK(!settings_clean(deep, NULL, "", NULL) == (depth == 2 * TOML_MAX_DEPTH));
	}
	for (int i = 0; i < 2; i++)
		CHECK(FAILING("malloc", ENOMEM,
			      settings_clean(cJSON_Parse(i ? "{\"token\":1}"
							   : "{\"a\":[\"--token\",\"x\"]}"),
					     NULL, "", &(struct strings){ 0 })) == ERR_MEMORY);
}

STAND_IN(err_t, agent_put_file, UNUSED const struct furnishing *f, const char *path,
	 const struct buf *text, bool is_program)
{
	note("%s%s=%.20s ", path, is_program ? "*" : "", buf_text(text));
	return ERR_NONE;
}

STAND_IN(err_t, secrets_check_file, UNUSED const struct secrets *secrets, UNUSED const char *name,
	 struct cursor content, UNUSED struct why *why)
{
	return content.left && memmem(content.at, content.left, "bound", 5) ? ERR_REFUSED
									    : ERR_NONE;
}

STAND_IN(const struct strings *, secrets_source_files, UNUSED const struct secrets *secrets)
{
	static char *paths[] = { "/h/.a/d/source" };
	static const struct strings files = { paths, 1, 1 };

	return &files;
}

static struct view view = { .hidden = { (char *[]){ "/none", "/hidden" }, 2, 2 } };
static struct box box = { .context = &(struct job_context){ .view = &view },
			  .home = "/h",
			  .state = "/s",
			  .excluded = { (char *[]){ "/h/.a/d/no", "/no" }, 2, 2 } };
static struct furnishing f;

static const char *carried(const char *paths, size_t files, size_t bytes)
{
	const struct toml_value *table = table_of(text_for("paths = [%s]\ndrop = ['d']", paths));

	f = (struct furnishing){ &agent, &box, &cause, .file_count = files, .bytes = bytes };
	CHECK(!agent_carry(&f, table));
	for (const struct held_file *file = f.held; file; file = file->next)
		note("held %s=%s ", file->path, cJSON_PrintUnformatted(file->settings));
	note("| %s | %s", joined(&f.brought), joined(&f.left_out));
	return noted();
}

#define OUT(path, reason) "|  | ~/.a/" path " (" reason ")"
#define STRAY(line)                  \
	"not valid JSON: line " line \
	" has a stray character, a bad number or text without \"quotes\""
#define NO_LOOK "it leads where no job may look"

static err_t carry_all(void)
{
	AUTO_STRINGS struct strings sources = { 0 };
	struct furnishing own = { &agent, &box, &cause };
	const err_t err = agent_carry(&own, profile_first(agent.profile.agent, "carry"));
	/* A file that could not be read for lack of memory is named. */
	const bool is_whole = !strcmp(joined(&own.left_out), "a credential in ~/.a/m/a/b token");

	strings_fini(&own.left_out);
	strings_fini(&own.brought);
	return err ?: is_whole ? agent_list_sources(&agent, &sources) : ERR_MEMORY;
}

TRIAL(carry, each_file_comes_in_or_is_named_with_the_reason, .machine = true, .keeps = true)
{
	static const char *const rows[][3] = {
		{ "'*.md', 'none', 'no/*'", "a.md=1 b.md=2 .c.md c.txt",
		  ".a/a.md=1 .a/b.md=2 | things | " },
		{ "'d'", "d/.git/x d/a/b=1 d/c=2", ".a/d/a/b=1 .a/d/c=2 | things | " },
		{ "'d'", "d/s>/e /e/x=1 /e/y/l>../x", ".a/d/s/x=1 .a/d/s/y/l=1 | things | " },
		{ "'d'", "d/s/l>../../x x", OUT("d/s/l", "a link that leads out or round") },
		{ "'d'", "d/s/l>.", OUT("d/s/l", "a link that leads out or round") },
		{ "'d'", "d/l>none", OUT("d/l", "a link to nothing") },
		{ "'d'", "d/a=1 d/no>/e /e", ".a/d/a=1 | things | ~/.a/d/no (--exclude)" },
		{ "'d'", "d/no>/e /e", OUT("d/no", "--exclude") },
		{ "'d'", "d>/no /no", OUT("d", "--exclude") },
		{ "'d'", "d>/s/x /s/x", OUT("d", NO_LOOK) },
		{ "'d'", "d>/", OUT("d", NO_LOOK) },
		{ "'d'", "d>/dev/null", OUT("d", NO_LOOK) },
		{ "'d'", "d/.env", OUT("d/.env", "a credential file") },
		{ "'d'", "d/source", OUT("d/source", "a credential file") },
		{ "'l'", "l>d/source d/source", OUT("l", "a credential file") },
		{ "'d'", "d>/hidden/x /hidden/x", OUT("d", "a credential file") },
		{ "'d'", "d>/h/.ssh/x /h/.ssh/x", OUT("d", "a credential file") },
		{ "'d'", "d/a.json>/e/.env /e/.env", OUT("d/a.json", "a credential file") },
		{ "'a.json'", "a.json>/hidden /hidden={\"a\":1,\"d\":1}",
		  "held .a/a.json={\"a\":1} | things | d" },
		{ "'a.json'", "a.json={}", "held .a/a.json={} |  | " },
		{ "'a.json'", "a.json=x", OUT("a.json", STRAY("1")) },
		{ "'a.json'", "a.json={//\n/*\n*/x", OUT("a.json", STRAY("3")) },
		{ "'a.toml'", "a.toml=x",
		  OUT("a.toml",
		      "not valid TOML: line 1: a key must be followed by '='; write key = value") },
		{ "'a.json'", "a.json={\"a\":\"bound\"}",
		  OUT("a.json", "it holds a secret's value") },
		{ "'d'", "d/a.json=x d/mcp.txt=x", ".a/d/a.json=x .a/d/mcp.txt=x | things | " },
		{ "'d'", "d/MCP.json=x", OUT("d/MCP.json", STRAY("1")) },
		{ "'d'", "d/a.json=\"mcpServers\"", OUT("d/a.json", "not a JSON object") },
		{ "'d'", "d/a.toml=[mcp_servers",
		  OUT("d/a.toml",
		      "not valid TOML: line 1: a table's name must be followed by ']'") },
		{ "'d'", "d/mcp.toml=d=1\ntoken=1", ".a/d/mcp.toml=d = 1\n | things | token" },
		{ "'d'", "d=\xff\xfe", OUT("d", "UTF-16; save it as UTF-8") },
		{ "'d'", "d=\xfe\xff", OUT("d", "UTF-16; save it as UTF-8") },
		{ "'d'", "d=bound", OUT("d", "it holds a secret's value") },
		{ "'d'", "d=sk-" KEY, ".a/d=REMOVED | things | a credential in ~/.a/d" },
	};
	struct strings sources = { 0 };

	environ = (char *[]){ "HOME=/h", NULL };
	for (trial_row = 0; trial_row < COUNT_OF(rows); trial_row++) {
		lay_out("/h/.a/");
		CHECK(chdir("/h/.a") == 0);
		lay_out(rows[trial_row][1]);
		CHECK_TEXT(carried(rows[trial_row][0], 0, 0), rows[trial_row][2]);
		CHECK(!tree_remove(AT_FDCWD, "/h") && !tree_remove(AT_FDCWD, "/e"));
		CHECK(!tree_remove(AT_FDCWD, "/hidden"));
	}
	lay_out(text_for("/h/.a/%sf=1", run_of("d/", 32)));
	CHECK(!chdir("/h/.a") && strstr(carried("'d'", 0, 0), "f=1 | things"));
	lay_out(text_for("%sg x=1 y=2 e/l>x e/m big", run_of("d/", 33)));
	CHECK_PART(carried("'d'", 0, 0), "d/g (too deep)");
	CHECK(!chmod("x", 0700) && !mkfifo("pipe", 0600) && !truncate("big", 16 << 20));
	CHECK_TEXT(carried("'pipe', 'x', 'y'", 19997, (64 << 20) - 1),
		   ".a/x*=1 .a/y=2 | things | ");
	for (size_t i = 0; i < 2; i++)
		CHECK_TEXT(
			carried("'x', 'y', 'none'", i ? 19999 : 0, i ? 0 : 64 << 20),
			".a/x*=1 | things | the rest of the things (over 20,000 files or 64 MiB)");
	CHECK(!truncate("big", (16 << 20) + 1) && put_text("y", "PRIVATE KEY-----"));
	CHECK_TEXT(carried("'big'", 0, 0), OUT("big", "over 16 MiB"));
	CHECK_TEXT(carried("'y'", 0, 0), OUT("y", "it holds a private key"));
	CHECK(put_text("y", "sk-" KEY) && !truncate("y", 99));
	CHECK_PART(carried("'y'", 0, 0), ".a/y=sk-Zq8");
	CHECK(!agent_carry(&f, table_of("paths = ['x']")) && f.brought.count == 1 && *noted());
	CHECK(table_of("paths = ['e', '[xy]']") && !strings_add(&sources, "/h/.a/e"));
	CHECK(!WATCHED(agent_list_sources(&agent, &sources)));
	CHECK_TEXT(joined(&sources), "/h/.a/e /h/.a/e /h/.a/x /h/.a/y /h/.a/e/l");
	lay_out("m/a/b=sk-" KEY " m.json={\"token\":1}");
	CHECK(table_of("paths = ['m', 'm*.json']"));
	check_each_allocation(carry_all);
	CHECK(!chmod("x", 0) && !chmod("e", 0));
	keep_capabilities(0);
	CHECK_TEXT(carried("'x', 'e'", 0, 0),
		   OUT("x", "it cannot be read") " ~/.a/e (it cannot be read)");
}

STAND_IN(err_t, agent_furnish, const struct agent *furnished, UNUSED struct box *in,
	 UNUSED struct why *why)
{
	note("%s%s ", furnished->profile.name, furnished->carries ? " carries" : "");
	return ERR_NONE;
}

TRIAL(carry, a_shown_folder_or_a_known_command_brings_its_profile, .machine = true, .keeps = true)
{
	static const struct {
		const char *flags, *command, *furnished, *shown;
		bool is_asked_for, is_saved;
	} rows[] = {
		{ "read=/other", NULL, "", "/other" },
		{ "read=/other", "sh", "", "/other" },
		{ "read=~/.codex read=/other read=/link", "sh", "codex carries ", "/other" },
		{ "", "/bin/codex", "codex ", "", false, true },
		{ "read=~/.codex", "gemini", "gemini codex carries ", "", false, true },
		{ "read=~/.a", "codex", " carries ", "", true, true },
	};
	struct strings words = { 0 };
	struct run_folder run;

	environ = (char *[]){ "HOME=/h", NULL };
	lay_out("/other /link>/h/.codex /h/.a/x "
		"/h/.codex/auth.json={\"OPENAI_API_KEY\":\"made-up\"}");
	for (trial_row = 0; trial_row < COUNT_OF(rows); trial_row++) {
		struct policy *policy = make_policy(POLICY_GUARDED, NULL, rows[trial_row].flags);

		agent = (struct agent){ 0 };
		view = (struct view){ 0 };
		agent.is_asked_for = rows[trial_row].is_asked_for && table_of("paths = ['x']");
		CHECK(!run_folder_create(text_for("r%zu", trial_row), &cause, &run));
		CHECK(!strings_add(&agent.saved_words, "word") &&
		      !agent_settle(&agent, policy, rows[trial_row].command, &cause));
		box.plan.run = &run;
		CHECK(!agent.tenant.guard(&agent.tenant, &view) &&
		      !agent.tenant.furnish(&agent.tenant, &box, &cause));
		CHECK_NOTED(rows[trial_row].furnished);
		CHECK_TEXT(joined(&policy->box.read), rows[trial_row].shown);
		CHECK_TEXT(joined(&view.hidden),
			   trial_row >= 2 && trial_row < 5 ? "/h/.codex/auth.json" : "");
		CHECK((view.read_only.count > 0) == (trial_row >= 2) &&
		      !strcmp(agent.run_name, run.name));
		strings_fini(&words);
		CHECK(!agent_recall(run.name, &cause, &words) &&
		      words.count == rows[trial_row].is_saved);
	}
	CHECK(FAILING("renameat", EIO, agent.tenant.furnish(&agent.tenant, &box, &cause)) ==
	      ERR_SYS);
	CHECK(FAILING("read", EIO, agent_recall(run.name, &cause, &words)) == ERR_SYS);
	for (int i = 0; i < 2; i++) {
		CHECK(!truncate(text_for("%s/agent", run.path), i ? 3 : 10));
		REFUSES(agent_recall(run.name, &cause, &words), ERR_SYNTAX, "is damaged");
	}
	REFUSES(agent_recall("none", &cause, &words), ERR_REFUSED, "no run named");
}
