/* The files wall's table: what a box is prepared from, searched for secrets, limited and told. */
#include "base/say.h"
#include "box/parts.h"
#include "secrets/secrets.h"
#include "tests/workspace/stand_ins.h"
#include "wall/scope.h"

#include <sys/resource.h>

static struct policy policy;
static struct run_folder run;
static struct view view;
static struct wall wall;
static struct job_request request;
static struct job_context context;
static struct strings sources;
static void *self;

static bool has_image, has_own_sockets, sends_requests, pulls_image;
static uint64_t kills;
static err_t cgroup_errors[2], scope_error;

static err_t step(const char *name, struct why *why)
{
	note("%s", name);
	return strikes("step", name) ? FAIL(why, ERR_LIMIT, "%s failed", name) : ERR_NONE;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,misc-unused-parameters) */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* clang-format off */
WRAP(struct secrets *, secrets_of, (const struct job *job)) { return NULL; }
WRAP(const struct strings *, secrets_source_files, (const struct secrets *secrets)) { return &sources; }
WRAP(err_t, secrets_settle, (struct secrets *secrets, const char *workspace, const char *state, struct why *why)) { return step("settle", why); }
WRAP(err_t, secrets_check_file, (const struct secrets *secrets, const char *name, struct cursor text, struct why *why)) { return step(name, why); }
WRAP(err_t, box_root_hide_closed, (struct box_root *root, struct why *why)) { return step("hide", why); }
WRAP(err_t, box_use_image, (struct box *box, struct why *why)) { return step("use image", why); }
WRAP(void, box_drop_image, (struct box *box)) { note("drop image"); buf_fini(&box->pull_requests); }
WRAP(void, box_check_command, (struct box *box)) { note("check command"); }
WRAP(void, box_meter_why, (int fd, uint64_t bytes, struct why *why)) { why_format(why, "disk"); }
WRAP(void, box_cgroup_remove, (struct box_cgroup *cgroup)) { note("remove cgroup"); }
WRAP(uint64_t, box_cgroup_kills, (const struct box_cgroup *cgroup)) { return kills; }
WRAP(err_t, box_cgroup_join, (const struct box_cgroup *cgroup, pid_t pid, struct why *why)) { return step("join", why); }
WRAP(err_t, scope_start, (pid_t pid, struct scope *out)) { return note("scope"), scope_error; }
/* clang-format on */

WRAP(void, journal_event, (struct job * job, const char *type, const struct buf *fields))
{
	__auto_type const error_of = world.error_of;

	world.error_of = NULL;
	note("%s%s", type, fields_of(fields));
	world.error_of = error_of;
}

WRAP(err_t, secrets_check_tree,
     (const struct secrets *secrets, const char *path, const char *shown_as,
      const struct strings *left_out, struct why *why))
{
	const char *name = spelt("search %s as %s less", path, shown_as);

	for (size_t i = 0; left_out && i < left_out->count; i++)
		name = spelt("%s %s", name, left_out->items[i]);
	return step(name, why);
}

WRAP(err_t, box_root_add_system, (struct box_root * root))
{
	TRY(box_root_place(root, BOX_SHOWN, "/etc", "/etc"));
	return box_root_place(root, BOX_SHOWN, "/usr", "/usr");
}

WRAP(err_t, box_open_image, (struct box * box, struct why *why))
{
	box->image.root[0] = has_image ? '/' : '\0';
	if (sends_requests)
		buf_add_u8(&box->pull_requests, 1);
	box->image_pulled = pulls_image;
	return step("open image", why);
}

WRAP(err_t, box_home_furnish, (struct box * box, struct why *why))
{
	const struct box_mount layer = { BOX_INSTALL, "/lower", "/layer", "/upper", "/work" };

	TRY(box_root_add(&box->root, &layer));
	TRY(strings_addf(&box->root.hidden, "%s/read/hidden", rig.top));
	TRY(strings_add(&box->tool_variables, "A=b"));
	return view_add_file(&box->root.replaced, spelt("%s/read/replaced", rig.top), BYTES(""));
}

