/* The roles that a checkout's repositories, settings and links give to its paths. */
#include "changes/survey/settings.h"
#include "tests/apply/rig.h"

#include <stdio.h>
#include <stdlib.h>

static struct survey survey;

static void close_survey(void)
{
	survey_fini(&survey);
	rig_close();
}

static void begin(void)
{
	survey_fini(&survey);
	survey.workspace = rig.work;
	rig.why.text[0] = '\0';
}

/* Git, Fixture, Hooks, state (X), Steers, Named, on the way to a folder or a file, Work tree, head.
 */
static const char *letters(unsigned roles)
{
	static const char all[] = "GFHXSNdfWh";
	const char *text = "";

	for (unsigned bit = 0; all[bit]; bit++)
		text = roles >> bit & 1 ? spelt("%s%c", text, all[bit]) : text;
	return text;
}

/* All marks, but for those that only say that a path is on the way to a file. */
static const char *marks(void)
{
	AUTO_STRINGS struct strings all = { 0 };

	for (size_t i = 0; i < survey.roles.count; i++) {
		const struct map_entry *entry = &survey.roles.entries[i];
		const unsigned roles = *(unsigned *)entry->value & ~(unsigned)ROLE_FILE_WAY;

		if (roles && entry->key.left > 0)
			OK(strings_addf(&all, "%.*s:%s", CURSOR_ARGS(entry->key), letters(roles)));
	}
	paths_sort(&all);
	return joined(&all);
}

/* Each word is "PATH:ROLES". Only the roles in `mask` count. */
static void expect_roles(int line, const char *wanted, unsigned mask)
{
	for (struct cursor rest = cursor_of_text(wanted); rest.left > 0;) {
		struct cursor word = cursor_field(&rest, ' '), roles = word;
		const struct cursor name = cursor_field(&roles, ':');
		const char *path = spelt("%.*s", CURSOR_ARGS(name));

		same(line, spelt("%s:%s", path, letters(survey_roles(&survey, path) & mask)),
		     spelt("%.*s", CURSOR_ARGS(word)));
	}
}
#define ROLES(wanted) expect_roles(__LINE__, (wanted), ~(unsigned)(ROLE_FILE_WAY | ROLE_FOLDER_WAY))
#define WAYS(wanted) expect_roles(__LINE__, (wanted), ROLE_FILE_WAY | ROLE_FOLDER_WAY)

/* With any one call failing, `work` either fails, or gives no path less than it did before. */
static void expect_no_role_lost(err_t (*work)(void), const char *calls, int error)
{
	begin();
	OK(work());

	struct survey whole = survey;

	survey = (struct survey){ 0 };
	for (size_t turn = 1;; turn++) {
		begin();
		mishap_plan((struct mishap){ calls, turn, error });

		const err_t err = work();
		const char *call = mishap_end();

		if (!call)
			break;
		for (size_t i = 0; err == ERR_NONE && i < whole.roles.count; i++) {
			const struct map_entry *entry = &whole.roles.entries[i];
			const unsigned *roles = map_get(&survey.roles, 0, entry->key);

			if (*(unsigned *)entry->value & ~(roles ? *roles : 0))
				cr_expect_fail("%s %zu: %.*s", call, turn, CURSOR_ARGS(entry->key));
		}
		IS(err || survey.links.count + survey.notable.count ==
				   whole.links.count + whole.notable.count,
		   true);
	}
	survey_fini(&whole);
}

TestSuite(roles, .init = rig_open, .fini = close_survey);

Test(roles, some_pass_to_all_beneath_in_any_spelling)
{
	begin();
	OK(survey_mark(&survey, "All", 0x3ff & ~ROLE_WORK_TREE));
	OK(survey_mark(&survey, "all/tree", ROLE_WORK_TREE));
	OK(survey_mark(&survey, "all/tree/git", ROLE_GIT));
	OK(survey_mark(&survey, "two", ROLE_NAMED));
	OK(survey_mark(&survey, "TWO", ROLE_HOOKS));
	expect_roles(
		__LINE__,
		"all:GFHXSNdfh aLL./x/y:GFHXS all/tree:HXSW all/tree/x:HXS all/tree/git/x:GHXS "
		"allx: x/all: two:HN",
		~0U);
	OK(survey_mark(&survey, "",
		       ROLE_GIT | ROLE_FIXTURE | ROLE_HOOKS | ROLE_STEERS | ROLE_NAMED));
	ROLES(":GFHSN x:GFHS x/y:GF");
	mishap_plan((struct mishap){ "malloc", 1, ENOMEM });
	IS(survey_roles(&survey, "x"), ~0U);
}

