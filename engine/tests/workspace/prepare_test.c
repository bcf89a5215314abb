/* What a new box gets of the checkout, and what is kept from it. */
#include "changes/workspace/preparation.h"
#include "tests/workspace/stand_ins.h"

#define CERTIFICATE "-----BEGIN^CERTIFICATE-----"

static struct strings let_in, shut_out, hidden, steering;
static const char *workspace_path, *state_path;
static bool lists_files;

static void close_lists(void)
{
	strings_fini(&let_in);
	strings_fini(&shut_out);
	strings_fini(&hidden);
	strings_fini(&steering);
	workspace_path = state_path = NULL;
	lists_files = false;
}

static const char *prepared(void)
{
	struct workspace_request request = request_for("next");
	AUTO_FD int run_fd = request.run_fd;
	struct workspace workspace = { 0 };

	request.path = workspace_path ?: rig.work;
	request.state_folder = state_path ?: rig.state;
	request.let_in = &let_in;
	request.shut_out = &shut_out;
	request.hidden = &hidden;
	request.steering[WORKSPACE_STEERING_LISTS - 1] = &steering;
	if (!SWEPT(workspace_prepare(&request, &rig.why, &workspace)))
		return failure();
	paths_sort(&workspace.left_out);
	workspace_say(&workspace, "--include");

	const char *outcome =
		spelt("%s%s", said(), lists_files ? files_at(run_fd, START_TREE) : "");

	for (size_t i = 0; lists_files && i < workspace.mount_count; i++) {
		const struct workspace_mount *mount = &workspace.mounts[i];

		outcome = spelt("%s\n%d %s at %s %s %s", outcome, mount->kind, mount->source,
				mount->target, mount->upper ?: "-", mount->work ?: "-");
	}
	workspace_fini(&workspace);
	return plain(outcome);
}

CASES(prepare, close_lists)

SLOW_CASE(a_credential_stays_out_unless_it_only_looks_like_one)
{
	put(".env a/.env/pyvenv.cfg b/.env/x c/.ssh/pyvenv.cfg a/cert.pem=" CERTIFICATE
	    " b/cert.pem=x "
	    "c/cert.pem=" CERTIFICATE ",PRIVATE^KEY a/my.pem=" CERTIFICATE " a/pip.conf=x "
	    "c/pip.conf=password=x d/pip.conf/x a/config=password=x "
	    ".bundle/config=password=x e/config=password=x e/HEAD e/objects/ e/refs/ "
	    "f/config=password=x f/HEAD "
	    "f/objects/ g/config=password=x g/HEAD g/refs/ h/config=password=x h/objects/ h/refs/ "
	    "other=password=x state/x secret");
	IS(tree_write(rig.work_fd, "b/pip.conf", BYTES("https://a:b@h.test/")), ERR_NONE);
	put_sized(rig.work_fd, "f/pip.conf", 4 * MIB + 1);
	state_path = spelt("%s/state", rig.work);
	fill(&hidden, "/work/secret");
	SAME(prepared(), "credential files left out of the box (--include PATH lets one in):\n"
			 "  .bundle/config\n"
			 "  .env\n"
			 "  a/my.pem\n"
			 "  b/.env\n"
			 "  b/cert.pem\n"
			 "  b/pip.conf\n"
			 "  c/.ssh\n"
			 "  c/cert.pem\n"
			 "  c/pip.conf\n"
			 "  e/config\n"
			 "  f/pip.conf\n"
			 "also left out of the box:\n"
			 "  secret (holds a secret)\n"
			 "  state (Postern's state)\n");
}