WRAP(err_t, landlock_probe, (struct why * why, struct landlock_support *out))
{
	out->own_unix_sockets = has_own_sockets;
	return ERR_NONE;
}

WRAP(err_t, box_cgroup_make,
     (struct box_cgroup * cgroup, struct box_cgroup_limits limits, struct why *why))
{
	const err_t err = cgroup_errors[0];

	cgroup_errors[0] = cgroup_errors[1];
	note("cgroup %u %u", (unsigned)(limits.memory_bytes >> 20), (unsigned)limits.tasks);
	return err ? FAIL(why, err, "none") : ERR_NONE;
}

WRAP(err_t, box_meter_start,
     (const struct strings *folders, uint64_t bytes, struct why *why, pid_t *pid, int *alarm_fd))
{
	for (size_t i = 0; i < folders->count; i++)
		note("measure %s", folders->items[i]);
	*pid = 8;
	*alarm_fd = dup(STDERR_FILENO);
	return step("meter", why);
}

WRAP(int, prlimit, (pid_t pid, int resource, const struct rlimit *new, struct rlimit *old))
{
	if (old)
		*old = (struct rlimit){ 1, 20 * MIB };
	if (new)
		note("limit %s of %d to %lu and %lu",
		     resource == RLIMIT_NPROC ? "processes"
		     : resource == RLIMIT_AS  ? "memory"
					      : "files",
		     pid, new->rlim_cur, new->rlim_max);
	return strikes("prlimit", "") ? -1 : 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,misc-unused-parameters) */

static void drop_box(void)
{
	if (self)
		files_wall.free(self);
	self = NULL;
}

static void close_wall(void)
{
	drop_box();
	strings_fini(&sources);
	strings_fini(&policy.secrets);
	strings_fini(&policy.password_files);
	strings_fini(&policy.box.read);
	strings_fini(&policy.box.cache);
	strings_fini(&policy.box.exclude);
	strings_fini(&view.hidden);
	policy = (struct policy){ 0 };
	request = (struct job_request){ 0 };
	has_image = sends_requests = pulls_image = false;
	cgroup_errors[0] = cgroup_errors[1] = ERR_NONE;
}

static bool prepares(void)
{
	drop_box();
	put_in(rig.run_fd, "-workspace -home -stage -" CHANGES_PATCH " -" SAVED_SUMMARY);
	run = (struct run_folder){ rig.run_fd, "job" };
	stpcpy(stpcpy(run.path, rig.state), "/run");
	context = (struct job_context){ .request = &request,
					.policy = &policy,
					.run = &run,
					.state_folder = rig.state,
					.wall = &wall,
					.view = &view };
	(void)noted();
	return SWEPT(files_wall.prepare(&context, &rig.why, &self));
}

static const char *prepared(void)
{
	const bool is_done = prepares();
	const char *told = said();
	const char *outcome = is_done ? spelt("%s%.25s; %s", noted(), told,
					      sorted(&((struct box *)self)->workspace.left_out))
				      : failure();

	drop_box();
	return outcome;
}

static const char *described(void)
{
	AUTO_BUF struct buf fields = { 0 };

	return SWEPT(files_wall.describe(self, &fields)) ? fields_of(&fields) : failure();
}

static err_t guard(UNUSED struct box_tenant *tenant, UNUSED struct view *guarded)
{
	return step("guard", &rig.why);
}

static err_t furnish(UNUSED struct box_tenant *tenant, UNUSED struct box *box, struct why *why)
{
	return step("furnish", why);
}

CASES(files_wall, close_wall)

