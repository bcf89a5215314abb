/* How git and the collector are started, and what is made of their answers. */
#include "base/channel.h"
#include "base/say.h"
#include "changes/binary_text.h"
#include "changes/checkout.h"
#include "changes/collector.h"
#include "job/part.h"
#include "tests/workspace/stand_ins.h"

#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <zlib.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
err_t real_git_run(const struct git_call *, const char *const *,
		   struct why *) __asm__("__real_git_run");
err_t real_collector_ask(int, uint8_t, struct cursor, struct why *) __asm__("__real_collector_ask");
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static int exit_status;
static err_t run_error;
static const char *errors = "";

static err_t pretend_git(const struct confinement *confinement, const struct child_plan *plan,
			 int *status)
{
	char input[8] = "";

	for (char *const *word = plan->argv; *word; word++)
		note("%s", *word);
	for (char *const *variable = plan->envp; *variable; variable++)
		note("%s", *variable);
	IS(read(plan->streams[0], input, sizeof input - 1) >= 0, true);
	note("input %s, %u and %u GiB", input, (unsigned)(plan->max_file_bytes >> 30),
	     (unsigned)(plan->max_data_bytes >> 30));
	if (confinement)
		note("as %s:%s", confinement->helper == HELPER_GIT ? "git" : "collector",
		     grants_of(confinement));
	IS(dprintf(plan->streams[1], "answer") > 0 && dprintf(plan->streams[2], "%s", errors) >= 0,
	   true);
	*status = exit_status;
	return run_error;
}

static const char *ran(struct git_call call)
{
	AUTO_BUF struct buf output = { 0 };
	const bool is_done =
		(call.output = &output, call.git_folder = "g", pretence.run = pretend_git,
		 SWEPT(real_git_run(&call, (const char *[]){ "verb", NULL }, &rig.why)));
	const char *notes = noted();

	return is_done ? spelt("%s%s", notes, buf_text(&output)) : failure();
}

static void forget_ending(void)
{
	exit_status = 0;
	run_error = ERR_NONE;
}

CASES(git, forget_ending)

CASE(it_runs_with_nothing_switched_on_and_only_its_own_folders)
{
	static const char *const reads[] = { "r", "s", NULL };

	pretence = (struct pretence){ { "/usr", "/bin" }, X_OK };
	put("a/git=#!@755 b/git");
	IS(setenv("PATH", spelt("a::%s/b:%s/a", rig.work, rig.work), 1), 0);
	SWEEP(ran((struct git_call){ .reads = reads, .objects = "o", .input = BYTES("in") }),
	      "git\n"
	      "--no-pager\n"
	      "--no-optional-locks\n"
	      "--literal-pathspecs\n"
	      "-c\n"
	      "core.fsmonitor=\n"
	      "-c\n"
	      "core.hooksPath=/dev/null\n"
	      "-c\n"
	      "protocol.allow=never\n"
	      "-c\n"
	      "core.fsync=none\n"
	      "-c\n"
	      "core.bigFileThreshold=16m\n"
	      "-c\n"
	      "fastimport.unpackLimit=0\n"
	      "--git-dir=g\n"
	      "verb\n"
	      "LD_ORIGIN_PATH=WORK/a\n"
	      "LC_ALL=C\n"
	      "GIT_NO_LAZY_FETCH=1\n"
	      "GIT_ATTR_NOSYSTEM=1\n"
	      "GIT_ALLOC_LIMIT=1g\n"
	      "GIT_OBJECT_DIRECTORY=o\n"
	      "HOME=/dev/null\n"
	      "GIT_CONFIG_NOSYSTEM=1\n"
	      "input in, 2 and 3 GiB\n"
	      "as git: read:r read:s read:. write:g write:o/pack\n"
	      "answer",
	      .complaints = "cannot prepare to run git|cannot run WORK/a/git|out of memory|cannot "
			    "read the answer of git verb");
	HAS(ran((struct git_call){ .sets_modes = true }), "\nas collector: read:. write:g\nanswer");
	HAS(ran((struct git_call){ .trusted = true }), "NOSYSTEM=1\ninput , 2 and 3 GiB\nanswer");
	HAS(ran((struct git_call){ .as_user = true, .has_work_tree = true }),
	    "\n--work-tree=.\nverb\n");
	IS(setenv("XDG_CONFIG_HOME", "x", 1) || setenv("GIT_CONFIG_GLOBAL", "g", 1) ||
		   setenv("GIT_CONFIG_SYSTEM", "s", 1),
	   0);
	HAS(ran((struct git_call){ .as_user = true }),
	    "=1g\nHOME=TOP/"
	    "home\nXDG_CONFIG_HOME=x\nGIT_CONFIG_GLOBAL=g\nGIT_CONFIG_SYSTEM=s\nGIT_CONFIG_"
	    "NOSYSTEM=1\n"
	    "input , 2 and 0 GiB\nanswer");

	struct git_program git;

	IS(git_find(&rig.why, &git), ERR_NONE);
	SAME(plain(git.libraries), "WORK/a/../lib");
	IS(unsetenv("PATH"), 0);
	SAME(ran((struct git_call){ 0 }), "closed: git is needed on this machine; install it");
}

