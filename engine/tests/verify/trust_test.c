#include "tests/support/exact.h"
#include "tests/support/record.h"

#include <stdio.h>

/* In `pattern`, S is a signer's key, A and B are witnesses', and C is A's under another name. */
static err_t parse(const char *pattern, struct why *why, struct trust *out)
{
	const struct key keys[] = { made_key("s.test", KEY_SIGNER, "s"),
				    made_key("a.test", KEY_WITNESS, "a"),
				    made_key("b.test", KEY_WITNESS, "b"),
				    made_key("c.test", KEY_WITNESS, "a"),
				    made_key("d.test", KEY_WITNESS, "s") };
	static const char letters[] = "SABCD";
	AUTO_BUF struct buf text = { 0 };

	for (const char *at = pattern; *at; at++) {
		if (strchr(letters, *at)) {
			buf_add_u8(&text, '"');
			public_key_format(&keys[strchr(letters, *at) - letters].public, &text);
		}
		buf_add(&text, strchr("SABCD'", *at) ? "\"" : at, 1);
	}
	return trust_parse(buf_view(&text), why, out);
}

#define START "{'version':1,'signers':[S]"
#define TWO START ",'witnesses':[{'key':A,'own':false},{'key':B,'own':false}]"

Test(trust, a_good_file_is_read)
{
	struct trust trust;
	struct why why;

	OK(parse("\xef\xbb\xbf" START "}\r\n", &why, &trust));
	cr_expect(trust.signer_count == 1 && trust.witness_count == 0 && trust.quorum == 1);
	OK(parse(TWO ",'quorum':1}", &why, &trust));
	cr_expect_eq(trust.quorum, 1);
	OK(parse(TWO ",'quorum':2}", &why, &trust));
	cr_expect(trust.witness_count == 2 && trust.quorum == 2 && !trust.witnesses[1].own);
	cr_expect_str_eq(trust.witnesses[1].key.name, "b.test");
}

Test(trust, anything_doubtful_is_refused)
{
	static const char *const rows[][2] = {
		{ "", "it is empty" },
		{ "[S]", "not one JSON object" },
		{ START "} {}", "not one whole value" },
		{ "{'signers':[S]}", "\"version\" must be 1" },
		{ "{'version':2,'signers':[S]}", "\"version\" must be 1" },
		{ "{'version':1,'signers':[]}", "at least one key" },
		{ "{'version':1,'signers':{'k':S}}", "at least one key" },
		{ "{'version':1,'signers':[S,A]}", "signer 2 is not a key" },
		{ "{'version':1,'signers':['a\u200b']}", "there is an invisible mark in it" },
		{ START ",'witnesses':[{'key':'\u00a0','own':true}]}", "a no-break space in it" },
		{ "{'version':'1','signers':[S]}", "must be 1, a number" },
		{ "{'version':1,'signers':[1]}", "signer 1 is not a key" },
		{ START ",'signers':[S]}", "\"signers\" is given twice" },
		{ START ",'qourum':1}", "\"qourum\" is not a setting" },
		{ START ",'quorum\\u0000':1}", "NUL" },
		{ START ",'witnesses':{}}", "must be a list" },
		{ START ",'witnesses':[A]}", "each witness must be" },
		{ START ",'witnesses':[{'key':1,'own':true}]}", "each witness must be" },
		{ START ",'witnesses':[{'key':A}]}", "each witness must be" },
		{ START ",'witnesses':[{'own':true}]}", "each witness must be" },
		{ START ",'witnesses':[{'key':A,'own':true,'url':1}]}",
		  "\"url\" is not a setting" },
		{ START ",'witnesses':[{'key':S,'own':true}]}", "witness 1 has no key" },
		{ START ",'witnesses':[{'key':D,'own':false}]}", "d.test is given twice" },
		{ START ",'witnesses':[{'key':A,'own':true},{'key':C,'own':false}]}",
		  "given twice" },
		{ START ",'witnesses':[{'key':A,'own':true}],'quorum':1}", "which is 0" },
		{ TWO ",'quorum':0}", "which is 2" },
		{ TWO ",'quorum':3}", "which is 2" },
		{ TWO ",'quorum':1.5}", "which is 2" },
		{ TWO ",'quorum':'1'}", "which is 2" },
	};
	struct trust trust;
	struct why why;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		cr_expect_neq(parse(rows[i][0], &why, &trust), ERR_NONE, "%s", rows[i][0]);
		EXPECT_HAS(why.text, rows[i][1]);
	}
	cr_expect_eq(trust_parse(cursor_of("{ \0}", 4), &why, &trust), ERR_SYNTAX);
	EXPECT_HAS(why.text, "NUL");
}

