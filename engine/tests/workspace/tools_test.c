/* The user's installs, settings and caches, as they enter a box's plan. */
#include "box/tools/mirrors.h"
#include "box/tools/tools.h"
#include "tests/workspace/stand_ins.h"

#define ELF "=\177ELF@755"
#define BEGIN "-----BEGIN^CERTIFICATE-----"
#define END "-----END^CERTIFICATE-----"

static struct box box;
static struct policy policy;
static struct run_folder run;
static struct job_context context;
/* Of the next box. */
static const char *excluded = "", *cached = "", *shown = "", *credentials = "";

static void drop_box(void)
{
	if (!box.context)
		return;
	strings_fini(&box.shown);
	strings_fini(&box.cached);
	strings_fini(&box.to_keep);
	strings_fini(&box.lent);
	strings_fini(&box.excluded);
	strings_fini(&box.tool_variables);
	strings_fini(&box.workspace.credentials);
	box_root_fini(&box.root);
	buf_fini(&box.caches);
	fd_drop(&box.home_fd);
	fd_drop(&box.caches_fd);
	box.context = NULL;
}

static void close_box(void)
{
	drop_box();
	strings_fini(&policy.presets);
	strings_fini(&policy.box.cache);
	excluded = cached = shown = credentials = "";
	context.can_mediate = false;
}

static void new_box(void)
{
	AUTO_STRINGS struct strings folders = { 0 };

	drop_box();
	put_in(rig.run_fd, "-home -layers home/");
	box = (struct box){ &context,
			    { &policy, &run },
			    .caches_fd = -1,
			    .earlier_fd = -1,
			    .home_fd = tree_open_folder(rig.run_fd, "home") };
	run.fd = rig.run_fd;
	stpcpy(stpcpy(run.path, rig.state), "/run");
	stpcpy(stpcpy(box.home, rig.top), "/home");
	stpcpy(box.home_given, box.home);
	stpcpy(box.state, rig.state);
	stpcpy(box.workspace_path, rig.work);
	box_root_init(&box.root);
	fill(&box.excluded, excluded);
	fill(&box.cached, cached);
	fill(&box.workspace.credentials, credentials);
	fill(&folders, shown);
	IS(box_root_place(&box.root, BOX_PRIVATE, "", box.home) ||
		   box_root_place(&box.root, BOX_WORKSPACE, "", rig.work),
	   0);
	for (size_t i = 0; i < folders.count; i++)
		IS(box_root_place(&box.root, BOX_SHOWN, "", folders.items[i]), ERR_NONE);
}

/* What has been added to the plan. */
static const char *plan(void)
{
	static const char *const kinds[] = {
		"shown", "link", "", "private", "", "install", "warm"
	};
	const char *all = said();

	for (const struct box_mount *mount = box.root.mounts;
	     mount < box.root.mounts + box.root.mount_count; mount++)
		if (*mount->source)
			all = spelt("%s%s %s%s\n", all, kinds[mount->kind],
				    path_within(mount->target, rig.top) ?: mount->target,
				    mount->kind == BOX_LINK || mount->kind == BOX_WARM
					    ? spelt(" from %s", mount->source)
					    : "");
	for (size_t i = 0; i < box.root.replaced.file_count; i++)
		all = spelt("%s%s is %s\n", all, box.root.replaced.files[i].path,
			    buf_text(&box.root.replaced.files[i].content));
	if (box.root.hidden.count > 0)
		all = spelt("%shidden %s\n", all, sorted(&box.root.hidden));
	return plain(spelt("%s%s", all, files_in(box.home_fd)));
}
#define PLANNED(work) (new_box(), SWEPT(work) ? plan() : (said(), failure()))

static const char *at(const char *path)
{
	return spelt("%s/%s", rig.top, path);
}

static const char *install(const char *folder)
{
	const char *path = at(folder);

	return PLANNED(box_show_install(&box, path, &rig.why));
}

static const char *program(const char *file)
{
	const char *path = at(file);

	return PLANNED(box_show_program(&box, path, &rig.why));
}