CASE(each_way_that_it_ends_is_explained)
{
	exit_status = 1 << 8;
	errors = "\none\ntwo\n";
	HAS(ran((struct git_call){ .may_say_no = true }), "answer");
	SAME(ran((struct git_call){ 0 }), "refused: git verb failed: one two");
	exit_status = 2 << 8;
	errors = repeated("x", 401);
	SAME(ran((struct git_call){ .may_say_no = true }),
	     spelt("refused: git verb failed: %.400s", errors));
	exit_status = EXIT_NO_WALL << 8;
	errors = "";
	SAME(ran((struct git_call){ 0 }), "closed: git verb failed: ");
	exit_status = SIGKILL;
	SAME(ran((struct git_call){ 0 }), "closed: git verb died of signal 9");
	run_error = ERR_LIMIT;
	SAME(ran((struct git_call){ 0 }), "limit: git verb took over 600 seconds");
}

static const char *collector_says(struct cursor answer)
{
	struct channel channel;
	int pair[2];

	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0);
	pretence.helper_fd = pair[0];
	channel_init(&channel, pair[1], COLLECT_MAX_MESSAGE_BYTES);
	channel_put(&channel, COLLECT_ANSWER, answer);
	IS(channel_drain(&channel, NULL, 0, clock_ms() + 1000), ERR_NONE);
	(void)SWEPT(real_collector_ask(rig.run_fd, COLLECT_ASK, BYTES(""), &rig.why));
	channel_fini(&channel);
	SAME(noted(), "end 7\n");
	return failure();
}

CASE(the_collector_writes_only_its_scratch_folder_and_a_stopped_jobs_tree)
{
	struct collector collector;

	IS(collector_init(&collector, rig.run_fd, false, &rig.why), ERR_NONE);
	SAME(grants_of(&collector.confinement), " read: write:workspace/scratch");
	IS(collector_init(&collector, rig.run_fd, true, &rig.why), ERR_NONE);
	collector_add_earlier(&collector, rig.run_fd);
	SAME(grants_of(&collector.confinement),
	     " read: write:workspace/scratch write:workspace/tree read: write:workspace/tree");
	SAME(collector_says(BYTES("\0")), "none: ");
	SAME(collector_says(BYTES("\6no")), "refused: no");
	SAME(collector_says(BYTES("\10odd")), "closed: odd");
	SAME(collector_says(BYTES("")), "closed: postern-collect died, or took over 30 minutes");
}

/* What status and the command after it say; NULL fails. */
static const char *answers[2];
static size_t answered;

static err_t answer_git(const struct git_call *call, UNUSED const char *const *words,
			struct why *why)
{
	const char *answer = answers[answered++];

	buf_add_cursor(call->output, bytes_of(answer ?: "partly"));
	return answer ? ERR_NONE : FAIL(why, ERR_REFUSED, "no");
}

static const char *checkout_with(const char *status, const char *next)
{
	answers[0] = status;
	answers[1] = next;
	answered = 0;
	world.git = answer_git;

	const struct checkout checkout = checkout_read(&(struct repository){ rig.work }, ".", true);

	return spelt("%s%s", checkout.commit, checkout.dirty ? " dirty" : "");
}