CASE(paths_and_patterns_let_in_and_shut_out)
{
	lists_files = true;
	put(".env x.key y.key a*.key .ssh/id .ssh/other .ssh/d/deep.pub .ssh/d/no .aws/d/x .aws/y "
	    ".gnupg/x l.pem->x.key "
	    "dir/z.key via->dir docs/x d/docs/x top d/top #x d/y build/x d/build");
	fill(&let_in, ".env// a*.key .ssh/id *.pub .aw[s] l.pem via/z.key x.k?y none*");
	fill(&shut_out, "docs ./top #x /work/d/y build/ absent");
	SWEEP(prepared(),
	      "credential files left out of the box (--include PATH lets one in):\n"
	      "  .gnupg\n"
	      "  .ssh/d/no\n"
	      "  .ssh/other\n"
	      "  y.key\n"
	      "excluded from the box, though git's history shows what was committed:\n"
	      "  #x\n"
	      "  build\n"
	      "  d/docs\n"
	      "  d/y\n"
	      "  docs\n"
	      "  top\n"
	      "include none* matches no credential file of the workspace\n"
	      "exclude absent matches no file of the workspace\n"
	      ".aws/d/x= .aws/y= .env= .ssh/d/deep.pub= .ssh/id= a*.key= d/build= d/top= "
	      "dir/z.key= l.pem->x.key via->dir x.key=\n"
	      "0 TOP/state/next/workspace/tree at WORK - -",
	      .lesser = "  .ssh\n|  .ssh/d\n",
	      .complaints = "cannot make the private copy of WORK|cannot open the workspace");
}

CASE(a_wrong_request_is_refused)
{
	static const char *const absent[] = { "absent",  "..",    ".",         "d/..",
					      "../home", "/home", "../work/.." };
	static const char *const unfit[] = { "!x", "./", "/work", "..", "../x", "." };

	put("d/");
	EACH(path, absent) {
		fill(&let_in, *path);
		SAME(prepared(),
		     plain(spelt("refused: cannot let in %s: there is no such file in WORK",
				 let_in.items[0])));
	}
	fill(&let_in, "!*");
	HAS(prepared(), "refused: cannot let in !*: a pattern names");
	fill(&let_in, "");
	EACH(pattern, unfit) {
		fill(&shut_out, *pattern);
		SAME(prepared(), plain(spelt("refused: cannot exclude %s: a pattern names files in "
					     "WORK, and starts with no !",
					     shut_out.items[0])));
	}
	for (size_t i = 0; i < 3; i++) {
		workspace_path = (const char *[]){ "/", "work", spelt("%s/x", rig.state) }[i];
		HAS(prepared(), " cannot be a workspace; name");
	}
}

CASE(a_credential_that_head_holds_byte_for_byte_comes_in)
{
	put("same.key=1,2, crlf.key=1,2, longer.key=1 shorter.key=12 other.key=1 cr.key=1 "
	    ".ssh/same=1 .ssh/other=1 "
	    ".aws/other=1 link.key->same.key pip.conf=password=x gone.key=1 was-folder.key/x "
	    "plain=1");
	shell("git init -q --template= . && git add -A && git commit -qm A && rm -r was-folder.key "
	      "&& "
	      "touch was-folder.key added.key 'line\nend.key' && git add -A");
	put("crlf.key=1\r,2\r, longer.key=12 shorter.key=1 other.key=2 cr.key=\r1 .ssh/other=2 "
	    ".ssh/new .aws/other=2 "
	    "new.key -gone.key");
	/* Whatever fails, no more comes in. */
	SWEEP(prepared(),
	      "credential files left out of the box (--include PATH lets one in):\n"
	      "  .aws\n"
	      "  .ssh/new\n"
	      "  .ssh/other\n"
	      "  added.key\n"
	      "  cr.key\n"
	      "  line\n"
	      "end.key\n"
	      "  longer.key\n"
	      "  new.key\n"
	      "  other.key\n"
	      "  shorter.key\n"
	      "  was-folder.key\n",
	      .lesser = "  same.key\n|  crlf.key\n|  pip.conf\n|  link.key\n|  .ssh\n|  "
			".ssh/same\n|also left out",
	      .spared = "openat|fstat|mkdirat|create|write|tree_list|unlinkat|renameat");
	fill(&shut_out, ".git");
	HAS(prepared(), "  same.key\n");
}

static void put_large(const char *paths)
{
	for (struct cursor rest = cursor_of_text(paths); rest.left > 0;)
		put_sized(rig.work_fd, text_of(cursor_field(&rest, ' ')), 129 * MIB);
}