static err_t trace_all(void)
{
	TRY(survey_trace(&survey, rig.work, "link/git", ROLE_GIT));
	TRY(survey_trace(&survey, rig.work, "h/hooks", ROLE_HOOKS));
	TRY(survey_trace(&survey, rig.work, "s/state", ROLE_STATE));
	TRY(survey_trace(&survey, rig.work, "n/../../outside", ROLE_NAMED));
	return survey_trace(&survey, rig.work, "t/steers", ROLE_STEERS);
}

Test(roles, a_trace_marks_the_end_and_the_way)
{
	put("link->real");
	begin();
	OK(trace_all());
	SAME(marks(), "h/hooks:Hd h:d link:d real/git:Gd real:d s/state:Xd s:d t/steers:S");
	WAYS("n:f t:f");
	expect_no_role_lost(trace_all, ALLOCATIONS, ENOMEM);
}

TestSuite(shape, .init = rig_open, .fini = close_survey);

Test(shape, a_git_folder_has_a_head_and_either_objects_and_refs_or_a_common_folder)
{
	for (unsigned parts = 0; parts < 16; parts++)
		IS(survey_parts_suffice(parts),
		   parts == 7 || parts == 9 || parts == 11 || parts == 13 || parts == 15);
	IS(survey_parts_in(rig.work_fd), 0);
	put("HEAD/ objects/ refs");
	IS(survey_parts_in(rig.work_fd), PART_OBJECTS | PART_REFS);
	put("HEAD->absent commondir -refs");
	IS(survey_parts_in(rig.work_fd), PART_HEAD | PART_OBJECTS | PART_COMMONDIR);
}

static const char *coming;
static bool as_tracked;

static err_t foresee(void)
{
	AUTO_STRINGS struct strings paths = { 0 };

	for (struct cursor rest = cursor_of_text(coming); rest.left > 0;)
		TRY(strings_add_cursor(&paths, cursor_field(&rest, ' ')));
	return survey_foresee(&survey, rig.work_fd, &paths, as_tracked);
}

Test(shape, a_folder_that_the_new_paths_complete_is_marked)
{
	put("begun/objects/ begun/refs/ whole/HEAD whole/commondir known/HEAD in/fixture/HEAD");
	coming = "a/b/Head. A/B/objects/x a/b/REFS/y begun/HEAD c/HEAD c/commondir folder/HEAD/x "
		 "folder/commondir half/HEAD half/refs whole/refs known/commondir "
		 "in/fixture/commondir";
	begin();
	OK(survey_mark(&survey, "known", ROLE_TRACKED_HEAD));
	OK(survey_mark(&survey, "in", ROLE_FIXTURE));
	OK(foresee());
	SAME(marks(), "a/b:G begun:G c:G in/fixture:F in:F known:Fh");
	coming = "c/HEAD c/commondir d/HEAD d/commondir";
	expect_no_role_lost(foresee, ALLOCATIONS, ENOMEM);
	coming = "HEAD commondir";
	as_tracked = true;
	begin();
	OK(foresee());
	ROLES("x/y:F");
}

TestSuite(settings, .init = rig_open, .fini = close_survey);

static struct site site;
static struct buf listing;

static err_t mark_listing(void)
{
	return settings_mark(&survey, &site, buf_view(&listing), &rig.why);
}

static void set(const char *key, const char *value)
{
	buf_truncate(&listing, 0);
	buf_add_string(&listing, "/file");
	buf_add_string(&listing, key);
	buf_add_string(&listing, value);
}

static const char *marks_of(const char *key, const char *value)
{
	rig.row = key;
	set(key, value);
	begin();
	OK(mark_listing());
	return marks();
}

static void choose_site(const char *top, const char *git_folder, bool is_outer)
{
	git_folder = git_folder ? spelt("%s%s", rig.top, git_folder) : NULL;
	site = (struct site){ spelt("%s%s", rig.work, top), git_folder, git_folder, is_outer };
}