CASE(a_checkout_is_clean_only_if_that_can_be_shown)
{
	put("there");
	SAME(checkout_with("# branch.oid ab%00# branch.head x%00", "H a%00S absent%00"), "ab");
	SAME(checkout_with("# branch.oid (initial)%00", ""), "");
	SAME(checkout_with(spelt("# branch.oid %s%%00", repeated("a", 65)), ""), "");
	SAME(checkout_with("# branch.oid ab%00? x%00#%00", ""), "ab dirty");
	SAME(checkout_with("# branch.oid ab%00", NULL), "ab dirty");
	SAME(checkout_with("", "S there%00"), " dirty");
	SAME(checkout_with("", "h absent%00"), " dirty");
	SAME(checkout_with("", "Sxabsent%00"), " dirty");
	SAME(checkout_with(NULL, "ab\n"), "ab dirty");
	SAME(checkout_with(NULL, NULL), " dirty");
}

static void add_block(struct buf *patch, const char *kind, struct cursor bytes, size_t line_bytes)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxy"
				     "z!#$%&()*+-;<=>?@^_`{|}~";
	uint8_t packed[512] = { 0 };
	uLongf size = sizeof packed - 4;

	REQUIRE(compress(packed, &size, bytes.at, bytes.left) == Z_OK);
	buf_addf(patch, "%s %zu\n", kind, bytes.left);
	for (size_t at = 0; at < size; at += line_bytes) {
		const size_t count = size - at < line_bytes ? size - at : line_bytes;

		buf_add_u8(patch, (uint8_t)digits[9 + count]);
		for (const uint8_t *four = packed + at; four < packed + at + count; four += 4) {
			const uint32_t value = (uint32_t)four[0] << 24 |
					       (uint32_t)(four[1] << 16 | four[2] << 8 | four[3]);

			for (uint32_t unit = 85 * 85 * 85 * 85; unit > 0; unit /= 85)
				buf_add_u8(patch, (uint8_t)digits[value / unit % 85]);
		}
		buf_add_u8(patch, '\n');
	}
	buf_add_u8(patch, '\n');
}

static const char *text_found(const char *kind, const char *new, size_t line_bytes, size_t most)
{
	AUTO_BUF struct buf patch = { 0 }, found = { 0 };

	add_block(&patch, kind, bytes_of(new), line_bytes);
	add_block(&patch, "literal", BYTES("gone"), 52);
	buf_add_text(&patch, "diff --git");

	struct cursor rest = buf_view(&patch);
	bool is_whole = false;

	if (!SWEPT((is_whole = binary_text_add(&rest, most, &found), buf_status(&found))))
		return failure();
	SAME(text_of(rest), "diff --git");
	return spelt("%s%s", buf_text(&found), is_whole ? "" : "cut");
}

CASE(lines_and_long_stretches_of_a_binary_file_are_shown)
{
	static const size_t line_bytes[] = { 1, 26, 27, 52 };

	EACH(count, line_bytes)
		SAME(text_found("literal",
				"four\nthr\nf%00o%00ur\r ~\t~\n%01eleven.....%7Ftwelve......%1Fnot "
				"a line\nlast",
				*count, 999),
		     "-gone\n+four\n+four\n+ ~\t~\n+twelve......\n+last\n");
	SWEEP(text_found("delta", "%80%01%7F%05first%91ab%FFcdefghi%03sec%03ond%80%04more", 52,
			 999),
	      "-gone\n+first\n+second\n+more\n", .quiet = true);
	SAME(text_found("literal", spelt("%stail", repeated("%00", 40000)), 52, 999),
	     "-gone\n+tail\n");
	SAME(text_found("literal", "four\nfive\n", 52, 12), "-gone\n+four\ncut");
	SAME(text_found("literal", "four\nfive\n", 52, 13), "-gone\n+four\n+five\ncut");

	AUTO_BUF struct buf found = { 0 };
	struct cursor rest = BYTES("literal x\nabc\nno block");

	IS(binary_text_add(&rest, 9, &found) && found.len == 0, true);
	SAME(text_of(rest), "no block");
}
