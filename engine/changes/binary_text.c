#include "changes/binary_text.h"

#include "base/text.h"
#include "changes/patch.h"

#define ZLIB_CONST
#include <zlib.h>

/* In a megabyte of random bytes, about five stretches are this long. */
enum { LEAST_STRETCH = 12, LEAST_LINE = 4, STEP_BYTES = 1 << 14 };

static const char base85_digits[] =
	"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

struct finder {
	struct buf *out;
	size_t most_bytes;
	uint8_t mark;
	struct buf stretch;
	bool starts_line;
	/* In a delta: the sizes still to pass, then what is left of the instruction at hand. */
	bool is_delta;
	unsigned sizes_left, operands_left, inserted_left;
};

static void end_stretch(struct finder *finder, bool ends_line)
{
	const size_t least = finder->starts_line && ends_line ? LEAST_LINE : LEAST_STRETCH;

	if (finder->stretch.len >= least && finder->out->len < finder->most_bytes) {
		buf_add_u8(finder->out, finder->mark);
		buf_add_cursor(finder->out, buf_view(&finder->stretch));
		buf_add_u8(finder->out, '\n');
	}
	buf_truncate(&finder->stretch, 0);
	finder->starts_line = ends_line;
}

/* A shell passes over NULs, and UTF-16 is full of them. */
static void take_content(struct finder *finder, uint8_t c)
{
	if ((c >= ' ' && c <= '~') || c == '\t')
		buf_add_u8(&finder->stretch, c);
	else if (c != '\0')
		end_stretch(finder, c == '\n' || c == '\r');
}

/* gitformat-pack(5), "Deltified representation". What is copied was there before. */
static void take_byte(struct finder *finder, uint8_t c)
{
	if (!finder->is_delta) {
		take_content(finder, c);
	} else if (finder->sizes_left > 0) {
		finder->sizes_left -= c < 0x80;
	} else if (finder->operands_left > 0) {
		finder->operands_left--;
	} else if (finder->inserted_left > 0) {
		finder->inserted_left--;
		take_content(finder, c);
	} else if (c < 0x80) {
		finder->inserted_left = c;
	} else {
		finder->operands_left = (unsigned)__builtin_popcount(c & 0x7f);
		end_stretch(finder, true);
	}
}

/* A letter for the count of bytes, then five digits for each four of them. */
static void decode_line(struct cursor line, struct buf *out)
{
	const size_t end =
		out->len +
		(line.at[0] <= 'Z' ? line.at[0] - 'A' + 1U : line.at[0] - 'a' + 27U) % 64;

	for (size_t at = 1; at + 5 <= line.left; at += 5) {
		uint32_t value = 0;

		for (size_t i = 0; i < 5; i++)
			value = value * 85 + (uint32_t)(strchrnul(base85_digits, line.at[at + i]) -
							base85_digits);
		buf_add_u32(out, value);
	}
	if (out->len > end)
		buf_truncate(out, end);
}

static void search(struct finder *finder, struct cursor packed, uint64_t size)
{
	z_stream stream = { .next_in = packed.at, .avail_in = (uInt)packed.left };
	uint8_t block[STEP_BYTES];
	int status = inflateInit(&stream);

	while (status == Z_OK && stream.total_out < size && finder->out->len < finder->most_bytes) {
		stream.next_out = block;
		stream.avail_out = sizeof block;
		status = inflate(&stream, Z_NO_FLUSH);
		for (size_t i = 0; i < sizeof block - stream.avail_out; i++)
			take_byte(finder, block[i]);
	}
	(void)inflateEnd(&stream);
	end_stretch(finder, true);
	finder->out->failed |= status == Z_MEM_ERROR || finder->stretch.failed;
}

/* Its heading and its lines, or nothing if no block comes next. */
static struct cursor take_block(struct cursor *patch)
{
	struct cursor rest = *patch, block = cursor_of(patch->at, 0);

	if (!cursor_eat(&rest, "literal ") && !cursor_eat(&rest, "delta "))
		return block;
	(void)cursor_field(&rest, '\n');
	for (struct cursor next = rest, line;
	     (line = cursor_field(&next, '\n')).left > 0 && !memchr(line.at, ' ', line.left);)
		rest = next;
	block.left = patch->left - rest.left;
	(void)cursor_eat(&rest, "\n");
	*patch = rest;
	return block;
}

static void add_block(struct cursor block, struct finder finder)
{
	AUTO_BUF struct buf packed = { 0 };
	uint64_t size;

	finder.is_delta = cursor_is(cursor_field(&block, ' '), "delta");
	if (cursor_decimal(cursor_field(&block, '\n'), PATCH_MAX_FILE_BYTES, &size) != ERR_NONE)
		return;
	while (block.left > 0)
		decode_line(cursor_field(&block, '\n'), &packed);
	finder.out->failed |= packed.failed;
	search(&finder, buf_view(&packed), size);
	buf_fini(&finder.stretch);
}

bool binary_text_add(struct cursor *patch, size_t most_bytes, struct buf *out)
{
	const struct cursor forward = take_block(patch), reverse = take_block(patch);
	struct finder finder = { .out = out,
				 .most_bytes = most_bytes,
				 .mark = '-',
				 .starts_line = true,
				 .sizes_left = 2 };

	add_block(reverse, finder);
	finder.mark = '+';
	add_block(forward, finder);
	return out->len < most_bytes;
}
