/* Host keys, their signatures, and the lines of known_hosts that name them. */
#include "tests/ssh/rig.h"
#include "tests/support/failing_library.h"

#include <openssl/err.h>

/* clang-format off */
FAILS_TO_MAKE(OSSL_PARAM_BLD_new)
FAILS_TO_MAKE(OSSL_PARAM_BLD_to_param)
FAILS_TO_MAKE(EVP_PKEY_CTX_new_from_name)
FAILS_TO_MAKE(EVP_MD_CTX_new)
FAILS_TO_MAKE(ECDSA_SIG_new)
FAILS_TO_MAKE(ECDSA_SIG_set0)
FAILS_TO_MAKE(i2d_ECDSA_SIG)
FAILS_WITH_0(EVP_PKEY_fromdata_init)
FAILS_WITH_0(OSSL_PARAM_BLD_push_utf8_string)
FAILS_WITH_0(OSSL_PARAM_BLD_push_octet_string)
FAILS_WITH_0(OSSL_PARAM_BLD_push_BN)
FAILS_WITH_0(EVP_DigestVerifyInit_ex)
FAILS_WITH_0(EVP_Digest)
/* clang-format on */

static bool signed_by(const char *blob, const char *data, struct cursor signature)
{
	struct host_key key;

	EXPECT(!host_key_read(bytes_of(blob), &key));
	return host_key_signed(&key, cursor_of_text(data), signature);
}

static const struct {
	const char *type, *algorithm, *digest;
} kinds[] = {
	{ "ssh-ed25519", "ssh-ed25519", NULL },
	{ "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp256", "SHA256" },
	{ "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp384", "SHA384" },
	{ "ecdsa-sha2-nistp521", "ecdsa-sha2-nistp521", "SHA512" },
	{ "ssh-rsa", "rsa-sha2-256", "SHA256" },
	{ "ssh-rsa", "rsa-sha2-512", "SHA512" },
};

Test(host_key, only_a_whole_signature_of_that_text_under_its_own_name_counts)
{
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		const struct key key = key_new(kinds[i].type);
		const char *name = kinds[i].algorithm,
			   *bytes = key_signs(key, kinds[i].digest, "text");
		const struct cursor good = bytes_of(STRINGS(name, bytes));

		in_row(name);
		EXPECT(signed_by(key.blob, "text", good));
		EXPECT(!signed_by(key.blob, "other", good));
		EXPECT(!signed_by(key.blob, "text", bytes_of(STRINGS("ssh-rsa", bytes))));
		EXPECT(!signed_by(key.blob, "text", bytes_of(STRINGS(name, joined(bytes, "!")))));
		EXPECT(!signed_by(key.blob, "text", bytes_of(STRINGS(name, STRINGS("one")))));
		EXPECT(!signed_by(key.blob, "text", bytes_of(joined(text_of(good), "!"))));
		for (size_t len = 0; len < good.left; len++)
			EXPECT(!signed_by(key.blob, "text", cursor_of(good.at, len)));
		EXPECT(!signed_by(i ? STRINGS(key.type, "no", "key") : STRINGS(key.type, "no key"),
				  "text", good));
		EXPECT_NUMBER(ERR_peek_error(), 0);
		library.watched = true;
		for (size_t turn = 1; library.calls_left == 0; turn++) {
			library.calls_left = turn;

			const bool accepted = signed_by(key.blob, "text", good);

			EXPECT_NUMBER(accepted, library.calls_left > 0);
		}
		library.calls_left = 0;
	}

	char fingerprint[SSH_FINGERPRINT_SIZE] = "stale";

	library.calls_left = 1;
	key_fingerprint(cursor_of_text("key"), fingerprint);
	EXPECT_NOTHING(fingerprint);
}

