#include "secrets/matcher.h"

#include "base/text.h"

enum {
	LEAD_SYMBOLS = 3, /* all of a needle that decides whether bytes are held back */
	BUCKETS = 63,     /* needles share the bits of the start tables; the last is ESCAPE_BIT */
	BLOCK_BYTES = 8,
	PAIRS = 1 << 16,
	STRETCH_BYTES = 2048, /* searched closely before skipping is tried again */
	READ_PERCENT = 1,
	READ_JSON = 2,
	READ_BOTH = READ_PERCENT | READ_JSON,
};
#define ESCAPE_BIT (UINT64_C(1) << BUCKETS)

/* One form of one text. */
struct needle {
	struct buf symbols;
	unsigned owner;
	enum form form;
	size_t next;     /* in its bucket, counted from 1; or 0 */
	bool has_escape; /* a % or \ of its own, so the input has more than one reading */
};

struct matcher {
	struct needle *needles;
	size_t count, shortest;
	size_t first[BUCKETS];            /* as a needle's `next` */
	uint64_t lead[LEAD_SYMBOLS][256]; /* the buckets that can have this byte at this place */
	uint8_t *in_lead;  /* by pair_at(): two bytes of a lead, or an escape in either */
	bool in_text[256]; /* the alphabet of FORM_TEXT */
	bool in_any[256];  /* the bytes that a match of any form can hold */
};

static void admit(bool table[256], struct cursor bytes)
{
	for (size_t i = 0; i < bytes.left; i++)
		table[bytes.at[i]] = true;
}

struct matcher *matcher_new(void)
{
	struct matcher *m = calloc(1, sizeof *m);

	if (!m)
		return NULL;
	m->shortest = SIZE_MAX;
	for (unsigned c = 0; c < 256; c++) {
		m->in_text[c] = ascii_is_letter((uint8_t)c) || ascii_is_digit((uint8_t)c);
		m->lead[1][c] = m->lead[2][c] = ESCAPE_BIT;
	}
	admit(m->in_text, cursor_of_text("+/=_-.~"));
	memcpy(m->in_any, m->in_text, sizeof m->in_any);
	admit(m->in_any, cursor_of_text("%\\\r\n"));
	m->lead[0]['%'] = m->lead[0]['\\'] = ESCAPE_BIT;
	for (size_t place = 1; place < LEAD_SYMBOLS; place++)
		m->lead[place]['%'] = m->lead[place]['\\'] = UINT64_MAX;
	return m;
}

void matcher_free(struct matcher *m)
{
	if (!m)
		return;
	for (size_t i = 0; i < m->count; i++)
		buf_fini(&m->needles[i].symbols);
	free(m->needles);
	if (m->in_lead)
		explicit_bzero(m->in_lead, PAIRS);
	free(m->in_lead);
	explicit_bzero(m, sizeof *m);
	free(m);
}

/* One symbol for all the characters that mean the same in a form. */
static uint8_t fold(enum form form, uint8_t c)
{
	if (form == FORM_HEX)
		return ascii_lower(c);
	if (form == FORM_TEXT)
		return c == ' ' ? '+' : c;
	if (c == '-')
		return '+';
	return c == '_' ? '/' : c;
}

static bool in_alphabet(const struct matcher *m, enum form form, uint8_t symbol)
{
	if (form == FORM_HEX)
		return ascii_hex_value(symbol) >= 0;
	if (form == FORM_TEXT)
		return m->in_text[symbol];
	return ascii_is_letter(symbol) || ascii_is_digit(symbol) || symbol == '+' || symbol == '/';
}

/* By the first symbol, so that a place in the input is compared with few of a long run's values. */
static size_t bucket_of(uint8_t symbol)
{
	return symbol % BUCKETS;
}

static MUST_USE err_t add_needle(struct matcher *m, struct cursor text, unsigned owner,
				 enum form form)
{
	struct needle *needles = reallocarray(m->needles, m->count + 1, sizeof *needles);

	if (!needles)
		return ERR_MEMORY;
	m->needles = needles;