Test(settings, a_key_says_whether_its_value_is_a_file_a_folder_or_no_path)
{
	static const char *const nameless[] = {
		"user.name",
		"user.email",
		"init.defaultbranch",
		"branch.a.merge",
		"branch.a.remote",
		"branch.a.pushremote",
		"branch.a.description",
		"color.ui",
		"remote.a.fetch",
		"remote.a.push",
		"submodule.a.branch",
		"core.bare",
		"core.filemode",
		"core.logallrefupdates",
		"core.worktree",
		"safe.directory",
		"maintenance.repo",
		"submodule.active",
		"core.repositoryformatversion",
		"include.path",
		"includeif.a.path",
	};
	static const char *const addresses[] = { "remote.a.url", "url.a.insteadof",
						 "submodule.a.path" };
	static const char *const folders[] = { "init.templatedir", "a.directory", "a.path",
					       "a.hooks" };

	choose_site("", "/git", true);
	EACH(key, nameless)
		SAME(marks_of(*key, "a/b"), "");
	EACH(key, addresses)
		SAME(marks_of(*key, "a/b"), "a/b:N");
	EACH(key, folders)
		SAME(marks_of(*key, "a"), "a:S");
	SAME(marks_of("a.b", "run a/b"), "a/b:S run a/b:S run:N");
	SAME(marks_of("core.hookspath", ""), "");
	ROLES(":");
	SAME(marks_of("a.dir", "."), "");
	ROLES(":N");
	SAME(marks_of("a.b", "~/../work/x"), "x:SN");
	SAME(marks_of("a.b", "~x"), "~x:N");
	SAME(marks_of("a.b", "../work/x"), "x:SN");
	choose_site("", "/work/d/git", true);
	HAS(marks_of("a.b", "../x"), " d/x:N");
	expect_no_role_lost(mark_listing, ALLOCATIONS, ENOMEM);
	IS(!strstr(marks_of("a.b", "y/x"), "d/git/y"), true);
	choose_site("", NULL, false);
	SAME(marks_of("a.b", "a/b"), "");
	SAME(marks_of("a.b", "~/../work/x"), "x:S");
	SAME(marks_of("a.url", spelt("%s/x", rig.work)), "x:N");
	SAME(marks_of("core.hookspath", "h"), "");
	SAME(marks_of("core.hookspath", "~/../work/h"), "h:Hd");
	IS(unsetenv("HOME"), 0);
	SAME(marks_of("a.url", "~/x"), "~/x:N");
	buf_fini(&listing);
}

Test(settings, hooks_are_closed_unless_they_are_files_of_the_project)
{
	put("h/a=tools/a h/b->../target h/c.sample=tools/c");
	choose_site("", "/git", true);
	SAME(marks_of("core.hookspath", "h"), "h/a:S h:Hd target:S tools/a:N");
	WAYS("h/b:f h/c.sample:");
	expect_no_role_lost(mark_listing, ALLOCATIONS, ENOMEM);
	choose_site("/in", "/git", false);
	expect_no_role_lost(mark_listing, ALLOCATIONS, ENOMEM);
	choose_site("/in", "/git", true);
	SAME(marks_of("core.hookspath", "../x"), "in:d x:Hd");
	choose_site("/in", "/git", false);
	SAME(marks_of("core.hookspath", "../x"), "x:S");
	SAME(marks_of("core.hookspath", "x"), "in/x:Hd in:d");
	begin();
	OK(survey_mark(&survey, "in", ROLE_FIXTURE));
	OK(mark_listing());
	SAME(marks(), "in/x:S in:F");
	choose_site("/..", "/git", false);
	site.top = rig.top;
	SAME(marks_of("core.hookspath", "work/x"), "x:Hd");
	buf_fini(&listing);
}

static err_t mark_linked_script(void)
{
	char path[PATH_MAX];

	(void)snprintf(path, sizeof path, "%s/link", rig.work);
	return settings_mark_scripts(&survey, rig.work, path);
}

Test(settings, a_script_names_the_scripts_and_paths_on_its_lines)
{
	put("link->script "
	    "script=a.sh^a.bash^a.py^a.js,a.cjs^a.mjs^a.rb^a.pl^a.json^bare,^#^no/x,d/x");
	begin();
	OK(mark_linked_script());
	SAME(marks(), "a.bash:N a.cjs:N a.js:N a.mjs:N a.pl:N a.py:N a.rb:N a.sh:N d/x:N");
	put("script=a/b");
	expect_no_role_lost(mark_linked_script, ALLOCATIONS, ENOMEM);
	for (size_t size = 1 << 20; size <= (1 << 20) + 1; size++) {
		put("-script");
		OK(tree_write(rig.work_fd, "script",
			      cursor_of_text(spelt("a/b\n#%*s", (int)size - 5, ""))));
		begin();
		OK(mark_linked_script());
		SAME(marks(), size == 1 << 20 ? "a/b:N" : "");
	}
	put("-script");
	OK(tree_write(rig.work_fd, "script", BYTES("a/b\n\0")));
	OK(mark_linked_script());
	SAME(marks(), "");
}