CASES(tools, close_box)

CASE(one_is_shown_less_its_credentials)
{
	put_in(rig.top_fd, "c[1]/conda-meta/history c[1]/bin/.env c[1]/envs/x c[1]/etc/d/a.key "
			   "c[1]/etc/cert.pem c[1]/lib/deep.key "
			   "c[1]/.condarc=token:^x,a:^b, c[1]/etc/npmrc=a=b, c[1]/conf->../out "
			   "c[1]/versions/v->.. out/b.key "
			   "c[1]/x/ c[1]/etc/file");
	IS(tree_write(rig.top_fd, "c[1]/x/uv-receipt.toml", BYTES("https://a:b@h.test")), ERR_NONE);
	SWEEP(install("c[1]/bin"),
	      "install c[1]\n"
	      "private c[1]/envs\n"
	      "TOP/c[1]/.condarc is a: b\n"
	      "\n"
	      "hidden TOP/c[1]/bin/.env TOP/c[1]/conda-meta/history TOP/c[1]/etc/d/a.key\n",
	      .quiet = true, .spared = "openat");
	put_in(rig.top_fd,
	       "home/.local/bin/ home/.local/share/uv/tools/t/ home/.local/lib->../../out "
	       "home/.local/pipx/venvs| home/.local/pipx/shared/");
	IS(tree_write(rig.top_fd, "home/.local/share/uv/tools/t/uv-receipt.toml",
		      BYTES("https://a:b@h.test")),
	   0);
	cached = "/home/.local/pipx/shared";
	SWEEP(install("home/.local/bin"),
	      "install home/.local/bin\n"
	      "link home/.local/lib from TOP/out\n"
	      "install home/.local/share/uv/tools\n"
	      "install out\n"
	      "TOP/home/.local/share/uv/tools/t/uv-receipt.toml is https://h.test\n"
	      "hidden TOP/out/b.key\n",
	      .quiet = true, .spared = "openat");
	pretence = (struct pretence){ { at("home/.local/bin") }, W_OK };
	HAS(install("home/.local/bin"), "shown home/.local/bin\n");
	pretence.closed_to = R_OK;
	IS(!strstr(install("home/.local/bin"), ".local/bin"), true);
}

CASE(a_folder_is_known_by_its_place_its_neighbours_or_its_programs)
{
	put_in(rig.top_fd,
	       "home/.cargo/bin/ home/.rustup/ home/.cargo/other/ home/bin/x home/lib/ p/sbin/ "
	       "p/lib/ p/etc/ p/other/ "
	       "v/bin/ v/pyvenv.cfg=a project/.git/ project/lib/ project/bin/x=#!/bin/sh@755 "
	       "lone/a" ELF " lone/b" ELF
	       " empty/ short/a=\177EL@755 plain/a=\177ELF folder/a/ rust/ home/.yarn/bin/");
	SAME(install("home/.cargo/bin"), "install home/.cargo/bin\ninstall home/.rustup\n");
	IS(setenv("RUSTUP_HOME", at("rust"), 1), 0);
	SAME(install("home/.cargo/bin"), "install home/.cargo/bin\ninstall rust\n");
	SAME(install("p/sbin"), "install p/lib\ninstall p/sbin\n");
	SAME(install("v/bin"), "install v/bin\nshown v/pyvenv.cfg\n");
	SWEEP(install("lone"), "install lone\n", .quiet = true, .spared = "openat|fstatat");

	static const char *const unknown[] = { "home/.cargo/other",
					       "home/bin",
					       "p/other",
					       "project/bin",
					       "empty",
					       "short",
					       "plain",
					       "folder",
					       "absent" };

	EACH(folder, unknown)
		SAME(install(*folder), "");
	put_in(rig.top_fd, "project/bin/x" ELF);
	SAME(install("project/bin"), "install project/bin\n");
	put_in(rig.top_fd, numbered("lone/#->a ", 254));
	SAME(install("lone"), "install lone\n");
	put_in(rig.top_fd, "lone/more->a");
	SAME(install("lone"), "");
	excluded = "/p/sbin";
	SAME(install("p/sbin"), "");
}