Test(trust, a_refusal_names_the_line)
{
	static const char *const rows[][2] = {
		{ "\n[S]", "line 2: it is not one" },
		{ "\xef\xbb\xbf{\r\n'version':2,\r\n'signers':[S]}", "line 2: \"version\"" },
		{ "\n{\n'signers':[S]}", "line 2: \"version\"" },
		{ "{\n'version':1}", "line 1: \"signers\"" },
		{ "{'version':1e0,\n'signers':[\n]}", "line 2: \"signers\"" },
		{ "{'witnesses':[ ],'version':1,'signers':[\nS,\n\n'[,{\\'']}",
		  "line 4: signer 2" },
		{ START ",\n\n'qourum':\n1}", "line 3: \"qourum\"" },
		{ START ",\n'witnesses':{}}", "line 2: \"witnesses\"" },
		{ START ",'witnesses':[{'key':A,'own':true},\n{\n'key':B}]}",
		  "line 2: each witness" },
		{ START ",'witnesses':[{'own':true,\n'key':S}]}", "line 2: witness 1" },
		{ START ",'witnesses':[{'key':A,'own':true,\n'url':1}]}", "line 2: \"url\"" },
		{ TWO ",\n'quorum':3}", "line 2: \"quorum\"" },
		{ START ",\n'quorum':1,'quorum':1}", "twice, once on line 2" },
	};
	struct trust trust;
	struct why why;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		cr_expect_neq(parse(rows[i][0], &why, &trust), ERR_NONE, "%s", rows[i][0]);
		EXPECT_HAS(why.text, rows[i][1]);
	}
}

Test(trust, what_is_written_reads_back_whole_and_in_no_shorter_form)
{
	AUTO_BUF struct buf text = { 0 };
	struct trust trust, again;
	struct why why;
	char path[64];

	OK(parse("{'version':1,'signers':[S,S],'witnesses':[{'key':A,'own':true},"
		 "{'key':B,'own':true}]}",
		 &why, &trust));
	trust_write(&trust, &text);
	for (size_t len = 0; len < text.len - 1; len++)
		cr_assert_neq(trust_parse(cursor_of(text.store, len), &why, &again), ERR_NONE);

	AUTO_FD int fd = file_holding(buf_view(&text));

	(void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	OK(trust_load(path, &why, &again));
	cr_expect(again.signer_count == 2 && again.witness_count == 2 && again.witnesses[1].own);
	buf_truncate(&text, 0);
	public_key_format(&trust.signers[0], &text);
	CHECK(!trust_in(buf_text(&text), &why, &again) && again.signer_count == 1 &&
	      again.quorum == 1);
	buf_truncate(&text, 0);
	trust_write(&again, &text);
	expect_text("the end", strrchr(buf_text(&text), ':'), ": []\n}\n");
	expect_part("the start", buf_text(&text), "\"signers\": [\n    \"s.test+");
	CHECK(trust_in("x", &why, &again) == ERR_SYNTAX);
	cr_expect_eq(trust_load("/dev/null", &why, &again), ERR_SYNTAX);
	cr_expect_eq(trust_load("/dev/zero", &why, &again), ERR_SYS);
}

Test(trust, the_lists_are_limited)
{
	AUTO_BUF struct buf text = { 0 };
	struct trust trust = { 0 };
	struct why why;

	for (size_t count = 1; count <= TRUST_MAX_WITNESSES + 1; count++) {
		const char phrase[] = { (char)count, 0 };
		const struct key key = made_key("w.test", KEY_WITNESS, phrase);

		buf_truncate(&text, 0);
		public_key_format(&key.public, &text);
		cr_expect_eq(trust_add_witness(&trust, buf_view(&text), true, &why) == ERR_NONE,
			     count <= TRUST_MAX_WITNESSES);
	}
	buf_truncate(&text, 0);
	buf_add_text(&text, START "}");
	for (size_t count = 1; count < TRUST_MAX_SIGNERS; count++)
		replace(&text, "[S", "[S,S");
	OK(parse(buf_text(&text), &why, &trust));
	replace(&text, "[S", "[S,S");
	cr_expect_eq(parse(buf_text(&text), &why, &trust), ERR_SYNTAX);
}
