#include "changes/snapshot.h"

#include "base/fd.h"
#include "changes/compute.h"
#include "record/digest.h"

#include <sys/mman.h>

void snapshot_fini(struct snapshot *snapshot)
{
	changes_fini(&snapshot->changes);
	patch_fini(&snapshot->patch);
	mapping_close(&snapshot->text);
}

err_t snapshot_open_saved(int run_fd, struct why *why, struct snapshot *snapshot)
{
	char sha256[DIGEST_HEX_SIZE];

	if (mapping_open_file(run_fd, CHANGES_PATCH, &snapshot->text) != ERR_NONE)
		return FAIL_SYS(why, "cannot read the patch");

	const struct digest digest = digest_of(snapshot->text.bytes);

	digest_format(&digest, sha256);
	if (strcmp(sha256, snapshot->changes.sha256) == 0)
		return ERR_NONE;
	return FAIL(why, ERR_REFUSED,
		    "the patch has %s since it was saved. The box's files are still there, and "
		    "`postern box --resume` makes a new patch of them",
		    snapshot->text.bytes.left < snapshot->changes.bytes ? "been cut short"
									: "changed");
}

err_t snapshot_take(int run_fd, struct why *why, struct snapshot *snapshot)
{
	AUTO_FD int fd = memfd_create("patch", MFD_CLOEXEC);

	if (fd < 0)
		return FAIL_SYS(why, "cannot make room for the patch");
	TRY(compute_preview(run_fd, fd, why, &snapshot->changes));
	return mapping_open(fd, &snapshot->text) ? FAIL_SYS(why, "cannot read the patch")
						 : ERR_NONE;
}

err_t snapshot_read(struct snapshot *snapshot, struct why *why)
{
	const err_t err = patch_read_confined(snapshot->text.bytes, why, &snapshot->patch);

	return err == ERR_SYNTAX || err == ERR_LIMIT || err == ERR_SHORT ? ERR_REFUSED : err;
}
