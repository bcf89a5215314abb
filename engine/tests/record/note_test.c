#include "tests/support/exact.h"
#include "tests/support/record.h"

#define ORIGIN "tracekit.example.org/log/0190f3a0-test"
#define LOG_KEY ORIGIN "+070965d6+AZsfhHkc/HZjBFhU04netcqVRJ2HXydqg4QLBgqznPxx"
#define WITNESS_KEY "witness.example.org/w1+257cc7f1+BGG3op9v3HIXXDPBmFc/0CioJHhGCXc+pyvvFPlBZdYO"
#define ROOT "Mi7CJiZLruMIePTlzHPx4mYt0B1o8dZ+0VjPECnCnOY="
#define TEXT ORIGIN "\n13\n" ROOT "\n"
#define SIGNATURE                                                                                \
	"— " ORIGIN " Bwll1vSm1GBu/u3FzyhOMXK1fwzvztQj15+2YVxT2JheD9i+UdVmejDz2e+M4AtxUuJpen36N" \
	"SGqXemdYiILAxETUQU=\n"
#define COSIGNATURE                                                                                 \
	"— witness.example.org/w1 JXzH8QAAAABo53gAZglDLueWaKJVPcnyj3WBkywAF6aWpFAGHa4yMEkQYe/u9G" \
	"vb6/T13SPTtayVz0RIPUTq64LAPxavF/mraKi2Cg==\n"
#define NOTE TEXT "\n" SIGNATURE COSIGNATURE

static struct public_key parsed(const char *text, enum key_type type)
{
	struct public_key key;

	OK(public_key_parse(cursor_of_text(text), type, &key));
	return key;
}

static struct checkpoint checkpoint_of(const char *note)
{
	struct cursor in = cursor_of_text(note);
	struct checkpoint checkpoint;

	OK(checkpoint_read(&in, &checkpoint));
	cr_assert_eq(in.left, 0);
	return checkpoint;
}

Test(note, the_specifications_example_verifies)
{
	const struct public_key key =
		parsed("example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k",
		       KEY_SIGNER);
	const struct checkpoint note = {
		.text = cursor_of_text("This is an example message.\n"),
		.signatures =
			cursor_of_text("— example.com/foo "
				       "Uw2QOkn8srV1yJGh2VYRlL1Tnagv1YEq6TfXppzi2ONncAlTgK7Ztg1ERY"
				       "NZXsYjOBH3mFXmRKuwHjG1Yu72IneyaQM=\n"),
	};

	cr_expect_eq(checkpoint_check(&note, &key), SIGNATURE_GOOD);
}

Test(note, signing_reproduces_the_published_checkpoint)
{
	const struct key log = made_key(ORIGIN, KEY_SIGNER, "log");
	const struct key witness = made_key("witness.example.org/w1", KEY_WITNESS, "witness");
	const struct checkpoint read = checkpoint_of(NOTE);
	AUTO_BUF struct buf made = { 0 };

	OK(key_sign_checkpoint(&log, read.origin, &read.head, &made));
	OK(key_cosign(&witness, read.text, 1760000000, &made));
	public_key_format(&log.public, &made);
	public_key_format(&witness.public, &made);
	cr_expect_str_eq(buf_text(&made), NOTE LOG_KEY WITNESS_KEY);
	cr_expect(cursor_is(checkpoint_first_signer(&read), ORIGIN));
}