Test(settings, a_repositorys_own_files_and_all_that_they_include_are_read)
{
	put("c/config=[include],path=../one,[a],b=x1 "
	    "g/config.worktree=[includeIf^\"x\"],path=~/../work/two "
	    "one=[a],b=x2,[include],path=c/config,path=absent,path=pipe,path=broken two=[a],b=x3 "
	    "pipe| broken=[");
	site = (struct site){ rig.work, spelt("%s/g", rig.work), spelt("%s/c", rig.work), true };
	world.remembers_git = true;
	begin();
	OK(mark_listing());
	SAME(marks(),
	     "absent:N broken:N c/config:N c/hooks:Hd c/info/attributes:N c/info/exclude:N c:d "
	     "g/config.worktree:N one:N pipe:N two:N x1:N x2:N x3:N");
	put("-one -two");
	expect_no_role_lost(mark_listing, ALLOCATIONS " git", ENOMEM);
}

Test(settings, a_thousand_files_may_be_included)
{
	site = (struct site){ "/", spelt("%s/g", rig.work), spelt("%s/g", rig.work), true };
	for (size_t count = 1000; count <= 1001; count++) {
		put(spelt("g/config=[include],%s", numbered("path=/#,", count)));
		begin();
		IS(mark_listing(), count == 1000 ? ERR_NONE : ERR_LIMIT);
	}
	SAME(complaint(), "git's settings include over 1000 files, such as /1000");
}

static err_t read_users(void)
{
	AUTO_BUF struct buf users = { 0 };

	return settings_read_users(&survey, &rig.why, &users);
}

Test(settings, the_users_own_files_may_lie_in_the_checkout)
{
	IS(setenv("HOME", rig.work, 1) || setenv("XDG_CONFIG_HOME", "", 1), 0);
	begin();
	OK(read_users());
	SAME(marks(),
	     ".config/git/attributes:N .config/git/config:N .config/git/ignore:N .gitconfig:N");
	put("global=[include],path=more");
	IS(setenv("XDG_CONFIG_HOME", spelt("%s/x", rig.work), 1) ||
		   setenv("GIT_CONFIG_GLOBAL", spelt("%s/global", rig.work), 1),
	   0);
	world.remembers_git = true;
	begin();
	OK(read_users());
	SAME(marks(),
	     ".gitconfig:N global:N more:N x/git/attributes:N x/git/config:N x/git/ignore:N");
	expect_no_role_lost(read_users, ALLOCATIONS, ENOMEM);
	mishap_plan((struct mishap){ "git", 1, EPERM });
	IS(read_users(), ERR_REFUSED);
	SAME(complaint(), "cannot read git's settings: git failed");
}

TestSuite(walk, .init = rig_open, .fini = close_survey);

static const char *outer;

static err_t walk(void)
{
	TRY(survey_checkout(&survey, rig.work_fd, outer, &rig.why));
	return survey_follow_links(&survey);
}

static const char *sorted(struct strings *list)
{
	paths_sort(list);
	return joined(list);
}

Test(walk, each_tools_settings_are_read_from_their_own_folder)
{
	put(".yarnrc.yml=s/a .yarnrc=s/b d/.npmrc=s/c bunfig.toml=s/d .cargo/config.toml=s/e "
	    ".cargo/config=s/f .hg/hgrc=s/g .envrc=s/h other=s/i d/l->x d/head d/.GIT/l->x");
	begin();
	OK(walk());
	SAME(marks(), "d/s/c:N s/a:N s/b:N s/d:N s/e:N s/f:N s/g:N s/h:N");
	SAME(sorted(&survey.links), "d/l");
	SAME(sorted(&survey.notable),
	     ".cargo .envrc .hg .yarnrc .yarnrc.yml bunfig.toml d/.GIT d/.npmrc d/head d/l");
}

