/* A box whose system is an image rather than the host's. */
#include "base/files.h"
#include "base/say.h"
#include "base/tree.h"
#include "box/parts.h"
#include "box/pull.h"
#include "confine/trees.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* In a run's folder, for as long as the job runs. */
#define THROWAWAY "throwaway"
#define UPPER THROWAWAY "/upper"
#define WORK THROWAWAY "/work"
#define APT_SETTINGS "etc/apt"

enum { MAX_ACCOUNTS_BYTES = 1 << 20 };

const struct image *box_image(const struct box *box)
{
	return *box->image.root ? &box->image : NULL;
}

err_t box_open_image(struct box *box, struct why *why)
{
	const struct policy *policy = box->plan.policy;

	if (!*policy->box.image && policy->box.root)
		return FAIL(why, ERR_REFUSED,
			    "--root needs --image, since no job can change this machine's system; "
			    "add --image REF");
	if (!*policy->box.image)
		return ERR_NONE;

	const err_t err = image_open(box->state, policy->box.image, why, &box->image);

	if (err != ERR_REFUSED || image_digest_is_valid(policy->box.image))
		return err;
	TRY(box_pull(policy, box->state, why, box->plan.exit_code, &box->pull_requests));
	box->image_pulled = true;
	return image_open(box->state, policy->box.image, why, &box->image);
}

static bool lists_number(struct cursor text, unsigned wanted)
{
	struct cursor line, name, password, number;
	uint64_t id;

	while (cursor_until(&text, '\n', &line) == ERR_NONE)
		if (!cursor_until(&line, ':', &name) && !cursor_until(&line, ':', &password) &&
		    !cursor_until(&line, ':', &number) &&
		    !cursor_decimal(number, UINT32_MAX, &id) && id == wanted)
			return true;
	return false;
}

/* ssh and git refuse a user with no name. The name is ours, since the host's may be taken. */
static err_t add_account(struct box *box, int root, const char *path, unsigned id, const char *rest)
{
	AUTO_BUF struct buf text = { 0 };

	if (tree_read_within(root, path, MAX_ACCOUNTS_BYTES, &text) != ERR_NONE)
		buf_fini(&text);
	if (text.len > 0 && buf_text(&text)[text.len - 1] != '\n')
		buf_add_u8(&text, '\n');
	if (lists_number(buf_view(&text), id))
		return ERR_NONE;
	buf_addf(&text, "%s:x:%u:%s\n", id == 0 ? "root" : "postern", id, rest);
	TRY(buf_status(&text));
	return view_add_file(&box->root.image.files, path, buf_view(&text));
}

/* apt checks that it has become _apt, and a box has one user. */
static err_t keep_apt_root(struct box *box, int root)
{
	if (!tree_has(root, APT_SETTINGS))
		return ERR_NONE;
	return view_add_file(&box->root.image.files, "/" APT_SETTINGS "/apt.conf.d/00postern",
			     cursor_of_text("APT::Sandbox::User \"root\";\n"));
}

static err_t add_accounts(struct box *box)
{
	AUTO_FD int root = open(box->image.root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	const bool as_root = box->plan.policy->box.root;
	const unsigned uid = as_root ? 0 : geteuid(), gid = as_root ? 0 : getegid();
	char rest[PATH_MAX + 32];

	(void)snprintf(rest, sizeof rest, "%u::%s:/bin/sh", gid, box->home_given);
	TRY(add_account(box, root, "/etc/passwd", uid, rest));
	TRY(add_account(box, root, "/etc/group", gid, ""));
	return as_root ? keep_apt_root(box, root) : ERR_NONE;
}

err_t box_use_image(struct box *box, struct why *why)
{
	const struct run_folder *run = box->plan.run;
	struct box_image_root *image = &box->root.image;

	if (!box_image(box))
		return ERR_NONE;
	/* One that lay in the host's system was not listed, as it showed nothing more. */
	for (size_t i = 0; i < box->named.count; i++)
		if (!strings_has(&box->shown, box->named.items[i]))
			TRY(strings_add(&box->shown, box->named.items[i]));
	if (box->plan.policy->wall == WALL_VM)
		return ERR_NONE;
	if (snprintf(image->upper, PATH_MAX, "%s/" UPPER, run->path) >= PATH_MAX ||
	    snprintf(image->work, PATH_MAX, "%s/" WORK, run->path) >= PATH_MAX ||
	    tree_make(run->fd, UPPER, 0755) || tree_make(run->fd, WORK, S_IRWXU))
		return FAIL_SYS(why, "cannot make the box's root in %s", run->path);
	box_root_use_image(&box->root, box->image.root);
	TRY(strings_add(&box->limits.measured, image->upper));
	return add_accounts(box);
}

void box_drop_image(struct box *box)
{
	struct why why;

	if (box->root.image.lower && confine_remove(box->plan.run->fd, THROWAWAY, &why) != ERR_NONE)
		say("the box's root stays in %s until `postern rm`: %s", box->plan.run->path,
		    why.text);
	box->root.image.lower = NULL;
	image_close(&box->image);
	buf_fini(&box->pull_requests);
}