CASE(the_way_that_the_path_spells_it_is_linked)
{
	put_in(rig.top_fd, "p/bin/ p/lib/ whole->p only/bin->../p/bin via->only "
			   "home/.cargo/bin->../../p/bin nothing/x to->nothing "
			   "m/node_modules/a/bin/x s/tool" ELF " s/script=#!/bin/sh@755");
	SWEEP(install("whole/bin"), "install p/bin\ninstall p/lib\nlink whole from TOP/p\n",
	      .quiet = true, .spared = "openat");
	SWEEP(install("only/bin"), "link only/bin from TOP/p/bin\ninstall p/bin\ninstall p/lib\n",
	      .quiet = true, .spared = "openat");
	HAS(install("via/bin"), "\nlink via/bin from TOP/p/bin\n");
	SAME(install("home/.cargo/bin"), "link home/.cargo/bin from TOP/p/bin\ninstall p/bin\n");
	SAME(install("to"), "");
	shown = "/p /whole/other";
	SAME(install("whole/bin"), "link whole/bin from TOP/p/bin\n");
	SAME(install("p/bin"), "");
	shown = "/p /whole";
	SAME(install("whole/bin"), "");
	shown = "/p /only/bin/in";
	SAME(install("only/bin"), "");
	shown = "/p";
	cached = "/whole";
	SAME(install("whole/bin"), "");
	SWEEP(program("m/node_modules/a/bin/x"), "install m/node_modules\n", .quiet = true,
	      .spared = "openat");
	SWEEP(program("s/tool"), "shown s/tool\n", .quiet = true, .spared = "openat|fstatat");
	SAME(program("s/script"), "");
}

static const char *settings(const char *project)
{
	const struct tool_settings row = { "~/.rc", { SCRUB_INI }, .project = project };

	return PLANNED(box_carry_settings(&box, &row, &rig.why));
}

static const char *replaced(void)
{
	const char *path = at("rc");

	return PLANNED(
		box_replace_settings(&box, path, &(struct scrub_rules){ SCRUB_INI }, &rig.why));
}

CASE(they_come_without_credentials_and_with_only_the_certificates_that_they_name)
{
	put_in(rig.top_fd, spelt("home/.rc=a=b,token=x,cafile=~/ca,cert=%s/ca,cainfo=%s/"
				 "empty,cafile=%s/ca,cafile=~/hidden,",
				 rig.top, rig.top, rig.work));
	put_in(rig.top_fd, "home/ca=key" BEGIN ",A," END "key" BEGIN "B-x" BEGIN "C" END BEGIN);
	put_in(rig.top_fd, "ca=" BEGIN END " empty work/ca=" BEGIN END);
	put_in(rig.top_fd, "home/hidden=" BEGIN END " home/other=" BEGIN END);
	put(".npmrc=c=d,cafile=~/other, link->.npmrc");
	excluded = "/home/hidden";
	credentials = ".npmrc link";
	SWEEP(settings(".npmrc"),
	      "your settings trust TOP/ca, which is not in the box; --read shows it\n"
	      ".rc=a=b,cafile=~/ca,cert=TOP/ca,cainfo=TOP/empty,cafile=WORK/ca,cafile=~/"
	      "hidden,c=d,cafile=~/other,@600 "
	      "ca=-----BEGIN^CERTIFICATE-----,A,-----END^CERTIFICATE-----,-----BEGIN^CERTIFICATE---"
	      "--C-----END^CERTIFICATE-----,@600",
	      .quiet = true, .spared = "alloc|openat|fstat");
	put_in(rig.top_fd, "home/.rc->../rc rc=a=b,");
	SAME(settings("link"), ".rc=a=b,@600");
	credentials = "";
	SAME(settings(".npmrc"), ".rc=a=b,@600");
	SAME(replaced(), "");
	for (int i = 0; i < 2; i++) {
		excluded = i ? "/rc" : "/home/.rc";
		SAME(settings(NULL), "");
	}
	excluded = "";
	put_in(rig.top_fd, "rc=a=b,token=x,");
	SWEEP(replaced(), "TOP/rc is a=b\n\n", .quiet = true);
	put_in(rig.top_fd, "rc=a=PRIVATE^KEY-----,");
	SAME(settings(NULL), "TOP/home/.rc is not in the box: it is malformed, is not UTF-8, or "
			     "holds a private key\n");
	HAS(replaced(), "a private key\nTOP/rc is \n");
}

