/*
 * The job's git folder is hostile, so the git that changes it is the job's own, started through the
 * command door. It reads the user's objects already, and needs only their ids.
 */
#include "live/heads.h"

#include "base/files.h"
#include "base/replace.h"
#include "base/text.h"
#include "changes/commits/sources.h"
#include "changes/commits/store.h"
#include "control/client.h"
#include "wire/json.h"

#include <fcntl.h>

enum { COMMAND_SECONDS = 120, MAX_WITHHELD = 1000, MAX_PACK_BYTES = 8 << 20 };

/* The files are in place by now, so only HEAD and the index move. */
static const char script[] =
	"old=$1 new=$2 branch=$3; shift 3\n"
	"g() { git -c core.hooksPath=/dev/null \"$@\"; }\n"
	"g update-ref refs/remotes/checkout/HEAD $new || exit 10\n"
	"for busy in rebase-merge rebase-apply MERGE_HEAD CHERRY_PICK_HEAD BISECT_LOG; do\n"
	"  [ ! -e \"$(g rev-parse --git-path $busy)\" ] || exit 11\n"
	"done\n"
	"head=$(g rev-parse -q --verify HEAD) to=$new\n"
	"if [ \"$head\" != \"$old\" ] && ! g merge-base --is-ancestor \"$head\" $new; then\n"
	"  [ -z \"$old\" ] || g merge-base --is-ancestor $old $new || exit 12\n"
	"  ! g merge-base --is-ancestor $new $head || exit 0\n"
	"  tree=$(g merge-tree --write-tree --no-messages $head $new) || exit 13\n"
	"  to=$(g commit-tree $tree -p $head -p $new -m \"Merge the workspace's newer commits\") ||"
	" exit 10\n"
	"  branch=\n"
	"fi\n"
	"g read-tree -m -i $head $to || g read-tree $to || exit 10\n"
	"own=$(g rev-parse -q --verify \"$branch\")\n"
	"if [ -n \"$branch\" ] && [ \"$own\" != \"$head\" ] && [ \"$own\" != \"$old\" ] &&\n"
	"  { [ -z \"$own\" ] || g merge-base --is-ancestor $own $new; }; then\n"
	"  g update-ref \"$branch\" $to && g symbolic-ref HEAD \"$branch\"\n"
	"else g update-ref -m 'postern sync' HEAD $to \"$head\"; fi || exit 10\n"
	"for path; do g update-index --skip-worktree -- \"$path\"; done; exit 0\n";

static const char *reason_of(uint64_t code)
{
	switch (code) {
	case 11:
		return "the job is in the middle of a rebase, merge or bisection";
	case 12:
		return "the job has commits on a history that you have left";
	case 13:
		return "they conflict with the job's";
	default:
		return "git failed in the box, or is not there";
	}
}

static void add_word(struct buf *json, const char *word)
{
	buf_add_text(json, ",");
	text_add_json(json, word);
}

/* Only those that the commits name anyway. */
static err_t list_withheld(const struct heads_request *request, const struct repository *user,
			   struct why *why, struct buf *out)
{
	static const char *const query[] = { "ls-files", "-z", "--cached", "--" };
	AUTO_STRINGS struct strings words = { 0 };

	for (size_t i = 0; i < COUNT_OF(query); i++)
		TRY(strings_add(&words, query[i]));
	for (size_t i = 0; i < request->withheld->count && i < MAX_WITHHELD; i++) {
		TRY(strings_addf(&words, "%s/%s", request->workspace, request->withheld->items[i]));
		if (!path_within(words.items[words.count - 1], user->top))
			strings_remove(&words, words.count - 1);
	}
	return words.count > COUNT_OF(query) ? user_git(user, (struct git_call){ .output = out },
							why, (const char *const *)words.items)
					     : ERR_NONE;
}

static void write_command(const char *top, const struct source *source, const struct id *head,
			  const char *branch, struct cursor withheld, struct buf *json)
{
	buf_addf(json, "{\"timeout_seconds\":%d,\"folder\":", COMMAND_SECONDS);
	text_add_json(json, top);
	buf_add_text(json, ",\"input\":");
	text_add_json(json, script);
	buf_add_text(json, ",\"argv\":[\"sh\",\"-c\",\"exec sh -s -- \\\"$@\\\" >/dev/null 2>&1\","
			   "\"postern-sync\"");
	add_word(json, source->head.text);
	add_word(json, head->text);
	add_word(json, branch);
	for (const char *path; cursor_string(&withheld, &path) == ERR_NONE;)
		add_word(json, path);
	buf_add_text(json, "]}");
}

/* ERR_REFUSED, with the reason, if the box did not follow. */
static err_t run_in_box(const struct heads_request *request, const struct buf *command,
			struct why *why)
{
	const struct control_request call = { request->run, "POST", "/v1/exec", buf_view(command) };
	AUTO_BUF struct buf reply = { 0 };
	unsigned status;
	uint64_t code;

	if (control_call(&call, why, &status, &reply) != ERR_NONE)
		return ERR_REFUSED;