Test(walk, repositories_are_found_at_any_depth_and_are_fixtures_if_their_head_is_tracked)
{
	put(spelt("%s%s%s%s%s in/.git=gitdir:^../way/store way->real .git/config=[a],b=outer "
		  "real/store/commondir=../../common common/objects/ common/refs/ only/HEAD "
		  "loose/HEAD "
		  "bare/config=[a],b=own fixture/commondir=../fixed/x fixed->. deep/.git/x",
		  git_folder(".git/"), git_folder("bare/"), git_folder("fixture/"),
		  git_folder("real/store/"), git_folder("bare/tree/.git/")));
	shell("git add fixture/HEAD only/HEAD");
	outer = rig.work;
	begin();
	OK(walk());
	ROLES(".git:G outer:N bare/x:G bare/own:GN bare/tree:W bare/tree/x: bare/tree/.git:G "
	      "fixture:Fh x:F "
	      "only:h loose: in:W real/store:G common:G deep: :");
	WAYS("way:d fixed:f");
	put(".git/index=damaged");
	begin();
	OK(walk());
	ROLES("fixture:G only:");
}

Test(walk, the_users_settings_count_without_a_repository_and_in_one_inside)
{
	put_in(rig.top_fd, "home/.gitconfig=[a],url=~/../work/anywhere,b=near");
	put(git_folder("in/.git/"));
	put("in/f/HEAD in/f/commondir=. in/g/HEAD");
	shell("git -C in add f/HEAD g/HEAD");
	begin();
	OK(walk());
	ROLES("in/near:N near: in/f:Fh in/g:h");
	put("-in");
	begin();
	OK(walk());
	SAME(marks(), "anywhere:N");
}

Test(walk, links_that_steer_are_followed_to_their_end)
{
	put("a/second->../z z/third->../end .claude->a plain->unused fixture/l->../fixed");
	begin();
	OK(survey_mark(&survey, "fixture", ROLE_FIXTURE));
	OK(survey_checkout(&survey, rig.work_fd, NULL, &rig.why));
	strings_fini(&survey.links);
	OK(strings_add(&survey.links, "z/third") ?: strings_add(&survey.links, "a/second") ?:
	   strings_add(&survey.links, ".claude") ?: strings_add(&survey.links, "plain") ?:
	   strings_add(&survey.links, "fixture/l"));
	OK(survey_follow_links(&survey));
	SAME(marks(), "a:S end:S fixed:S fixture:F z:S");
}

Test(walk, a_guide_leads_only_to_its_paths_and_to_sensitive_folders)
{
	AUTO_STRINGS struct strings guide = { 0 };

	put("a/b/l->x a/l->x a/other/l->x all/deep/l->x .claude/deep/l->x not/l->x zz/l->x "
	    "state/l->x");
	OK(strings_add(&guide, "a/b/l") ?: strings_add(&guide, "all") ?: strings_add(&guide, "state"));
	begin();
	survey.guide = &guide;
	OK(survey_mark(&survey, "state", ROLE_STATE));
	OK(survey_checkout(&survey, rig.work_fd, NULL, &rig.why));
	SAME(sorted(&survey.links), ".claude/deep/l a/b/l a/l all/deep/l");
}

Test(walk, it_goes_128_folders_deep_and_passes_over_those_that_are_closed_or_gone)
{
	static const int errors[] = { EACCES, ENOENT, EIO };

	world.remembers_git = true;
	put(spelt("%sl->x %sl->x", repeated("d/", 128), repeated("d/", 129)));
	begin();
	OK(walk());
	SAME(sorted(&survey.links), spelt("%sl", repeated("d/", 128)));
	EACH(error, errors) {
		begin();
		mishap_plan((struct mishap){ "openat", 2, *error, .name = "d" });
		IS(walk(), *error == EIO ? ERR_SYS : ERR_NONE);
		SAME(complaint(),
		     *error == EIO ? "cannot examine WORK/d/d: Input/output error" : "");
	}
	mishap_plan((struct mishap){ "git", 1, EIO });
	IS(walk(), ERR_CLOSED);
	SAME(complaint(), "cannot read git's settings: git failed");
}

Test(walk, no_failure_costs_a_path_its_role)
{
	world.remembers_git = true;
	put(spelt("%s%sf/HEAD f/commondir=. .envrc=s/a CLAUDE.md->real", git_folder(".git/"),
		  git_folder("in/.git/")));
	shell("git add f/HEAD");
	outer = rig.work;
	expect_no_role_lost(walk, "calloc strdup tree_list", ENOMEM);
	put("-f -in -.git d/.envrc=s/b");
	outer = NULL;
	expect_no_role_lost(walk, ALLOCATIONS, ENOMEM);
}
