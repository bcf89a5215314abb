#include "wall/image/draft.h"

#include "base/say.h"
#include "base/text.h"
#include "wall/image/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define DRAFT "draft"
#define SCRATCH "scratch"
#define CLAIMS "claims"

enum { CLAIM_DIGITS = 15 };

err_t image_draft_begin(int shelf, struct unpack_budget budget, struct why *why,
			struct image_draft *out)
{
	TRY(work_begin(shelf, why, &out->work));
	out->budget = budget;
	out->folder = folder_make(out->work.fd, DRAFT);
	return out->folder < 0 ? FAIL_SYS(why, "cannot make a folder among the images") : ERR_NONE;
}

void image_draft_end(struct image_draft *draft)
{
	fd_drop(&draft->folder);
	fd_drop(&draft->claim);
	work_end(&draft->work);
}

err_t image_draft_scratch_file(const struct image_draft *draft, struct why *why, int *out)
{
	AUTO_FD int fd =
		openat(draft->work.fd, SCRATCH, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0 || unlinkat(draft->work.fd, SCRATCH, 0) < 0)
		return FAIL_SYS(why, "cannot make a file among the images");
	*out = fd_move(&fd);
	return ERR_NONE;
}

/* Each image has one byte of an empty file, so that no lock files gather. */
err_t image_draft_claim(struct image_draft *draft, const char *digest, struct why *why,
			bool *cached)
{
	const char *hex = SHELF_FOLDER_OF(digest);
	struct flock byte = { .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1 };

	for (size_t i = 0; i < CLAIM_DIGITS; i++)
		byte.l_start = byte.l_start * 16 + ascii_hex_value((uint8_t)hex[i]);
	draft->claim = openat(draft->work.shelf, CLAIMS, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	int result = draft->claim < 0 ? -1 : fcntl(draft->claim, F_OFD_SETLK, &byte);

	if (result < 0 && errno == EAGAIN) {
		say("waiting for another Postern, which is fetching the same image");
		result = fcntl(draft->claim, F_OFD_SETLKW, &byte);
	}
	if (result < 0)
		return FAIL_SYS(why, "cannot lock the image");
	*cached = faccessat(draft->work.shelf, hex, F_OK, 0) == 0;
	return ERR_NONE;
}

err_t image_draft_publish(const struct image_draft *draft, const char *digest,
			  const struct strings *variables, struct why *why)
{
	AUTO_BUF struct buf packed = { 0 };
	AUTO_BUF struct buf size = { 0 };

	strings_put(variables, &packed);
	buf_addf(&size, "%" PRIu64, draft->budget.bytes);
	if (buf_status(&packed) || buf_status(&size) ||
	    folder_write_file(draft->folder, SHELF_VARIABLES, buf_view(&packed)) ||
	    folder_write_file(draft->folder, SHELF_SIZE, buf_view(&size)))
		return FAIL_SYS(why, "cannot store the image");
	return work_publish(&draft->work, DRAFT, SHELF_FOLDER_OF(digest), why);
}