static const char *warmed(const char *presets, const char *home, bool on_image)
{
	fill(&policy.presets, presets);
	new_box();
	put_in(box.home_fd, home);
	box.image.root[0] = on_image ? '/' : '\0';
	return SWEPT(box_warm_caches(&box, &rig.why))
		       ? plain(spelt("%s; %s", plan(), joined(&box.tool_variables)))
		       : failure();
}

CASE(a_preset_starts_from_the_users_downloads)
{
	put_in(rig.top_fd, "home/.npm/_cacache/a home/.cache/pnpm home/.cache/pip/ mod/cache/vcs/ "
			   "home/in/ pnpm/store/");
	SAME(warmed("", "", false), "; ");
	excluded = "/home/.npm/_cacache/a /elsewhere";
	SWEEP(warmed("other npm", "", false),
	      "warm home/.npm/_cacache from TOP/home/.npm/_cacache\n"
	      "hidden TOP/home/.npm/_cacache/a\n"
	      ".config/pnpm/rc=,store-dir=TOP/home/.local/share/pnpm/store,@600; "
	      "pnpm_config_store_dir=TOP/home/.local/share/pnpm/store",
	      .quiet = true, .lesser = "a\n; pnpm|pnpm/; |rc=@600; ", .spared = "malloc");
	HAS(warmed("npm", ".config/pnpm/rc=store-dir=mine", false),
	    "\n.config/pnpm/rc=store-dir=mine; ");
	HAS(warmed("npm", ".config/pnpm/rc=a=b", false), "\n.config/pnpm/rc=a=b,store-dir=");
	HAS(warmed("npm", ".config/pnpm/rc->x", false), "\n.config/pnpm/rc->x; ");
	IS(setenv("GOMODCACHE", at("mod"), 1) || setenv("PIP_CACHE_DIR", at("mod"), 1), 0);
	SAME(warmed("go-proxy", "", false),
	     "warm mod from TOP/mod\nprivate mod/cache/vcs\n; GOMODCACHE=TOP/mod");
	SAME(warmed("go-proxy", "", true),
	     "a box on an image does not start from your download caches; --cache keeps its own\n"
	     "; GOMODCACHE=TOP/home/go/pkg/mod");
	SAME(warmed("pypi", "", false), "warm home/.cache/pip from TOP/mod\n"
					"; PRE_COMMIT_HOME=TOP/home/.cache/pre-commit");
	IS(setenv("GOMODCACHE", rig.work, 1), 0);
	SAME(warmed("go-proxy", "", false), "; GOMODCACHE=TOP/home/go/pkg/mod");
	IS(setenv("GOMODCACHE", at("home/in"), 1), 0);
	cached = "/home/in";
	SAME(warmed("go-proxy", "", false), "; GOMODCACHE=TOP/home/in");
	put(".pre-commit-config.yaml");
	SAME(warmed("", "", true), "; PRE_COMMIT_HOME=TOP/home/.cache/pre-commit");
}

static const char *mirrors(void)
{
	AUTO_STRINGS struct strings rules = { 0 }, origins = { 0 };

	return SWEPT(box_preset_mirrors("crates", &rig.why, &rules, &origins)) ? lines_of(&origins)
									       : failure();
}