	const size_t home = bucket_of(fold(form, text.at[0]));
	const uint64_t bucket = UINT64_C(1) << home;
	struct needle *needle = &needles[m->count++];

	*needle = (struct needle){ .symbols.secret = true, .owner = owner, .form = form };
	needle->next = m->first[home];
	m->first[home] = m->count;
	for (size_t i = 0; i < text.left; i++) {
		buf_add_u8(&needle->symbols, fold(form, text.at[i]));
		needle->has_escape |= text.at[i] == '%' || text.at[i] == '\\';
	}
	for (size_t place = 0; place < LEAD_SYMBOLS; place++)
		for (unsigned c = 0; c < 256; c++)
			if (fold(form, (uint8_t)c) == fold(form, text.at[place]))
				m->lead[place][c] |= bucket;
	if (text.left < m->shortest)
		m->shortest = text.left;
	return buf_status(&needle->symbols);
}

/*
 * No line may end within a needle's lead, or many a line of a stream would be held back. Where one
 * does, the needle that starts a little later finds the rest.
 */
static MUST_USE err_t add_wrappable(struct matcher *m, struct cursor text, unsigned owner,
				    enum form form)
{
	TRY(add_needle(m, text, owner, form));
	TRY(cursor_skip(&text, LEAD_SYMBOLS - 1));
	return add_needle(m, text, owner, form);
}

/* The characters that depend on the text alone, when `offset` other bytes open its first group. */
static MUST_USE err_t add_base64(struct matcher *m, struct cursor text, size_t offset,
				 unsigned owner)
{
	AUTO_BUF struct buf shifted = { .secret = true }, encoded = { .secret = true };
	const size_t from = (offset * 8 + 5) / 6, to = (offset + text.left) * 8 / 6;

	buf_add(&shifted, "\0\0", offset);
	buf_add_cursor(&shifted, text);
	TRY(buf_status(&shifted));
	text_add_base64(&encoded, buf_view(&shifted));
	TRY(buf_status(&encoded));
	return add_wrappable(m, cursor_of(buf_text(&encoded) + from, to - from), owner,
			     FORM_BASE64);
}

static uint16_t pair_at(const uint8_t *bytes)
{
	uint16_t pair;

	memcpy(&pair, bytes, sizeof pair);
	return pair;
}

static void list_pairs(struct matcher *m)
{
	for (unsigned a = ' '; a <= '~'; a++) {
		for (unsigned b = ' '; b <= '~'; b++) {
			const uint64_t later = m->lead[1][a] & m->lead[2][b] & ~ESCAPE_BIT;

			m->in_lead[pair_at((uint8_t[]){ (uint8_t)a, (uint8_t)b })] =
				later || m->lead[0][a] & m->lead[1][b];
		}
	}
	for (unsigned c = 0; c < 256; c++)
		for (const char *escape = "%\\"; *escape; escape++)
			m->in_lead[pair_at((uint8_t[]){ (uint8_t)*escape, (uint8_t)c })] =
				m->in_lead[pair_at((uint8_t[]){ (uint8_t)c, (uint8_t)*escape })] =
					true;
}

err_t matcher_add(struct matcher *m, struct cursor text, unsigned owner)
{
	AUTO_BUF struct buf hex = { .secret = true };

	if (text.left < MATCHER_MIN_TEXT_BYTES || text.left > MATCHER_MAX_TEXT_BYTES)
		return ERR_LIMIT;
	for (size_t i = 0; i < text.left; i++)
		if (text.at[i] < ' ' || text.at[i] > '~')
			return ERR_SYNTAX;
	/* Only now, since most runs have no secret. */
	m->in_lead = m->in_lead ?: calloc(1, PAIRS);
	if (!m->in_lead)
		return ERR_MEMORY;
	admit(m->in_text, text);
	admit(m->in_any, text);
	if (memchr(text.at, '+', text.left))
		m->in_any[' '] = true;
	TRY(add_needle(m, text, owner, FORM_TEXT));
	for (size_t offset = 0; offset < 3; offset++)
		TRY(add_base64(m, text, offset, owner));
	text_add_hex(&hex, text);
	TRY(buf_status(&hex));
	TRY(add_wrappable(m, buf_view(&hex), owner, FORM_HEX));
	list_pairs(m);
	return ERR_NONE;
}