CASE(all_that_the_job_can_read_is_searched_for_secrets_less_what_is_hidden)
{
	put_in(rig.top_fd, "work/.env work/out work/source work/password work/hidden read/source "
			   "read/hidden read/replaced "
			   "home/.local/state/postern->../../../work/usual work/usual/");
	fill(&sources, "/work/source /read/source /read");
	fill(&policy.password_files, "/absent /work/password");
	fill(&view.hidden, "/work/hidden");
	fill(&policy.box.read, "/read");
	fill(&policy.box.cache, "~/cache/");
	fill(&policy.box.exclude, "out");
	SAME(prepared(), "settle\n"
			 "open image\n"
			 "hide\n"
			 "use image\n"
			 "check command\n"
			 "credential files left out; hidden (holds a secret) password (holds a "
			 "secret) source (holds a secret) usual (holds a secret)");
	fill(&policy.secrets, "A");
	request.for_wall = &(struct box_tenant){ guard, furnish };
	SWEEP(prepared(),
	      "settle\n"
	      "open image\n"
	      "guard\n"
	      "furnish\n"
	      "hide\n"
	      "search WORK as WORK less .git/config .env out source\n"
	      "search TOP/state/run/home as TOP/home less\n"
	      "search TOP/state/caches/%TOP%2Fwork/%TOP%2Fhome%2Fcache/cache as "
	      "TOP/state/caches/%TOP%2Fwork/%TOP%2Fhome%2Fcache/cache less\n"
	      "search TOP/read as TOP/read less source hidden replaced\n"
	      "search TOP/state/run/workspace/tree as WORK less\n"
	      "search /etc as /etc less\n"
	      "search /upper as /layer less\n"
	      "TOP/read/replaced\n"
	      "use image\n"
	      "check command\n"
	      "credential files left out; hidden (holds a secret) password (holds a secret) source "
	      "(holds a secret) usual (holds a secret)",
	      .spared = "openat|fstat|create|write|tree_list|fd_random|renameat|unlinkat|flock",
	      .lesser = "/home/postern",
	      .complaints = "out of memory|cannot make a folder in TOP/state/run");
	has_image = true;
	fill(&policy.box.read, "/");
	HAS(prepared(),
	    "less state home work work/source read/source read read/hidden read/replaced\n");
	IS(!strstr(prepared(), "search /etc") && !strstr(prepared(), "check command"), true);
}

CASE(a_resumed_box_takes_the_earlier_ones_workspace)
{
	struct workspace_request earlier = request_for("postern/runs/first");
	struct workspace made = { 0 };

	put("a");
	IS(workspace_prepare(&earlier, &rig.why, &made) || setenv("XDG_STATE_HOME", rig.state, 1) ||
		   chdir("../home"),
	   0);
	workspace_fini(&made);
	put_in(earlier.run_fd, START_TREE "/a=job");
	put_in(rig.top_fd, "state/postern/runs/other/events.jsonl");
	fd_drop(&earlier.run_fd);
	fill(&policy.secrets, "A");
	request.resume = "first";
	IS(prepares(), true);
	SAME(noted(), "settle\n"
		      "open image\n"
		      "hide\n"
		      "search WORK as WORK less .git/config\n"
		      "search TOP/state/run/workspace/tree as "
		      "TOP/state/postern/runs/first/workspace/tree less\n"
		      "search TOP/state/run/home as TOP/state/run/home less\n"
		      "search TOP/state/run/workspace/tree as WORK less\n"
		      "search /etc as /etc less\n"
		      "search /upper as /layer less\n"
		      "TOP/read/replaced\n"
		      "use image\n"
		      "check command\n");
	SAME(said(), "carried over 1 unapplied change\n");
	SAME(described(), " workspace:WORK shown:0 cached:0 resumes:first resumes_run:");
	NEXT_MISHAP("flock", 1, EWOULDBLOCK, true);
	HAS(prepared(), "refused: ");
	NEXT_MISHAP("step", 1, EIO,
		    .name = spelt("search %s/run/workspace/tree as %s", rig.state, rig.state));
	HAS(prepared(), "limit: search");
	IS(context.exit_code, EXIT_USAGE);
	request.resume = "other";
	SAME(prepared(), "refused: \"other\" was no box, so there is nothing to resume");
	IS(context.exit_code, EXIT_USAGE);
	NEXT_MISHAP("malloc", 1, ENOMEM);
	SAME(prepared(), "memory: out of memory");
	IS(context.exit_code, 0);
}