static const char *preset_rules(void)
{
	AUTO_STRINGS struct strings rules = { 0 };

	return SWEPT(box_preset_rules("crates", &rig.why, &rules)) ? lines_of(&rules) : failure();
}

CASE(a_preset_has_all_its_mirrors_or_is_refused)
{
	put_in(rig.top_fd, "home/.cargo/config.toml=index='https://a.test'");
	SAME(preset_rules(), "a.test:443\n");
	put_sized(rig.top_fd, "home/.cargo/config.toml", MIB + 1);
	HAS(preset_rules(), "limit: the preset crates: TOP/home/.cargo/config.toml is too long");
}

CASE(a_preset_follows_its_own_mirrors_but_none_that_the_project_names)
{
	put_in(rig.top_fd,
	       "home/.cargo/config=[ "
	       "home/.yarnrc=registry=https://other.test work/c=index='https://project.test'");
	IS(tree_write(rig.top_fd, "home/.cargo/config.toml",
		      BYTES("index=['https://$X/', 'https://a.test', 'https://a.test']")),
	   0);
	IS(setenv("CARGO_REGISTRIES_A_INDEX", "sparse+https://b.test/", 1) ||
		   setenv("GOPROXY", "https://other.test", 1) ||
		   setenv("GOFLAGS", "https://other.test", 1),
	   0);
	SWEEP(mirrors(),
	      "b.test:443, from CARGO_REGISTRIES_A_INDEX\n"
	      "a.test:443, from TOP/home/.cargo/config.toml\n",
	      .spared = "alloc|strndup",
	      .complaints = "out of memory|the preset crates: cannot read TOP/home/.cargo");
	IS(unsetenv("CARGO_REGISTRIES_A_INDEX"), 0);
	put_in(rig.top_fd, "home/.cargo/config.toml->../../work/c");
	SAME(mirrors(), "");
	IS(chdir(".."), 0);
	HAS(mirrors(), "project.test");
	IS(chdir("/") || setenv("CARGO_HOME", at("home/.cargo"), 1) || setenv("HOME", "/absent", 1),
	   0);
	HAS(mirrors(), "project.test");
}

static const char *with_caches(const char *paths, const char *stored, const char *home)
{
	fill(&policy.box.cache, paths);
	new_box();
	put_in(rig.top_fd, "-state/caches");
	put_in(rig.top_fd, stored);
	put_in(box.home_fd, home);
	IS(box_root_place(&box.root, BOX_LINK, "", at("link")), ERR_NONE);

	const bool is_done = SWEPT(box_add_caches(&box, &rig.why));

	fd_drop(&box.caches_fd);
	if (!is_done)
		return plain(failure());
	return plain(
		spelt("%s; keeps %s; lent %s", plan(), joined(&box.to_keep), joined(&box.lent)));
}

static const char *stored_as(const char *path)
{
	AUTO_BUF struct buf name = { 0 };

	box_add_as_name(&name, rig.work);
	box_add_as_name(&name, at(path));
	return spelt("state/caches%s/%s", buf_text(&name), path_last_name(path));
}