/* `prefix` and two hex digits. ERR_SHORT if the input ends before that is known. */
static MUST_USE err_t read_hex_escape(struct cursor *in, const char *prefix, uint8_t *out)
{
	struct cursor c = *in;
	uint8_t byte, value = 0;

	for (; *prefix; prefix++) {
		TRY(cursor_u8(&c, &byte));
		if (byte != (uint8_t)*prefix)
			return ERR_SYNTAX;
	}
	for (int i = 0; i < 2; i++) {
		TRY(cursor_u8(&c, &byte));
		if (ascii_hex_value(byte) < 0)
			return ERR_SYNTAX;
		value = (uint8_t)(value << 4 | ascii_hex_value(byte));
	}
	*in = c;
	*out = value;
	return ERR_NONE;
}

/* RFC 8259 section 7, as far as it spells what a needle can hold. */
static MUST_USE err_t read_json_escape(struct cursor *in, uint8_t *out)
{
	static const char *const spellings[] = { "\\\"", "\\\\", "\\/", "\\n", "\\r" };

	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		if (cursor_eat(in, spellings[i])) {
			*out = (uint8_t) "\"\\/\n\r"[i];
			return ERR_NONE;
		}
	}
	return read_hex_escape(in, "\\u00", out);
}

static MUST_USE err_t read_character(struct cursor *in, unsigned reading, bool last, uint8_t *out)
{
	err_t escape = ERR_SYNTAX;

	if (in->left == 0)
		return ERR_SHORT;
	if (in->at[0] == '%' && reading & READ_PERCENT)
		escape = read_hex_escape(in, "%", out);
	else if (in->at[0] == '\\' && reading & READ_JSON)
		escape = read_json_escape(in, out);
	if (escape == ERR_NONE || (escape == ERR_SHORT && !last))
		return escape;
	return cursor_u8(in, out);
}

/* One LF or CRLF. A second ends the search, so a server-sent event is never held back. */
static bool continues_line_end(uint8_t before, uint8_t c)
{
	return before != '\n' && (c == '\n' || (c == '\r' && before != '\r'));
}

/* After the lead, a wrong symbol takes the same path as a right one, until the needle's end. */
static enum finding compare(const struct matcher *m, const struct needle *needle, unsigned reading,
			    struct cursor *in, bool last)
{
	const struct cursor symbols = buf_view(&needle->symbols);
	uint8_t c = 0, difference = 0;

	for (size_t i = 0; i < symbols.left;) {
		const uint8_t before = c;

		if (read_character(in, reading, last, &c) != ERR_NONE)
			return last ? FOUND_NOTHING : FOUND_MAYBE;
		if (needle->form != FORM_TEXT && i >= LEAD_SYMBOLS && continues_line_end(before, c))
			continue;

		const uint8_t symbol = fold(needle->form, c);

		difference |= symbol ^ symbols.at[i++];
		if (!m->in_any[c] || !in_alphabet(m, needle->form, symbol) ||
		    (i <= LEAD_SYMBOLS && difference))
			return FOUND_NOTHING;
	}
	return difference ? FOUND_NOTHING : FOUND_MATCH;
}

/* The buckets whose needles could start here. */
static uint64_t candidates(const struct matcher *m, struct cursor in, bool last)
{
	const uint8_t raw = in.at[0];
	uint8_t c;

	if (read_character(&in, READ_BOTH, last, &c) != ERR_NONE)
		return UINT64_MAX;
	return m->lead[0][raw] | m->lead[0][c];
}

/* Keeps the longest match in `out`. True if more input could make one. */
static bool try_needle(const struct matcher *m, const struct needle *needle, struct cursor here,
		       bool last, struct match *out)
{
	for (unsigned reading = needle->has_escape ? 0 : READ_BOTH; reading <= READ_BOTH;
	     reading++) {
		struct cursor in = here;
		const enum finding finding = compare(m, needle, reading, &in, last);

		if (finding == FOUND_MAYBE)
			return true;
		if (finding == FOUND_MATCH && here.left - in.left >= out->len) {
			out->len = here.left - in.left;
			out->owner = needle->owner;
			out->form = needle->form;
		}
	}
	return false;
}

