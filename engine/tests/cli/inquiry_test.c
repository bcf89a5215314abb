#include "cli/inquiry.h"
#include "tests/support/exact.h"
#include "tests/support/policy.h"

#define REMOTE "allow=a.test allow=44.0.0.1 proxy=socks5h://p.test:1"

/* The answer, or the error. `address` may be NULL. */
static const char *answer(const char *flags, const char *destination, const char *address)
{
	static struct why why;
	AUTO_POLICY struct policy *policy = make_policy(POLICY_GUARDED, NULL, flags);
	AUTO_BUF struct buf out = { 0 };
	struct inquiry inquiry = { .destination = cursor_of_text(destination) };

	if (address)
		cr_assert_eq(inquiry_add_address(&inquiry, cursor_of_text(address), &why),
			     ERR_NONE);
	for (int before = 0; before < 2; before++) {
		bool allowed = before;

		buf_truncate(&out, 0);
		if (inquiry_answer(policy, &inquiry, &why, &out, &allowed) != ERR_NONE)
			return why.text;
		cr_expect_eq(allowed, buf_text(&out)[0] == 'a', "%s", buf_text(&out));
	}
	why_format(&why, "%s", buf_text(&out));
	return why.text;
}

Test(inquiry, each_line_appears_only_where_it_applies)
{
	static const char *const lines[] = {
		"path:",         "TLS ClientHello",   "HTTP request",    "limit:", "exit resolves",
		"would not see", "try --resolves-to", "postern approve", "hint:"
	};
	static const struct {
		const char *flags, *destination, *address, *shown, *part;
	} rows[] = {
		{ "allow=a.test", "a.test:443", NULL, "xx....x..",
		  "allow a.test:443\n  step:   4 (allow" },
		{ "allow=a.test", "a.test:80", "44.0.0.1", "x.x......", "path:   direct\n" },
		{ "allow=a.test", "a.test:80", "10.0.0.1", "........x", "3 (the address floor)" },
		{ "allow=a.test", "b.test:443", NULL, "........x",
		  "deny b.test:443\n  step:   5 (the" },
		{ "default=ask", "b.test:443", NULL, ".......xx", "5 (the default)" },
		{ "default=allow deny=b.test", "b.test:22", NULL, ".........",
		  "1 (deny rules on the" },
		{ "allow=a.test:22 allow=b.test upload-limit=b.test=5 upload-limit=a.test=7",
		  "a.test:22", "44.0.0.1", "x..x.....",
		  "direct\n  limit:  7 bytes up to a.test\n" },
		{ REMOTE, "a.test:443", NULL, "xx..x....", "resolves it\n" },
		{ REMOTE, "a.test:443", "10.0.0.1", "xx..xx...", "allow a.test" },
		{ "allow=44.0.0.1:22", "44.0.0.1:22", NULL, "x........", "allow 44.0.0.1:22" },
		{ "default=allow deny=44.0.0.1", "b:22", "44.0.0.1", ".........",
		  "2 (deny rules on addr" },
		{ "allow=44.0.0.1:22 upload-limit=44.0.0.1=5", "44.0.0.1:22", NULL, "x..x.....",
		  "5 bytes" },
		{ "", "a..test:443", NULL, ".........", "step:   0 (the host's spelling)" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const char *text = answer(rows[i].flags, rows[i].destination, rows[i].address);

		EXPECT_HAS(text, rows[i].part);
		for (size_t line = 0; line < COUNT_OF(lines); line++)
			cr_expect_eq(strstr(text, lines[line]) != NULL, rows[i].shown[line] == 'x',
				     "\"%s\" in %s", lines[line], text);
	}
}

Test(inquiry, a_badly_put_question_is_an_error)
{
	static const char *const bad[] = { "a.test", ":443", "a.test/x:443" };

	for (size_t i = 0; i < COUNT_OF(bad); i++)
		EXPECT_HAS(answer("", bad[i], NULL), "is not HOST:PORT");
	cr_expect_null(strstr(answer("", "a.test:65536", NULL), "step:"));
	EXPECT_HAS(answer("", "44.0.0.1:443", "44.0.0.2"), "is an address already");
}

Test(inquiry, it_takes_only_addresses_and_only_so_many)
{
	struct inquiry inquiry = { .own_count = 0 };
	struct why why;

	cr_expect_eq(inquiry_add_address(&inquiry, cursor_of_text("a.test"), &why), ERR_SYNTAX);
	cr_expect_eq(inquiry_add_address(&inquiry, cursor_of_text("1..2"), &why), ERR_SYNTAX);
	for (size_t i = 0; i <= ADDRESSES_MAX; i++)
		cr_expect_eq(inquiry_add_address(&inquiry, cursor_of_text("44.0.0.1"), &why),
			     i < ADDRESSES_MAX ? ERR_NONE : ERR_LIMIT);
}

Test(inquiry, with_a_file_the_answer_names_where_it_comes_from)
{
	static const char *const rows[][2] = {
		{ "a.test:443", "\n  from:   p.toml:2\n  path:" },
		{ "b.test:443", "\n  from:   --allow\n  path:" },
		{ "c.test:443", "\n  from:   Postern's defaults\n  hint:" },
	};
	AUTO_POLICY struct policy *policy = make_policy(
		POLICY_GUARDED, "version = 1\npolicy.allow = ['a.test']", "allow=b.test");
	struct why why;
	bool allowed;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_BUF struct buf out = { 0 };

		CHECK(!inquiry_answer(
			policy, &(struct inquiry){ .destination = cursor_of_text(rows[i][0]) },
			&why, &out, &allowed));
		expect_part(rows[i][0], buf_text(&out), rows[i][1]);
	}
	CHECK(!strstr(answer("", "a.test:443", NULL), "from:"));
}