Test(host_key, it_is_read_whole_and_equals_only_itself_and_its_certificate)
{
	const char *const blobs[] = {
		STRINGS("ssh-ed25519", "a"),  STRINGS("ssh-ed25519", "b"),
		STRINGS("ssh-rsa", "a", "b"), STRINGS("ssh-rsa", "a", "c"),
		STRINGS("ssh-rsa", "c", "b"), STRINGS("ecdsa-sha2-nistp256", "a", "b"),
	};
	struct host_key keys[COUNT_OF(blobs)], key;

	for (size_t i = 0; i < COUNT_OF(blobs); i++) {
		const struct cursor blob = bytes_of(blobs[i]);

		in_row(blobs[i]);
		EXPECT(!host_key_read(blob, &keys[i]));
		for (size_t other = 0; other <= i; other++)
			EXPECT_NUMBER(host_key_equal(&keys[i], &keys[other]), i == other);
		for (size_t len = 0; len < blob.left; len++)
			EXPECT(host_key_read(cursor_of(blob.at, len), &key));
		EXPECT(host_key_read(bytes_of(joined(blobs[i], "!")), &key));
	}
	EXPECT(!host_key_read(
		bytes_of(STRINGS("ssh-rsa-cert-v01@openssh.com", "nonce", "a", "b", "more")),
		&key));
	EXPECT(host_key_equal(&key, &keys[2]));
	EXPECT(host_key_read(bytes_of(STRINGS("ssh-ed25519x", "a")), &key));
	EXPECT(host_key_read(bytes_of(STRINGS("", "a")), &key));
}

#define A " ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAAWE=\n"
#define B " ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAAWI=\n"

Test(known_hosts, a_target_has_the_keys_that_ssh_would_take)
{
	static const char *const rows[][3] = {
		{ "a.test", "a.test" A "b.test" B "\n \tA.TEST" B, "a.test" A "a.test" B },
		{ "a.test",
		  "\xef\xbb\xbf"
		  "a.test" A,
		  "a.test" A },
		{ "a.test", "a.tes" A "a.testt" A ".test" A "a.test?" A "*x" A, "" },
		{ "a.test", "?.*t" A "a.test**" B, "a.test" A "a.test" B },
		{ "a.test", "*e?t" A "b,*" B, "a.test" A "a.test" B },
		{ "a.test", "*,!a.*" A "!b.test" A "a.test,!b.test" B, "a.test" B },
		{ "a.test", "#,a.test" A "@,a.test" A "@cert-authority a.test" A, "" },
		{ "a.test",
		  "a.test ssh-rsa AAAAC3NzaC1lZDI1NTE5AAAAAWE=\na.test ssh-ed25519 AAAA\n"
		  "a.test ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAAWE=!\na.test" B,
		  "a.test" B },
		{ "a.test",
		  "a.test" A "a.test" B "@revoked b.test" B "@other a.test" B "@revoked *" A,
		  "a.test" B },
		{ "a.test:2", "[a.test]:2" A "a.test" B "[a.test]:22" B, "[a.test]:2" A },
		{ "a.test:2", "a.test" B, "[a.test]:2" B },
		{ "a.test:2",
		  "[a.test]:2" A "[a.test]:2" B "@revoked a.test" A "@revoked [a.test]:2" B, "" },
		{ "a.test:2", "a.test" A "@revoked [a.test]:2" A, "" },
		{ "a.test",
		  "|1|c2FsdA==|eqT3mehH5BDAuTMdovxIcxCzwa4=" A
		  "|1|c2FsdQ==|eqT3mehH5BDAuTMdovxIcxCzwa4=" B
		  "|1|c2FsdA==|eqT3mehH5BDAuTMdovxIcxCzwa4=!" B
		  "|1|c2FsdA==!|eqT3mehH5BDAuTMdovxIcxCzwa4=" B,
		  "a.test" A },
		{ "a.test",
		  "|1|"
		  "c3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nz"
		  "c3Nzcw==|dPF/wtg4j+C+7gZ+edEsyv0WIIU=" A "|1|"
		  "c3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nz"
		  "c3Nzc3M=|mdzfXyN+4L3+9uQUI0VVcSXM3y4=" B,
		  "a.test" A },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_BUF struct buf lines = { 0 };
		struct known_hosts hosts = { 0 };

		in_row(rows[i][1]);
		know(&hosts, rows[i][0], rows[i][1]);
		known_host_write(hosts.items, &lines);
		buf_fini(&hosts.items->keys);
		EXPECT_TEXT(taken(&lines), "%s", rows[i][2]);
	}
}