CASE(outside_sockets_are_hidden_only_where_nothing_else_keeps_them_off)
{
	for (int i = 0; i < 4; i++) {
		has_own_sockets = i == 1;
		policy.allow_unix_sockets = i == 2;
		fill(&policy.box.cache, i == 3 ? "~/cache/" : "");
		policy.limits.disk_bytes = MIB;
		NEXT_MISHAP("flock", 1, EAGAIN);
		IS(prepares(), true);

		const struct box *box = self;

		IS(context.private_view->hides_outside_sockets, i == 0);
		SAME(plain(spelt("%s %s %s %s", context.folder, context.trust_folder,
				 box->root.stage, box->root.trust_folder)),
		     "WORK /postern TOP/state/run/stage /postern");
		IS(box->root.temporary_bytes == MIB && !context.discarded &&
			   !context.fetched_in_vain,
		   true);
	}

	struct box *box = self;

	SWEEP(described(), " workspace:WORK shown:0 cached:1", .quiet = true);
	stpcpy(box->workspace.commit, "ab");
	stpcpy(box->image.digest, "digest");
	stpcpy(policy.box.image, "name");
	box->image.root[0] = '/';
	SAME(described(), " workspace:WORK commit:ab dirty:0 shown:0 cached:1 image:name "
			  "image_digest:digest image_pulled:0");
}

static const char *limits_prepared(struct limits wanted, err_t first, err_t scope, err_t second)
{
	struct box_limits limits = BOX_LIMITS_EMPTY;

	cgroup_errors[0] = first;
	cgroup_errors[1] = second;
	scope_error = scope;
	(void)SWEPT(box_limits_prepare(&limits, &wanted, &rig.why));
	return spelt("%s%.60s", noted(), failure());
}

CASE(a_limit_is_enforced_or_refused)
{
	const struct limits least = { .memory_bytes = 16 * MIB,
				      .process_memory_bytes = 16 * MIB,
				      .disk_bytes = MIB,
				      .processes = 1 };

	SAME(limits_prepared((struct limits){ .processes = 1 }, 0, 0, 0), "none: ");
	SAME(limits_prepared(least, 0, 0, 0), "cgroup 16 0\nnone: ");
	HAS(limits_prepared((struct limits){ .memory_bytes = 16 * MIB - 1 }, 0, 0, 0),
	    "at least 16MiB");
	HAS(limits_prepared((struct limits){ .process_memory_bytes = 16 * MIB - 1 }, 0, 0, 0),
	    "at least 16MiB");
	HAS(limits_prepared((struct limits){ .disk_bytes = MIB - 1 }, 0, 0, 0), "at least 1MiB");
	pretence.trials_fail = true;
	SAME(limits_prepared((struct limits){ 0 }, 0, 0, 0), "none: ");
	SAME(limits_prepared(least, ERR_REFUSED, 0, 0),
	     "cgroup 16 2\nscope\ncgroup 16 2\nnone: none");
	SAME(limits_prepared(least, ERR_REFUSED, ERR_SYS, 0),
	     "cgroup 16 2\n"
	     "scope\n"
	     "refused: the limit on memory cannot be enforced: none. Start");
	SAME(limits_prepared((struct limits){ .processes = 1 }, ERR_SYS, 0, 0),
	     "cgroup 0 2\n"
	     "refused: the limit on processes cannot be enforced for root:");
	policy.limits.disk_bytes = 1;
	HAS(prepared(), "at least 1MiB");
	policy.wall = WALL_VM;
	HAS(prepared(), "check command");
}

/* Any other may come to hold work, so only collecting its changes can give it up. */
CASE(rm_gives_up_at_the_start_only_a_box_whose_pull_failed)
{
	static const struct {
		bool sends_requests, pulls_image, fails, in_vain;
	} rows[] = {
		{ false, false, false, false }, { false, false, true, false },
		{ true, true, false, false },   { true, true, true, false },
		{ true, false, true, true },
	};

	EACH(row, rows)
		for (int rm = 0; rm < 2; rm++) {
			sends_requests = row->sends_requests;
			pulls_image = row->pulls_image;
			policy.box.rm = rm;
			if (row->fails)
				NEXT_MISHAP("step", 1, EIO, .name = "open image");
			IS(prepares(), !row->fails);
			IS(context.fetched_in_vain, row->in_vain);
			IS(context.discarded, row->in_vain && rm);
		}
}