SLOW_CASE(of_a_borrowed_tree_only_credentials_and_working_folders_are_touched)
{
	lists_files = true;
	put(".gitignore=node_modules,out,env,vendor,site-packages,conda,.pnpm,.cache,big src/a "
	    "plain/a .npmrc pipe| "
	    "src/out/small/a src/out/file src/out/.bin/d/a src/out/d/small/a "
	    "src/out/d/node_modules/p/a "
	    "src/out/d/node_modules/tmp/a src/out/d/vendor/p/a "
	    "node_modules/p/tmp/a node_modules/p/@750 node_modules/p/d/.env "
	    "node_modules/p/node_modules/.c/a "
	    "node_modules/.c/a node_modules/.file node_modules/cache/a node_modules/caches/a "
	    "node_modules/tmp/a "
	    "node_modules/temp/a node_modules/.bin/a node_modules/.pnpm/a node_modules/.store/a "
	    "node_modules/.bun/a "
	    "node_modules/.deno/a node_modules/.git/HEAD node_modules/.big/part/a "
	    "node_modules/.big/d/deep/a "
	    "env/pyvenv.cfg env/p/a conda/conda-meta/ conda/p/a vendor/p/a site-packages/p/a "
	    ".pnpm/p/a .pnpm/tmp/a "
	    ".cache/p/a");
	put_large("src/out/big src/out/d/big src/out/d/node_modules/big src/out/d/vendor/big "
		  "node_modules/.vite/big "
		  "node_modules/.big/d/big env/big conda/big vendor/big site-packages/big "
		  ".pnpm/big .cache/big big");
	SAME(prepared(),
	     "credential files left out of the box (--include PATH lets one in):\n"
	     "  .npmrc\n"
	     "  node_modules/p/d/.env\n"
	     "also left out of the box:\n"
	     "  node_modules/.vite (a cache too big to copy)\n"
	     ".cache/p/a= .cache/p/opaque| .env| .env.local| .envrc| "
	     ".gitignore=node_modules,out,env,vendor,site-packages,conda,.pnpm,.cache,big .npmrc| "
	     ".pnpm/tmp/a= .pnpm/tmp/opaque| node_modules/.big/part/a= "
	     "node_modules/.big/part/opaque| node_modules/.c/a= node_modules/.c/opaque| "
	     "node_modules/.vite| node_modules/cache/a= node_modules/cache/opaque| "
	     "node_modules/caches/a= node_modules/caches/opaque| node_modules/p/@750 "
	     "node_modules/p/d/.env| node_modules/temp/a= node_modules/temp/opaque| "
	     "node_modules/tmp/a= node_modules/tmp/opaque| pipe| plain/a= plain/opaque| src/a= "
	     "src/out/d/node_modules/tmp/a= src/out/d/node_modules/tmp/opaque| src/out/d/small/a= "
	     "src/out/d/small/opaque| src/out/small/a= src/out/small/opaque|\n"
	     "2 WORK at WORK TOP/state/next/workspace/tree TOP/state/next/workspace/work");
	SAME(files_at(rig.top_fd, "state/next/workspace/trial"),
	     "upper/@700 view/@700 view/opaque| whiteout| work/@700");
}

/* The overlay's upper layer, over a tree of which "src/out" is borrowed. */
static const char *sealed(size_t big_outputs)
{
	struct workspace_request request = request_for("next");
	AUTO_FD int run_fd = request.run_fd;
	struct preparation p = { &request, &rig.why, .start = START_EMPTY, .real_fd = rig.work_fd,
				 .big_outputs = (unsigned)big_outputs };

	put_in(run_fd, "tree/src/ tree/plain/ tree/file");
	p.tree_fd = tree_open_folder(run_fd, "tree");
	p.start.git_folder = strdup("");
	buf_add_text(&p.path, rig.work);
	fill(&p.borrowed, "/work/src/out");

	const char *outcome = SWEPT(overlay_seal(&p))
				      ? spelt("%s; %u; %s", files_in(p.tree_fd), p.big_outputs,
					      joined(&p.result.left_out))
				      : failure();

	strings_fini(&p.borrowed);
	strings_fini(&p.withheld);
	strings_fini(&p.git_folders);
	strings_fini(&p.git_copies);
	workspace_fini(&p.result);
	start_fini(&p.start);
	buf_fini(&p.path);
	fd_drop(&p.tree_fd);
	return outcome;
}

