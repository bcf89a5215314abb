/* The certificates that the inspector makes. */
#include "secrets/inspect/authority.h"
#include "tests/inspect/meeting.h"

static const char *printed(X509 *certificate)
{
	BIO *out = BIO_new(BIO_s_mem());
	AUTO_BUF struct buf words = { 0 };
	char *text;

	REQUIRE(X509_print_ex(out, certificate, XN_FLAG_ONELINE,
			      X509_FLAG_NO_PUBKEY | X509_FLAG_NO_SIGDUMP | X509_FLAG_NO_VALIDITY));

	const size_t len = (size_t)BIO_get_mem_data(out, &text);

	for (struct cursor rest = cursor_of(text, len); (rest = cursor_trim(rest)).left > 0;)
		buf_addf(&words, "%s ", text_of(cursor_word(&rest, "")));
	BIO_free(out);
	return taken(&words);
}

static long long hours_until(const ASN1_TIME *time)
{
	int days, seconds;

	REQUIRE(ASN1_TIME_diff(&days, &seconds, NULL, time));
	return (1000 * 24 * 3600LL + days * 24 * 3600LL + seconds + 1800) / 3600 - 1000 * 24LL;
}

Test(authority, it_can_vouch_only_for_the_plans_hosts)
{
#define NO_ADDRESS "Excluded: IP:0.0.0.0/0.0.0.0 IP:0:0:0:0:0:0:0:0/0:0:0:0:0:0:0:0 "
	static const struct {
		struct setting setting;
		const char *constraints;
	} rows[] = {
		{ { .inspect = "a.test", .no_secrets = true }, "DNS:a.test " NO_ADDRESS },
		{ { .inspect = "192.0.2.1", .no_secrets = true },
		  "IP:192.0.2.1/255.255.255.255 DNS:invalid " },
		{ { .inspect = "[2001:db8::1]", .allow = "GET a.test/", .no_secrets = true },
		  "*IP:2001:DB8:0:0:0:0:0:1/FFFF:FFFF:FFFF:FFFF:FFFF:FFFF:FFFF:FFFF *" },
		{ { .inspect = "all" }, NULL },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_BUF struct buf list = { 0 };

		rig_open(rows[i].setting);

		struct authority *authority = authority_new(&rig.vault.plan);

		EXPECT(!authority_put_certificate(authority, &list));

		X509 *certificate = first_of(&list);
		const char *text = printed(certificate);

		EXPECT_TEXT(text,
			    "*Version: 3 *Subject: CN = Postern run authority * X509v3 Basic "
			    "Constraints: critical "
			    "CA:TRUE, pathlen:0 X509v3 Key Usage: critical Certificate Sign X509v3 "
			    "Subject Key Identifier: *%s",
			    rows[i].constraints ? spelt("Constraints: critical Permitted: %s",
							rows[i].constraints)
						: "");
		EXPECT_NUMBER(!!strstr(text, "Name Constraints"), !!rows[i].constraints);
		EXPECT_NUMBER(!!strstr(text, "invalid") + !!strstr(text, "Excluded"), i < 2);
		EXPECT_NUMBER(hours_until(X509_get0_notBefore(certificate)), -24);
		EXPECT_NUMBER(hours_until(X509_get0_notAfter(certificate)), 390 * 24);
		X509_free(certificate);
		authority_free(authority);
	}
}

static const char *leaf_for(struct authority *authority, SSL *ssl, int number)
{
	struct host host;
	struct why why;

	REQUIRE(!host_parse(cursor_of_text(spelt("h%d.test", number)), &why, &host));
	EXPECT(!authority_certify(authority, &host, ssl));

	const ASN1_INTEGER *serial = X509_get0_serialNumber(SSL_get_certificate(ssl));
	const char *text = printed(SSL_get_certificate(ssl));

	EXPECT(serial->length == 16 && serial->data[0] >> 6 == 1);
	EXPECT(strstr(text, spelt("host %02x%02x%02x", serial->data[0], serial->data[1],
				  serial->data[2])));
	EXPECT_TEXT(text,
		    "*Issuer: CN = Postern run authority * Subject: CN = Postern inspected host * "
		    "Constraints: critical CA:FALSE X509v3 Key Usage: critical Digital Signature "
		    "X509v3 Extended "
		    "Key Usage: TLS Web Server Authentication X509v3 Subject Key Identifier: * "
		    "X509v3 Authority "
		    "Key Identifier: * DNS:h%d.test ",
		    number);
	return text;
}

Test(authority, the_latest_hosts_keep_their_certificates)
{
	SSL *ssl = ssl_over_memory(SSL_CTX_new(TLS_server_method()));

	OPEN(.inspect = "all");

	struct authority *authority = authority_new(&rig.vault.plan);
	const char *first = leaf_for(authority, ssl, 0);

	for (int number = 1; number < 64; number++)
		(void)leaf_for(authority, ssl, number);
	EXPECT_TEXT(leaf_for(authority, ssl, 0), "%s", first);
	(void)leaf_for(authority, ssl, 64);
	EXPECT(strcmp(leaf_for(authority, ssl, 0), first) != 0);

	struct host longest = { .is_address = false };

	memset(longest.text, 'a', sizeof longest.text - 1);
	EXPECT(!authority_certify(authority, &longest, ssl));
	EXPECT_TEXT(printed(SSL_get_certificate(ssl)), "*DNS:%s ", longest.text);
	EXPECT_NUMBER(authority_put_certificate(authority, &(struct buf){ .failed = true }),
		      ERR_MEMORY);
	authority_free(authority);
	SSL_free(ssl);
}