	struct cursor lines = cursor_trim(buf_view(&reply)), last = lines;

	while (lines.left > 0)
		last = cursor_field(&lines, '\n');

	AUTO_JSON cJSON *end = json_or_null(last);

	if (!json_whole(json_member(end, "code"), UINT8_MAX, &code))
		code = 1;
	return code ? FAIL(why, ERR_REFUSED, "%s", reason_of(code)) : ERR_NONE;
}

/*
 * Before Linux 7.1 the box sees the user's objects through an overlay, which remembers that a name
 * was missing. So the new ones are handed in too. If that fails, the script says what it lacks.
 */
static void hand_objects_in(const struct heads_request *request, const struct repository *user,
			    const struct id *old, const struct id *head)
{
	AUTO_BUF struct buf range = { 0 }, pack = { 0 }, command = { 0 };
	struct why unsaid;

	buf_addf(&range, "%s\n", head->text);
	if (*old->text)
		buf_addf(&range, "^%s\n", old->text);

	const struct git_call call = { .input = buf_view(&range), .output = &pack };

	if (range.failed ||
	    USER_GIT(user, call, &unsaid, "pack-objects", "-q", "--revs", "--stdout") ||
	    pack.len > MAX_PACK_BYTES)
		return;
	buf_addf(&command, "{\"timeout_seconds\":%d,\"folder\":", COMMAND_SECONDS);
	text_add_json(&command, user->top);
	buf_add_text(&command, ",\"argv\":[\"git\",\"unpack-objects\",\"-q\"],\"input_base64\":\"");
	text_add_base64(&command, buf_view(&pack));
	buf_add_text(&command, "\"}");
	if (!command.failed)
		(void)!run_in_box(request, &command, &unsaid);
}

static err_t read_head(const struct repository *user, struct why *why, struct id *head,
		       struct buf *branch)
{
	AUTO_BUF struct buf answer = { 0 };
	const struct git_call call = { .may_say_no = true, .output = &answer };

	TRY(USER_GIT(user, call, why, "rev-parse", "--quiet", "--verify", "HEAD"));
	if (answer.len == 0 || id_read(cursor_trim(buf_view(&answer)), head) != ERR_NONE)
		return ERR_NONE;
	TRY(USER_GIT(user, ((struct git_call){ .may_say_no = true, .output = branch }), why,
		     "symbolic-ref", "--quiet", "HEAD"));
	buf_truncate(branch, cursor_trim(buf_view(branch)).left);
	return ERR_NONE;
}

static bool is_rebasing(const struct repository *user)
{
	AUTO_FD int dir = tree_open_folder(AT_FDCWD, user->git_folder);

	return tree_has(dir, "rebase-merge") || tree_has(dir, "rebase-apply");
}

static err_t follow(const struct heads_request *request, struct source *source, struct why *why,
		    struct strings *moved, struct strings *left)
{
	AUTO_REPOSITORY struct repository user = { 0 };
	AUTO_BUF struct buf branch = { 0 }, withheld = { 0 }, command = { 0 };
	AUTO_FD int copy = source_open_copy(source, request->run_fd);
	struct id head = { "" };
	struct why reason;

	TRY(source_locate(source, request->workspace, why, &user));
	if (user.top && copy >= 0 && !is_rebasing(&user))
		TRY(read_head(&user, why, &head, &branch));
	if (!*head.text || id_equal(&head, &source->head))
		return ERR_NONE;
	TRY(list_withheld(request, &user, why, &withheld));
	write_command(user.top, source, &head, buf_text(&branch), buf_view(&withheld), &command);
	TRY(buf_status(&command));
	hand_objects_in(request, &user, &source->head, &head);
	if (run_in_box(request, &command, &reason) != ERR_NONE)
		return strings_addf(left,
				    "the box has not taken your commits in %s up to %.12s: %s",
				    user.top, head.text, reason.text);
	source->head = head;
	return strings_addf(moved, "the box has your commits in %s up to %.12s", user.top,
			    head.text);
}

/* What the job has committed is told from these. */
static err_t save(int run_fd, const struct sources *sources)
{
	AUTO_BUF struct buf text = { 0 };

	sources_put(sources, &text);
	TRY(buf_status(&text));
	TRY(replacement_write(run_fd, SOURCES_TOUCHED, cursor_of_text(""), false));
	return replacement_write(run_fd, SOURCES_FILE, buf_view(&text), false);
}

err_t heads_follow(const struct heads_request *request, struct why *why, struct strings *moved,
		   struct strings *left)
{
	AUTO_SOURCES struct sources sources = { 0 };

	TRY(sources_load(request->run_fd, why, &sources));
	for (size_t i = 0; i < sources.count; i++) {
		const size_t before = moved->count;
		const err_t err = follow(request, &sources.items[i], why, moved, left);

		if (err != ERR_NONE)
			return err == ERR_MEMORY ? FAIL_MEMORY(why) : err;
		if (moved->count > before && save(request->run_fd, &sources) != ERR_NONE)
			return FAIL_SYS(why, "cannot write to the run's folder");
	}
	return ERR_NONE;
}
