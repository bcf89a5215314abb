#include "wall/image/import.h"

#include "wall/image/draft.h"
#include "wall/image/pack.h"

#include <fcntl.h>

err_t image_import(int shelf, const char *path, struct unpack_budget budget, struct why *why,
		   char digest[IMAGE_DIGEST_SIZE])
{
	AUTO_FD int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_DRAFT struct image_draft draft = NO_DRAFT;
	AUTO_FD int archive = -1;

	if (folder < 0)
		return FAIL_SYS(why, "cannot open %s", path);
	TRY(image_draft_begin(shelf, budget, why, &draft));
	TRY(image_draft_scratch_file(&draft, why, &archive));
	TRY(pack_folder(folder, shelf, budget.max_bytes, archive, why));
	TRY(unpack(archive, UNPACK_TAR, draft.folder, &draft.budget, why, digest));
	return image_draft_publish(&draft, digest, &(struct strings){ 0 }, why);
}
