#include "image/staging.h"

#include "base/files.h"
#include "base/say.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define STAGING "staging"
#define SCRATCH "scratch"
#define CLAIMS "claims"

enum { CLAIM_DIGITS = 15 };

err_t staging_begin(int cache, struct unpack_budget budget, struct why *why, struct staging *out)
{
	TRY(work_begin(cache, why, &out->work));
	out->budget = budget;
	out->folder = tree_make_private(out->work.fd, STAGING);
	return out->folder < 0 ? FAIL_SYS(why, "cannot make a folder among the images") : ERR_NONE;
}

void staging_end(struct staging *staging)
{
	fd_drop(&staging->folder);
	fd_drop(&staging->claim);
	work_end(&staging->work);
}

err_t staging_scratch_file(const struct staging *staging, struct why *why, int *out)
{
	AUTO_FD int fd =
		openat(staging->work.fd, SCRATCH, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0 || unlinkat(staging->work.fd, SCRATCH, 0) < 0)
		return FAIL_SYS(why, "cannot make a file among the images");
	*out = fd_move(&fd);
	return ERR_NONE;
}

/* Each image has one byte of an empty file, so that no lock files gather. */
err_t staging_claim(struct staging *staging, const char *digest, struct why *why, bool *cached)
{
	const char *hex = IMAGE_CACHE_FOLDER_OF(digest);
	struct flock byte = { .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1 };

	for (size_t i = 0; i < CLAIM_DIGITS; i++)
		byte.l_start = byte.l_start * 16 + ascii_hex_value((uint8_t)hex[i]);
	staging->claim = openat(staging->work.cache, CLAIMS, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	int result = staging->claim < 0 ? -1 : fcntl(staging->claim, F_OFD_SETLK, &byte);

	if (result < 0 && errno == EAGAIN) {
		say("waiting for another Postern, which is fetching the same image");
		result = fcntl(staging->claim, F_OFD_SETLKW, &byte);
	}
	if (result < 0)
		return FAIL_SYS(why, "cannot lock the image");
	*cached = faccessat(staging->work.cache, hex, F_OK, 0) == 0;
	return ERR_NONE;
}

err_t staging_publish(const struct staging *staging, const char *digest,
		      const struct strings *variables, struct why *why)
{
	AUTO_BUF struct buf packed = { 0 };
	AUTO_BUF struct buf size = { 0 };

	strings_put(variables, &packed);
	buf_addf(&size, "%" PRIu64, staging->budget.bytes);
	if (buf_status(&packed) || buf_status(&size) ||
	    tree_write(staging->folder, IMAGE_CACHE_VARIABLES, buf_view(&packed)) ||
	    tree_write(staging->folder, IMAGE_CACHE_SIZE, buf_view(&size)))
		return FAIL_SYS(why, "cannot store the image");
	return work_publish(&staging->work, STAGING, IMAGE_CACHE_FOLDER_OF(digest), why);
}
