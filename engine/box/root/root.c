/* The plan of a box's root. Nothing is mounted here. */
#include "box/root/root.h"

#include <stdlib.h>

void box_root_init(struct box_root *root)
{
	*root = (struct box_root){ .view = { .enter = box_root_enter,
					     .grant = box_root_grant,
					     .init_program = "postern-init" },
				   .init_program_fd = -1 };
}

static void mount_fini(struct box_mount *mount)
{
	free(mount->source);
	free(mount->target);
	free(mount->upper);
	free(mount->work);
}

void box_root_fini(struct box_root *root)
{
	for (size_t i = 0; i < root->mount_count; i++)
		mount_fini(&root->mounts[i]);
	free(root->mounts);
	strings_fini(&root->hidden);
	view_fini(&root->replaced);
	view_fini(&root->image.files);
}

void box_root_use_image(struct box_root *root, const char *lower)
{
	size_t kept = 0;

	for (size_t i = 0; i < root->mount_count; i++) {
		struct box_mount *mount = &root->mounts[i];

		if (mount->of_system && !box_path_is_within(mount->target, "/sys"))
			mount_fini(mount);
		else
			root->mounts[kept++] = *mount;
	}
	root->mount_count = kept;
	root->image.lower = lower;
	/* The usual one would be started by the image's loader, with the image's libraries. */
	root->view.init_program = "postern-init-static";
}

bool box_path_is_within(const char *path, const char *folder)
{
	const size_t len = strcmp(folder, "/") == 0 ? 0 : strlen(folder);

	return strncmp(path, folder, len) == 0 && (path[len] == '/' || path[len] == '\0');
}

static bool copy_text(const char *text, char **out)
{
	*out = text ? strdup(text) : NULL;
	return *out || !text;
}

/* The list stays sorted, which puts each folder before all that is mounted in it. */
static struct box_mount *insert(struct box_root *root, enum box_mount_kind kind, const char *source,
				const char *target)
{
	struct box_mount *mounts =
		reallocarray(root->mounts, root->mount_count + 1, sizeof *mounts);
	struct box_mount mount = { .kind = kind };
	size_t at = root->mount_count;

	if (!mounts)
		return NULL;
	root->mounts = mounts;
	if (!copy_text(source, &mount.source) || !copy_text(target, &mount.target)) {
		free(mount.source);
		return NULL;
	}
	for (; at > 0 && strcmp(mounts[at - 1].target, target) > 0; at--)
		mounts[at] = mounts[at - 1];
	mounts[at] = mount;
	root->mount_count++;
	return &mounts[at];
}

err_t box_root_place(struct box_root *root, enum box_mount_kind kind, const char *source,
		     const char *target)
{
	return insert(root, kind, source, target) ? ERR_NONE : ERR_MEMORY;
}

err_t box_root_add(struct box_root *root, const struct box_mount *mount)
{
	struct box_mount *copy = insert(root, mount->kind, mount->source, mount->target);

	if (!copy || !copy_text(mount->upper, &copy->upper) || !copy_text(mount->work, &copy->work))
		return ERR_MEMORY;
	copy->options = mount->options;
	return ERR_NONE;
}

const struct box_mount *box_root_find(const struct box_root *root, const char *path)
{
	for (size_t i = root->mount_count; i-- > 0;)
		if (box_path_is_within(path, root->mounts[i].target))
			return &root->mounts[i];
	return NULL;
}

bool box_root_has_within(const struct box_root *root, const char *folder)
{
	for (size_t i = 0; i < root->mount_count; i++)
		if (root->mounts[i].kind != BOX_LINK &&
		    box_path_is_within(root->mounts[i].target, folder))
			return true;
	return false;
}