Test(note, a_line_counts_only_for_its_own_name_and_id)
{
	static const struct {
		const char *old, *new;
		enum signature_state log, witness;
	} rows[] = {
		{ "13", "13", SIGNATURE_GOOD, SIGNATURE_GOOD },
		{ "\n13", "\n14", SIGNATURE_BAD, SIGNATURE_BAD },
		{ "=\n\n", "=\nan extension\n\n", SIGNATURE_BAD, SIGNATURE_BAD },
		{ "Bwll1v", "Bwlm1v", SIGNATURE_ABSENT, SIGNATURE_GOOD },
		{ "Bwll1v", "Bwll2v", SIGNATURE_ABSENT, SIGNATURE_GOOD },
		{ "Bwll1v", "Bw-l1v", SIGNATURE_ABSENT, SIGNATURE_GOOD },
		{ "— trace", "— Trace", SIGNATURE_ABSENT, SIGNATURE_GOOD },
		{ "Cg==\n", "Cg==\n— " ORIGIN " Bwll1\n", SIGNATURE_GOOD, SIGNATURE_GOOD },
		{ "Cg==\n", "Cg==\n— " ORIGIN " Bwll==\n", SIGNATURE_GOOD, SIGNATURE_GOOD },
		{ "Cg==\n", "Cg==\n— " ORIGIN " Bwll1g\n", SIGNATURE_BAD, SIGNATURE_GOOD },
		{ "UQU=", "UQA=", SIGNATURE_BAD, SIGNATURE_GOOD },
		{ "UQU=", "UQV=", SIGNATURE_BAD, SIGNATURE_GOOD },
		{ "UQU=", "UQU", SIGNATURE_BAD, SIGNATURE_GOOD },
		{ "UQU=", "UQUA", SIGNATURE_BAD, SIGNATURE_GOOD },
		{ "o53gA", "o53gB", SIGNATURE_GOOD, SIGNATURE_BAD },
		{ "Cg==\n", "Cg==\n— " ORIGIN " Bwll1vSm\n", SIGNATURE_BAD, SIGNATURE_GOOD },
		{ "\n\n", "\n\n— unknown.test AAAAAAAA\n", SIGNATURE_GOOD, SIGNATURE_GOOD },
	};
	const struct public_key log = parsed(LOG_KEY, KEY_SIGNER);
	const struct public_key witness = parsed(WITNESS_KEY, KEY_WITNESS);

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_BUF struct buf note = { 0 };

		buf_add_text(&note, NOTE);
		replace(&note, rows[i].old, rows[i].new);

		const struct checkpoint checkpoint = checkpoint_of(buf_text(&note));

		cr_expect_eq(checkpoint_check(&checkpoint, &log), rows[i].log, "row %zu", i);
		cr_expect_eq(checkpoint_check(&checkpoint, &witness), rows[i].witness, "row %zu",
			     i);
	}
}

Test(note, a_cosignatures_time_is_at_most_63_bits)
{
	const struct key witness = made_key("w.test", KEY_WITNESS, "witness");

	for (uint64_t over = 0; over <= 1; over++) {
		struct checkpoint checkpoint = checkpoint_of(NOTE);
		AUTO_BUF struct buf line = { 0 };

		OK(key_cosign(&witness, checkpoint.text, INT64_MAX + over, &line));
		checkpoint.signatures = buf_view(&line);
		cr_expect_eq(checkpoint_check(&checkpoint, &witness.public),
			     over ? SIGNATURE_BAD : SIGNATURE_GOOD);
	}
}

Test(note, a_checkpoint_has_one_spelling)
{
	static const struct {
		const char *note;
		bool good;
	} rows[] = {
		{ "o\n0\n" ROOT "\n\n— n A\n", true },
		{ "o p\n9223372036854775807\n" ROOT "\nx\ny\n\n— n A\n", true },
		{ "o\n9223372036854775808\n" ROOT "\n\n— n A\n", false },
		{ "o\n01\n" ROOT "\n\n— n A\n", false },
		{ "o\n+1\n" ROOT "\n\n— n A\n", false },
		{ "\n1\n" ROOT "\n\n— n A\n", false },
		{ "o\x1f\n1\n" ROOT "\n\n— n A\n", false },
		{ "o\xff\n1\n" ROOT "\n\n— n A\n", false },
		{ "o\n1\nAAAA\n\n— n A\n", false },
		{ "o\n1\n" ROOT "=\n\n— n A\n", false },
		{ "o\n1\n" ROOT "\n\t\n\n— n A\n", false },
		{ "o\n1\n" ROOT "\n\nn A\n", false },
		{ "o\n1\n" ROOT "\n\n— n\n", false },
		{ "o\n1\n" ROOT "\n\n— n \n", false },
		{ "o\n1\n" ROOT "\n\n—  A\n", false },
		{ "o\n1\n" ROOT "\n\n— n A\r\n", false },
	};
	struct checkpoint checkpoint;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct cursor in = cursor_of_text(rows[i].note);

		cr_expect_eq(checkpoint_read(&in, &checkpoint) == ERR_NONE, rows[i].good, "row %zu",
			     i);
		cr_expect_eq(in.left, rows[i].good ? 0 : strlen(rows[i].note));
	}
}

Test(note, signatures_and_proof_lines_are_limited)
{
	AUTO_BUF struct buf note = { 0 };
	AUTO_BUF struct buf lines = { 0 };
	struct checkpoint checkpoint;
	struct proof proof;

	buf_add_text(&note, TEXT "\n");
	for (size_t count = 1; count <= 65; count++) {
		buf_add_text(&note, "— n A\n");
		buf_truncate(&lines, lines.len ? lines.len - 1 : 0);
		buf_add_text(&lines, ROOT "\n\n");

		struct cursor in = buf_view(&note), hashes = buf_view(&lines);

		cr_expect_eq(checkpoint_read(&in, &checkpoint), count <= 64 ? ERR_NONE : ERR_LIMIT);
		cr_expect_eq(proof_read(&hashes, &proof), count <= 63 ? ERR_NONE : ERR_LIMIT);
	}
}

