/* A file read through its compression, if it has one, and hashed as it comes out. */
#pragma once

#include "base/buf.h"
#include "image/reference.h"
#include "record/digest.h"

struct stream {
	struct archive *archive;
	struct digester digester;
	uint64_t bytes; /* so far */
	bool ended;
};

/* gzip, zstd or xz. `fd` is borrowed, and read from its start. Close it even after a failure. */
MUST_USE err_t stream_open(int fd, struct why *why, struct stream *out);
/* The same for borrowed bytes, which may also be a kernel's LZ4. */
MUST_USE err_t stream_open_bytes(struct cursor bytes, struct why *why, struct stream *out);
/* The next bytes, valid until the next call; none at the end. */
MUST_USE err_t stream_read(struct stream *stream, struct why *why, struct cursor *out);
void stream_close(struct stream *stream);
#define AUTO_STREAM __attribute__((cleanup(stream_close)))

/* libarchive's last error, never NULL. */
const char *stream_archive_error(struct archive *archive);

void image_digest_format(struct digest digest, char out[IMAGE_DIGEST_SIZE]);
/* Of the whole file, as it is. */
MUST_USE err_t image_digest_of_file(int fd, char out[IMAGE_DIGEST_SIZE], uint64_t *bytes);
