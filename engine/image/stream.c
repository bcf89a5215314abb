#include "image/stream.h"

#include "record/files.h"

#include <archive.h>
#include <unistd.h>

enum { BLOCK_BYTES = 128 << 10 };

const char *stream_archive_error(struct archive *archive)
{
	const char *text = archive_error_string(archive);

	return text ? text : "damaged data";
}

static err_t prepare(struct why *why, struct stream *out)
{
	*out = (struct stream){ .archive = archive_read_new() };
	digester_init(&out->digester);
	if (!out->archive)
		return FAIL_MEMORY(why);
	/* Anything but OK means that libarchive would start a program for it. */
	if (archive_read_support_filter_gzip(out->archive) != ARCHIVE_OK ||
	    archive_read_support_filter_zstd(out->archive) != ARCHIVE_OK ||
	    archive_read_support_filter_xz(out->archive) != ARCHIVE_OK ||
	    archive_read_support_format_raw(out->archive) != ARCHIVE_OK ||
	    archive_read_support_format_empty(out->archive) != ARCHIVE_OK)
		return FAIL(why, ERR_SYS, "this libarchive was built without gzip, zstd or xz");
	return ERR_NONE;
}

static err_t begin(struct stream *stream, int opened, struct why *why)
{
	struct archive_entry *entry;
	const int result =
		opened == ARCHIVE_OK ? archive_read_next_header(stream->archive, &entry) : opened;

	stream->ended = result == ARCHIVE_EOF;
	if (result != ARCHIVE_OK && !stream->ended)
		return FAIL(why, ERR_SYNTAX, "%s", stream_archive_error(stream->archive));
	return ERR_NONE;
}

err_t stream_open(int fd, struct why *why, struct stream *out)
{
	TRY(prepare(why, out));
	if (lseek(fd, 0, SEEK_SET) < 0)
		return FAIL_SYS(why, "cannot go to its start");
	return begin(out, archive_read_open_fd(out->archive, fd, BLOCK_BYTES), why);
}

err_t stream_open_bytes(struct cursor bytes, struct why *why, struct stream *out)
{
	TRY(prepare(why, out));
	if (archive_read_support_filter_lz4(out->archive) != ARCHIVE_OK)
		return FAIL(why, ERR_SYS, "this libarchive was built without LZ4");
	return begin(out, archive_read_open_memory(out->archive, bytes.at, bytes.left), why);
}

err_t stream_read(struct stream *stream, struct why *why, struct cursor *out)
{
	const void *bytes = NULL;
	size_t len = 0;
	la_int64_t offset;

	while (!stream->ended && len == 0) {
		const int result = archive_read_data_block(stream->archive, &bytes, &len, &offset);

		stream->ended = result == ARCHIVE_EOF;
		if (result != ARCHIVE_OK && !stream->ended)
			return FAIL(why, ERR_SYNTAX, "%s", stream_archive_error(stream->archive));
	}
	*out = cursor_of(bytes, stream->ended ? 0 : len);
	digester_add(&stream->digester, *out);
	stream->bytes += out->left;
	return ERR_NONE;
}

void stream_close(struct stream *stream)
{
	(void)archive_read_free(stream->archive);
	stream->archive = NULL;
}

void image_digest_format(struct digest digest, char out[IMAGE_DIGEST_SIZE])
{
	memcpy(out, IMAGE_DIGEST_PREFIX, sizeof IMAGE_DIGEST_PREFIX);
	digest_format(&digest, out + strlen(IMAGE_DIGEST_PREFIX));
}

err_t image_digest_of_file(int fd, char out[IMAGE_DIGEST_SIZE], uint64_t *bytes)
{
	const off_t size = lseek(fd, 0, SEEK_END);
	struct digester digester;

	if (size < 0)
		return ERR_SYS;
	digester_init(&digester);
	TRY(files_stream(fd, 0, size, digester_add_piece, &digester));
	image_digest_format(digester_finish(&digester), out);
	*bytes = (uint64_t)size;
	return ERR_NONE;
}