CASE(no_failure_leaves_a_credential_showing_through)
{
	static const int errors[] = { ENOENT, EACCES, EIO };
	static const char *const outcomes[] = {
		"src/x.key|; 32; ", "src/out/d| src/x.key|; 32; src/out/d (cannot be searched",
		"sys: "
	};

	put("src/out/d/e/.env src/out/d/.git/HEAD src/x.key plain/x.key file");
	SWEEP(sealed(32),
	      ".env| .env.local| .envrc| .npmrc| file= plain/opaque| src/out/d/e/.env| src/x.key|; "
	      "32; ",
	      .quiet = true, .lesser = "src/out/d/.git (unreadable)");
	NEXT_MISHAP("fstatat", 1, EIO, .name = "plain");
	SAME(sealed(32), "sys: ");
	put("-src/out/d/.git");
	for (size_t i = 0; i < COUNT_OF(errors); i++) {
		NEXT_MISHAP("openat", 1, errors[i], .name = "d");
		HAS(sealed(32), outcomes[i]);
	}
	put("src/out/.c/a src/out/small/a");
	put_large("src/out/d/e/big");
	SAME(sealed(30), ".env| .env.local| .envrc| .npmrc| file= plain/opaque| src/out/.c/a= "
			 "src/out/.c/opaque| src/out/d/e/.env| src/out/small/a= "
			 "src/out/small/opaque| src/x.key|; 32; ");
	put("-src/out/d");
	SWEEP(sealed(31),
	      ".env| .env.local| .envrc| .npmrc| file= plain/opaque| src/out/.c/a= "
	      "src/out/.c/opaque| src/out/small/a= src/out/small/opaque| src/x.key|; 31; ",
	      .quiet = true, .spared = "fstatat|openat|tree_list|alloc");
	put(spelt("-src/out src/out/%s.env", repeated("d/", 126)));
	HAS(sealed(32), "d/.env|");
	put(spelt("src/out/%s.env", repeated("d/", 127)));
	HAS(sealed(32), "d/d (cannot be searched for credentials)");
}

static const char *tried(void)
{
	struct workspace_request request = request_for("next");
	AUTO_FD int run_fd = request.run_fd;

	put_in(run_fd, START_FOLDER "/");
	return SWEPT(overlay_is_possible(&(struct preparation){ &request }) ? ERR_NONE : ERR_SYS)
		       ? files_at(run_fd, START_FOLDER "/trial")
		       : "no";
}

CASE(without_an_overlay_all_is_copied)
{
	SWEEP(tried(), "upper/@700 view/@700 view/opaque| whiteout| work/@700", .quiet = true);
	put(".gitignore=i");
	put_sized(rig.work_fd, "i", 17 * MIB);
	SWEEP(prepared(), "", .lesser = "an overlay cannot");
	pretence.trials_fail = true;
	SAME(prepared(),
	     "an overlay cannot be mounted here, so the ignored files were copied too\n");
}

CASE(the_files_that_steer_later_runs_are_noted_by_lasting_paths)
{
	AUTO_START struct start start = START_EMPTY;
	AUTO_BUF struct buf path = { 0 };

	fill(&steering, "/a b");
	IS(strings_addf(&steering, "/proc/self/fd/%d", rig.work_fd) ||
		   strings_addf(&steering, "/dev/fd/%d", rig.top_fd) ||
		   strings_add(&steering, "/dev/fd/99") || strings_add(&steering, "/dev/stdin"),
	   0);

	AUTO_FD int input = dup(0);

	IS(dup2(rig.tree_fd, 0), 0);
	SAME(prepared(), "");
	IS(dup2(input, 0), 0);

	AUTO_FD int run_fd = tree_open_folder(rig.top_fd, "state/next");

	IS(start_load(run_fd, &rig.why, &start) || workspace_path_of(run_fd, &rig.why, &path), 0);
	SAME(plain(start.policy_file), "TOP/a//\n"
				       "//WORK/b//\n"
				       "//WORK//\n"
				       "//TOP//\n"
				       "////\n"
				       "//TOP/state/run/workspace/tree//\n"
				       "//");
	SAME(buf_text(&path), rig.work);
	put_in(rig.top_fd, "gone/");
	IS(chdir("../gone") || rmdir("../gone"), 0);
	HAS(prepared(), "memory: cannot make the private copy");
}
