/* The names of a protected path, and what must be pinned on the way to it. */
#include "tests/support/trial/machine.h"
#include "wall/protected.h"

static struct protected_search search;
static struct strings names;
static int refusal = EACCES;

/* As another user, who may write only in folders called `open`. */
static bool as_stranger(struct call *call)
{
	if (call_is(call, "geteuid"))
		return call_gives(call, 1);
	return call_is(call, "access") &&
	       call_gives(call, call_is(call, "access /open") ? 0 : -refusal);
}

static bool as_owner(struct call *call)
{
	return call_is(call, "access") && call_gives(call, -EACCES);
}

static const char *joined(const struct strings *list)
{
	static struct buf text;

	buf_truncate(&text, 0);
	for (size_t i = 0; i < list->count; i++)
		buf_addf(&text, "%s%s", i ? " " : "", list->items[i]);
	return buf_text(&text);
}

static void forget(void)
{
	protected_search_fini(&search);
	strings_fini(&names);
	search = (struct protected_search){ 0 };
}

static err_t find(const char *path)
{
	return protected_find(&search, path, PROTECTED_IF_CHANGEABLE, &cause, &names);
}

static const struct {
	const char *path;
	int refusal; /* 0 for the owner */
	const char *names, *pins;
} paths[] = {
	{ "/a/file", 0, "/a/file", "/a" },
	{ "//a/./b/../b//", 0, "/a/b", "/a /a/b" },
	{ "/a/near/file", 0, "/a/file", "/a /a/near /a/b" },
	{ "/a/far/../file", 0, "/a/file", "/a /a/far /a/b" },
	{ "/", 0, "/", "" },
	{ "/a/absent", 0, "", "/a" },
	{ "/a/file/below", 0, "", "/a" },
	{ "/a/dangling", 0, "", "/a /a/dangling" },
	{ "/a/file", EACCES, "", "" },
	{ "/a/file", EROFS, "", "" },
	{ "/a/file", ETXTBSY, "/a/file", "/a" },
	{ "/a/open", EACCES, "/a/open", "" },
	{ "/a/open/c/file", EACCES, "/a/open/c/file", "/a/open/c" },
	{ "/a/open/../file", EACCES, "", "" },
	{ "/a/open/file", EACCES, "/a/open/file", "" },
};

TRIAL(protected, each_step_that_the_user_could_rename_is_pinned, .machine = true,
      .rows = COUNT_OF(paths), .sweeps = true, .survived = "access")
{
	lay_out("/a/file /a/b/ /a/near>b/.. /a/far>/a/b /a/dangling>absent /a/open/c/file "
		"/a/open/file");
	refusal = paths[trial_row].refusal;
	trial_stand_in = refusal ? as_stranger : as_owner;
	if (SUCCEEDS(find(paths[trial_row].path)) && !trial_struck(NULL)) {
		CHECK(WATCHED(find(paths[trial_row].path)) == ERR_NONE);
		CHECK_TEXT(joined(&names), paths[trial_row].names);
		CHECK_TEXT(joined(&search.pins), paths[trial_row].pins);
	}
	forget();
}

TRIAL(protected, it_follows_40_links_and_more_places_than_it_remembers, .machine = true)
{
	char words[32];

	lay_out("/0");
	for (unsigned i = 1; i <= 41; i++) {
		(void)snprintf(words, sizeof words, "/%u>%u", i, i - 1);
		lay_out(words);
	}
	CHECK(WATCHED(find("/40")) == ERR_NONE && names.count == 1);
	CHECK(WATCHED(find("/41")) == ERR_SYS);
	CHECK_SAID("cannot protect /41: Too many levels");
	for (unsigned i = 0; i < 400; i++) {
		(void)snprintf(words, sizeof words, i % 2 ? "/f%u/" : "/f%u", i % 200);
		lay_out(words);
		CHECK(WATCHED(find(words)) == ERR_NONE);
	}
	CHECK(names.count == 201 && search.pins.count == 141);
	forget();
}

/* Each link stands for a mount. Those called `no` lead to the file too, but their lines do not. */
static const char mounts[] = "1 0 8:1 / / rw\n"
			     "2 1 8:2 /users /home rw\n"
			     "3 1 8:2 / /disk rw\n"
			     "4 1 8:2 /users/a\\040b /odd\\134\\011\\377 rw\n"
			     "5 1 8:2 /users/a\\040b/key /key rw\n"
			     "6 1 8:3 /users /no1 rw\n"
			     "7 1 8:2 /users/a /no2/a rw\n"
			     "8 1 8:2 /other /no3 rw\n"
			     "9 1 8:2 /users /covered rw\n"
			     "10 1 8:2 /users /gone rw\n"
			     "11 1 8:2 /users /twin rw\n"
			     "12 1 8:2 /users /no4\n"
			     "13 1 8:2 /users /no5 rw\n";

TRIAL(protected, each_other_mount_of_the_file_is_a_name_for_it, .machine = true, .sweeps = true)
{
	lay_out("/home/ /twin/ /covered/ /disk/users>/home /no1>home /no2>home /no3>home /no4>home "
		"/no5>home /key");
	mount_memory("/home");
	mount_memory("/twin");
	CHECK(!mkdir("/home/a b", 0755) && put_text("/home/a b/key", ""));
	CHECK(!mkdir("/twin/a b", 0755) && put_text("/twin/a b/key", ""));
	CHECK(!mkdir("/home/other", 0755) && !mkdir("/home/other/a b", 0755));
	CHECK(put_text("/home/other/a b/key", "") && !symlink("home/a b", "/odd\\\t\377"));
	bind_over("/home/other", "/covered");
	bind_over("/home/a b/key", "/key");
	buf_add_text(&search.mountinfo, mounts);
	if (SUCCEEDS(find("/home/a b/key"))) {
		CHECK_TEXT(joined(&names),
			   "/home/a b/key /disk/users/a b/key /odd\\\t\377/key /key");
		CHECK(!FAILING("lstat /gone/a b/key", EACCES, find("/home/a b/key")));
		CHECK(!FAILING("lstat /gone/a b/key", ENOTDIR, find("/home/a b/key")));
	}
	forget();
}