static const char *limited(void)
{
	struct box_limits *limits = &((struct box *)self)->limits;

	box_limits_fini(limits);
	(void)noted();
	return SWEPT(files_wall.built(self, &rig.why)) ? noted() : failure();
}

static const char *collected(const char *job)
{
	AUTO_STRINGS struct strings lines = { 0 };

	put_in(rig.run_fd, job);
	return SWEPT(files_wall.collect(self, &rig.why, &lines))
		       ? spelt("%s%s%s", noted(), lines_of(&lines),
			       context.discarded ? "discarded" : "")
		       : failure();
}

CASE(limits_are_set_on_init_and_what_they_did_is_told)
{
	wall.init_pid = 5;
	IS(prepares(), true);
	SAME(limited(), "join\n");
	IS(files_wall.explain_stop(self, false, &rig.why), 0);
	policy.box.rm = true;
	SAME(collected(""),
	     "file.patch sha256:e3b0 bytes:0 files:0 added:0 removed:0 ignored:0 omitted:0\n"
	     "no files changed\n"
	     "discarded");
	policy.limits = (struct limits){ .memory_bytes = 16 * MIB,
					 .process_memory_bytes = 32 * MIB,
					 .disk_bytes = MIB,
					 .processes = 3 };
	IS(prepares(), true);
	SWEEP(limited(),
	      "limit processes of 5 to 4 and 4\n"
	      "limit memory of 5 to 20971520 and 20971520\n"
	      "limit files of 5 to 1048576 and 1048576\n"
	      "join\n"
	      "measure TOP/state/run/home\n"
	      "measure TOP/state/run/workspace/tree\n"
	      "measure /upper\n"
	      "meter\n",
	      .complaints = "cannot set the job's limits|out of memory|meter failed|join failed");
	IS(context.alarm_fd, ((struct box *)self)->limits.alarm_fd);
	wall.unix_sockets = UNIX_SOCKETS_MEDIATED;
	HAS(limited(), "processes of 5 to 5 and 5\n");
	IS(files_wall.explain_stop(self, true, &rig.why), EXIT_LIMIT);
	SAME(complaint(), "disk");
	kills = 1;
	IS(files_wall.explain_stop(self, false, &rig.why), EXIT_LIMIT);
	HAS(complaint(), "ran out of memory");
	context.quarantined = true;
	SAME(collected(""),
	     "memory.kill count:1 limit_bytes:16777216\n"
	     "signal 9 to 8\n"
	     "file.patch sha256:e3b0 bytes:0 files:0 added:0 removed:0 ignored:0 omitted:0\n"
	     "the limit on memory killed 1 process; it is 16.0 MiB, and --memory raises it\n"
	     "no files changed\n"
	     "not removed, because it was quarantined\n");
	files_wall.tick(self);
	kills = 3;
	context.quarantined = false;
	SAME(collected(SAVED_APPLYING),
	     "memory.kill count:2 limit_bytes:16777216\n"
	     "file.patch sha256:e3b0 bytes:0 files:0 added:0 removed:0 ignored:0 omitted:0\n"
	     "the limit on memory killed 3 processes; it is 16.0 MiB, and --memory raises it\n"
	     "no files changed\n"
	     "not removed, because it holds unapplied work\n");
	policy.box.rm = false;
	SWEEP(collected(""),
	      "file.patch sha256:e3b0 bytes:0 files:0 added:0 removed:0 ignored:0 omitted:0\n"
	      "the limit on memory killed 3 processes; it is 16.0 MiB, and --memory raises it\n"
	      "no files changed\n",
	      .lesser = "file.patchdamaged|reads 0|keeps its git folder",
	      .complaints = "out of memory", .spared = "openat|fstat");
	(void)limited();
	drop_box();
	SAME(noted(), "drop image\nsignal 9 to 8\nremove cgroup\n");
}