static enum finding find_here(const struct matcher *m, struct cursor here, bool last,
			      struct match *out)
{
	out->len = 0;
	for (uint64_t buckets = candidates(m, here, last) & ~ESCAPE_BIT; buckets;
	     buckets &= buckets - 1)
		for (size_t i = m->first[__builtin_ctzll(buckets)]; i; i = m->needles[i - 1].next)
			if (try_needle(m, &m->needles[i - 1], here, last, out))
				return FOUND_MAYBE;
	return out->len ? FOUND_MATCH : FOUND_NOTHING;
}

/* Whether any of eight bytes is below a line feed or beyond ASCII. */
static bool has_binary(const uint8_t *bytes)
{
	const uint64_t ones = UINT64_MAX / 255;
	uint64_t word;

	memcpy(&word, bytes, sizeof word);
	return (word | (word - ones * '\n')) & ones * 0x80;
}

/* A match is a long run of a small alphabet, so most input is passed over without being read. */
static size_t skip_to_long_run(const struct matcher *m, struct cursor bytes, size_t at)
{
	const size_t stride = m->shortest - sizeof(uint64_t);

	for (;;) {
		while (bytes.left - at >= m->shortest && has_binary(bytes.at + at + stride))
			at += stride + 1;

		size_t end = bytes.left - at < m->shortest ? bytes.left : at + m->shortest;

		while (end > at && m->in_any[bytes.at[end - 1]])
			end--;
		if (end == at)
			return at;
		at = end;
	}
}

static bool could_start(const struct matcher *m, struct cursor bytes, size_t at)
{
	uint64_t buckets = UINT64_MAX;

	for (size_t place = 0; place < LEAD_SYMBOLS && place < bytes.left - at; place++) {
		buckets &= m->lead[place][bytes.at[at + place]];
		/* What follows an escape's first byte is its spelling, and no symbol. */
		if (m->lead[0][bytes.at[at + place]] & ESCAPE_BIT)
			break;
	}
	return buckets;
}

/* A lead that starts at any of eight bytes has one of these five pairs in it. */
static bool could_start_in_block(const struct matcher *m, const uint8_t *bytes)
{
	return m->in_lead[pair_at(bytes)] | m->in_lead[pair_at(bytes + 2)] |
	       m->in_lead[pair_at(bytes + 4)] | m->in_lead[pair_at(bytes + 6)] |
	       m->in_lead[pair_at(bytes + 8)];
}

/* Stops at `end`, if not before. */
static size_t skip_to_start(const struct matcher *m, struct cursor bytes, size_t at, size_t end)
{
	while (at < end) {
		while (end - at >= BLOCK_BYTES + 2 && !could_start_in_block(m, bytes.at + at))
			at += BLOCK_BYTES;
		for (size_t i = 0; i < BLOCK_BYTES && at < end; i++, at++)
			if (could_start(m, bytes, at))
				return at;
	}
	return at;
}

enum finding matcher_find(const struct matcher *m, struct cursor bytes, bool last,
			  struct match *out)
{
	size_t at = 0;

	while (m->count > 0 && (at = skip_to_long_run(m, bytes, at)) < bytes.left) {
		const size_t end =
			bytes.left - at < STRETCH_BYTES ? bytes.left : at + STRETCH_BYTES;

		while (at < end && (at = skip_to_start(m, bytes, at, end)) < end) {
			struct match match = { .at = at };
			const enum finding finding = find_here(
				m, cursor_of(bytes.at + at, bytes.left - at), last, &match);

			if (finding != FOUND_NOTHING) {
				*out = match;
				return finding;
			}
			at++;
		}
	}
	return FOUND_NOTHING;
}

const char *form_name(enum form form)
{
	static const char *const names[] = { "text", "hex", "base64" };

	return names[form];
}