CASE(a_folder_is_mounted_and_a_file_is_lent)
{
	AUTO_BUF struct buf name = { 0 };

	box_add_as_name(&name, spelt("/%%%s", repeated("n", 397)));
	SAME(buf_text(&name),
	     spelt("/%%2F%%25%s%%/%%%s%%/%%nn", repeated("n", 194), repeated("n", 201)));
	SAME(with_caches("", "", ""), "; keeps ; lent ");
	SAME(files_at(rig.top_fd, "state/caches"), "absent");
	put_in(rig.top_fd, "home/folder/ home/file shown/there/ work/file");
	shown = "/shown";
	SWEEP(with_caches("~/folder ~/file ~/new ~/slash/ ~/d/had ~/again /work/new /shown/there",
			  spelt("%s=old %s/", stored_as("home/d/had"), stored_as("home/again")),
			  "d/had/x"),
	      "private home/again\n"
	      "private home/folder\n"
	      "private home/slash\n"
	      "private shown/there\n"
	      "private work/new\n"
	      "d/had=old; keeps TOP/home/file TOP/home/new TOP/home/d/had; lent TOP/home/d/had",
	      .quiet = true, .spared = "fstatat|openat",
	      .complaints = "cannot make TOP/state/caches/|cannot make the cache for|cannot make "
			    "room for|cannot put the cached");
	IS(box.shares_caches, false);
	SAME(files_at(rig.top_fd, "state/caches"),
	     "%TOP%2Fwork/%TOP%2Fhome%2Fagain/again/ %TOP%2Fwork/%TOP%2Fhome%2Fd%2Fhad/had=old "
	     "%TOP%2Fwork/%TOP%2Fhome%2Ffile/@700 %TOP%2Fwork/%TOP%2Fhome%2Ffolder/@700 "
	     "%TOP%2Fwork/%TOP%2Fhome%2Ffolder/folder/@700 %TOP%2Fwork/%TOP%2Fhome%2Fnew/@700 "
	     "%TOP%2Fwork/%TOP%2Fhome%2Fslash/@700 %TOP%2Fwork/%TOP%2Fhome%2Fslash/slash/@700 "
	     "%TOP%2Fwork/%TOP%2Fshown%2Fthere/@700 %TOP%2Fwork/%TOP%2Fshown%2Fthere/there/@700 "
	     "%TOP%2Fwork/%TOP%2Fwork%2Fnew/@700 %TOP%2Fwork/%TOP%2Fwork%2Fnew/new/@700");
	SAME(box.root.mounts[1].source, at(stored_as("home/again")));
	NEXT_MISHAP("flock", 1, EAGAIN);
	(void)with_caches("~/new", "", "");
	IS(box.shares_caches, true);
	context.can_mediate = true;
	(void)with_caches("~/new", "", "");
	IS(box.shares_caches, true);
	HAS(with_caches("~/d/new", "", "d"), "sys: cannot put the cached TOP/home/d/new into");

	static const struct {
		const char *paths, *objection;
	} rows[] = {
		{ "~", "all of the home" },
		{ "/work", "all of the home" },
		{ "../../../../proc/x", "makes that folder" },
		{ "../../../../sys/x", "makes that folder" },
		{ "~/a ~/a/b", "overlaps" },
		{ "~/a/b ~/a", "overlaps" },
		{ "/link/x", "through a link" },
		{ "/shown/absent", "does not exist" },
		{ "file", "a single file" },
	};

	EACH(row, rows) {
		HAS(with_caches(row->paths, "", ""), "refused: cannot cache ");
		HAS(complaint(), row->objection);
	}
}

static const char *kept_caches(const char *job)
{
	AUTO_STRINGS struct strings lines = { 0 };

	fill(&policy.box.cache, "~/a");
	new_box();
	put_in(rig.top_fd, spelt("-state/caches %s=old", stored_as("home/a")));
	IS(box_add_caches(&box, &rig.why), ERR_NONE);
	put_in(box.home_fd, job);
	if (*job == ' ')
		strings_fini(&box.lent);
	return SWEPT(box_keep_caches(&box, &lines))
		       ? spelt("%s%s", lines_of(&lines),
			       strrchr(files_at(rig.top_fd, "state/caches"), '/'))
		       : failure();
}

CASE(what_the_job_left_of_a_lent_file_is_kept_unless_it_is_a_link)
{
	SWEEP(kept_caches("a=new"), "/a=new", .quiet = true,
	      .lesser = "was not cached: Input/output error\n/a=old|was not cached: Cannot",
	      .complaints = "Input/output");
	SAME(kept_caches("-a"), "/");
	SAME(kept_caches(" -a"), "/a=old");
	SWEEP(kept_caches("a->/"),
	      "TOP/home/a was not cached: it is neither a file nor a folder\n/a=old", .quiet = true,
	      .lesser = "not cached: ");
	SAME(kept_caches("-a a/x"), "TOP/home/a was not cached: Not a directory\n/a=old");
}