Test(note, no_prefix_of_a_proof_file_is_one)
{
	static const char file[] =
		"c2sp.org/tlog-proof@v1\nindex 7\n" ROOT "\n\n" TEXT "\n" SIGNATURE;
	struct log_proof proof;

	for (size_t len = 0; len < sizeof file - 1; len++)
		cr_assert_neq(log_proof_read(cursor_of(file, len), &proof), ERR_NONE, "%zu", len);
	cr_expect_neq(log_proof_read(cursor_of(file, sizeof file), &proof), ERR_NONE);
	cr_expect_neq(log_proof_read(cursor_of_text(strchr(file, '7')), &proof), ERR_NONE);
	OK(log_proof_read(cursor_of_text(file), &proof));
	cr_expect(proof.index == 7 && proof.path.count == 1 && proof.checkpoint.head.size == 13);
	cr_expect(cursor_is(proof.note, TEXT "\n" SIGNATURE));
}

Test(note, a_key_is_read_only_whole_and_with_its_own_id)
{
	static const char *const changes[][2] = {
		{ "070965d6", "070965d7" }, { "070965d6", "070965d" },  { "070965d6", "070965d60" },
		{ "070965d6", "g70965d6" }, { "070965d6", "0g0965d6" }, { "tracekit", "tracekiT" },
		{ "Pxx", "Pxx=" },          { "AZsf", "BJsf" },
	};
	struct public_key key;

	for (size_t len = 0; len < strlen(LOG_KEY); len++)
		cr_assert_neq(public_key_parse(cursor_of(LOG_KEY, len), KEY_SIGNER, &key),
			      ERR_NONE);
	for (size_t i = 0; i < COUNT_OF(changes); i++) {
		AUTO_BUF struct buf text = { 0 };

		buf_add_text(&text, LOG_KEY);
		replace(&text, changes[i][0], changes[i][1]);
		cr_expect_eq(public_key_parse(buf_view(&text), KEY_SIGNER, &key), ERR_SYNTAX, "%zu",
			     i);
	}
	cr_expect_eq(public_key_parse(cursor_of_text(LOG_KEY), KEY_WITNESS, &key), ERR_SYNTAX);
}

Test(note, names_are_printable_and_bounded)
{
	static const char *const bad[] = { "", "a b", "a+b", "a\"", "a\\", "a\x7f", "é" };
	char long_name[NOTE_NAME_SIZE];

	memset(long_name, 'n', sizeof long_name);
	cr_expect(note_name_is_valid(cursor_of_text("!~")));
	cr_expect(note_name_is_valid(cursor_of(long_name, 1)));
	cr_expect(note_name_is_valid(cursor_of(long_name, sizeof long_name - 1)));
	cr_expect_not(note_name_is_valid(cursor_of(long_name, sizeof long_name)));
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		cr_expect_not(note_name_is_valid(cursor_of_text(bad[i])), "%s", bad[i]);
}

Test(note, a_fingerprint_is_the_digest_of_the_keys_bytes)
{
	AUTO_BUF struct buf text = { 0 };

	public_key_add_fingerprint(&(struct public_key){ 0 }, &text);
	cr_expect_str_eq(buf_text(&text),
			 "SHA256:66687aadf862bd776c8fc18b8e9f8e20089714856ee233b3902a591d0d5f2925");
}

Test(note, an_id_is_eight_hexadecimal_digits_and_base64_has_the_size_asked_for)
{
	static const char *const bad[] = { "n+g0000000+",  "n+0g000000+",   "n+0000000+",
					   "n+000000000+", "n n+00000000+", "+00000000+" };
	struct public_key key;
	uint8_t bytes[3];

	for (size_t i = 0; i < COUNT_OF(bad); i++) {
		AUTO_BUF struct buf text = { 0 };

		buf_addf(&text, "%s%s", bad[i], strrchr(LOG_KEY, '+') + 1);
		expect_true(note_read_key_parts(buf_view(&text), &key) == ERR_SYNTAX, bad[i]);
	}
	CHECK(note_read_base64(BYTES("AAAA"), 2, bytes) == ERR_SYNTAX);
	CHECK(!note_read_base64(BYTES("AA=="), 1, bytes) &&
	      !note_read_base64(BYTES("AAAA"), 3, bytes));
}
