#include "learn/trace_reader.h"
#include "tests/support/policy.h"

#define PUBLIC "44.0.0.1"

enum { PORTS = 1, WILDCARDS = 2 };

static struct buf trace, draft;
static struct strings warnings;
static struct policy *policy;
static unsigned conn;

static void clear(void)
{
	buf_fini(&trace);
	buf_fini(&draft);
	strings_fini(&warnings);
	policy_free(policy);
	policy = NULL;
}

TestSuite(learn, .fini = clear);

static void event(const char *type, const char *fields)
{
	buf_addf(&trace, "{\"v\":1,\"type\":\"%s\",\"conn\":%u%s%s}\n", type, conn,
		 fields[0] ? "," : "", fields);
}

static void attempt(const char *host, unsigned port)
{
	buf_addf(&trace,
		 "{\"type\":\"connection.attempt\",\"conn\":%u,\"host\":\"%s\",\"port\":%u}\n",
		 ++conn, host, port);
}

static void reach_with(const char *host, unsigned port, const char *open, const char *close)
{
	attempt(host, port);
	event("connection.open", open);
	event("connection.close", close);
}

static void reach(const char *host, unsigned port)
{
	reach_with(host, port, "\"address\":\"" PUBLIC "\"", "\"bytes_up\":10,\"bytes_down\":1024");
}

static void deny(const char *host, unsigned port)
{
	attempt(host, port);
	event("policy.deny", "\"reason\":\"no rule\"");
}

static bool is_public_suffix(UNUSED const void *context, const char *name)
{
	const char *dot = strchr(name, '.');

	return strcmp(name, "co.test") == 0 || (dot && strcmp(dot, ".each.test") == 0) ||
	       strcmp(name, "pages.shared.test") == 0;
}

static err_t read_trace(struct cursor text, unsigned options, struct why *why)
{
	const struct address own = address_of("44.9.9.9");
	AUTO_TRACE_READER struct trace_reader reader = { .learner = learner_new(&own, 1) };
	const struct learn_options chosen = { options & PORTS,
					      options & WILDCARDS ? is_public_suffix : NULL, NULL };
	err_t err = trace_reader_add(&reader, text, why);

	buf_fini(&draft);
	strings_fini(&warnings);
	if (err == ERR_NONE)
		err = trace_reader_end(&reader, why, &warnings);
	if (err == ERR_NONE) {
		cr_assert_eq(learner_write(reader.learner, &chosen, &warnings, &draft), ERR_NONE);
		policy_free(policy);
		policy = make_policy(POLICY_GUARDED, buf_text(&draft), "");
	}
	learner_free(reader.learner);
	return err;
}

static void learn(unsigned options)
{
	struct why why;

	event("run.end", "");
	cr_assert_eq(read_trace(buf_view(&trace), options, &why), ERR_NONE, "%s", why.text);
}

static bool allows(const char *destination)
{
	return ask(policy, destination, PUBLIC).verdict == VERDICT_ALLOW;
}

#define expect_draft(part) EXPECT_HAS(buf_text(&draft), part)
#define expect_no_draft(part) cr_expect_null(strstr(buf_text(&draft), part), "%s", buf_text(&draft))

Test(learn, writes_one_rule_for_each_destination)
{
	reach("b.test", 443);
	reach("A.test.", 443);
	reach("a.test", 22);
	reach("a.test", 80);
	reach("a.test", 443);
	learn(0);
	cr_expect_eq(strncmp(buf_text(&draft), "# WARNING: read this draft", 26), 0);
	cr_expect_str_eq(strstr(buf_text(&draft), "\nversion"),
			 "\nversion = 1\n\n[policy]\ndefault = \"deny\"\ndeny_private = true\n\n"
			 "allow = [\n"
			 "  \"a.test\",  # 1 connection on port 80, 10 B up, 1.0 KiB down; "
			 "2 connections on port 443, 20 B up, 2.0 KiB down\n"
			 "  \"a.test:22\",  # 1 connection on port 22, 10 B up, 1.0 KiB down\n"
			 "  \"b.test\",  # 1 connection on port 443, 10 B up, 1.0 KiB down\n]\n");
	cr_expect_eq(warnings.count, 0);
	learn(PORTS);
	expect_draft("no name check");
	cr_expect(allows("a.test:80") && allows("a.test:443") && !allows("b.test:80"));
}

Test(learn, lists_but_does_not_allow_what_was_denied_or_never_reached)
{
	deny("denied.test", 443);
	event("connection.open", "");
	deny("denied.test", 443);
	attempt("denied.test", 443);
	event("connection.error", "\"error\":\"later\"");
	deny("once.test", 22);
	attempt("down.test", 443);
	event("connection.error", "\"error\":\"refused\"");
	attempt("unfinished.test", 443);
	attempt("unopened.test", 443);
	event("connection.close", "");
	learn(0);
	expect_draft(
		"allow = [\n]\n\n# Tried, but not allowed by this draft:\n"
		"#   denied.test:443  denied 2 times, never reached in 1 attempt: no rule\n"
		"#   down.test:443  never reached in 1 attempt: refused\n"
		"#   once.test:22  denied 1 time: no rule\n"
		"#   unfinished.test:443  never reached in 1 attempt: the trace shows no outcome\n"
		"#   unopened.test:443  never");
	cr_expect(!allows("denied.test") && !allows("down.test") && !allows("unfinished.test"));
}

Test(learn, a_rule_does_not_take_in_the_port_that_was_denied)
{
	reach("a.test", 443);
	deny("a.test", 80);
	deny("a.test", 22);
	deny("a.test", 443);
	attempt("a.test", 443);
	reach(PUBLIC, 80);
	deny(PUBLIC, 443);
	reach("44.0.0.2", 80);
	deny("44.0.0.2", 22);
	learn(0);
	expect_draft("down, 1 denied, 1 failed\n");
	expect_draft("deny = [\n  \"a.test:80\",\n]\n");
	expect_draft("\"44.0.0.2\",");
	cr_expect(ask(policy, "a.test", PUBLIC).check_enforced && !allows("a.test:80"));
	cr_expect(allows(PUBLIC ":80") && !allows(PUBLIC ":443"));
}

Test(learn, flags_raw_addresses_and_large_uploads)
{
	reach("3000::1", 443);
	reach("3000::1", 22);
	reach_with("big.test", 1, "", "\"bytes_up\":16384,\"bytes_down\":4095");
	reach_with("even.test", 1, "", "\"bytes_up\":16384,\"bytes_down\":4096");
	reach_with("small.test", 1, "", "\"bytes_up\":16383,\"bytes_down\":0");
	for (int i = 0; i < 2; i++)
		reach_with("vast.test", 1, "", "\"bytes_up\":9223372036854775808");
	learn(0);
	expect_draft("down; REVIEW: raw address\n  \"[3000::1]:22\",");
	expect_draft("down; REVIEW: upload much larger than download\n  \"even.test:1\"");
	expect_draft("down\n  \"small.test:1\"");
	expect_draft("down\n  \"vast.test:1\",  # 2 connections on port 1, 16777216.0 TiB up");
	expect_no_draft("allow_private");
}

Test(learn, opens_the_floor_for_the_private_destinations_that_were_reached)
{
	reach_with("dialled.test", 443, "\"address\":\"10.0.0.1\",\"path\":\"direct\"", "");
	reach("dialled.test", 22);
	reach_with("own.test", 443, "\"address\":\"44.9.9.9:443\"", "");
	attempt("mixed.test", 443);
	event("dns.result", "\"addresses\":[\"" PUBLIC "\",7,\"64:ff9b::a00:2\",\"::1\"]");
	event("connection.open", "\"address\":\"" PUBLIC "\"");
	event("dns.result", "\"host\":\"unreached.test\",\"addresses\":[\"10.0.0.1\"]");
	reach("127.0.0.1", 8080);
	reach_with("proxied.test", 443, "\"address\":\"10.0.0.1\",\"path\":\"office\"", "");
	reach_with("proxied.test", 443, "\"path\":\"other\"", "");
	learn(0);
	expect_draft("machine.\nallow_private = [\n"
		     "  \"127.0.0.1\",  # 127.0.0.1 is a loopback address\n"
		     "  \"dialled.test\",  # 10.0.0.1 is a private address\n"
		     "  \"mixed.test\",  # 64:ff9b::a00:2 is a private address\n"
		     "  \"own.test\",  # 44.9.9.9 is this machine's own address\n]\n");
	expect_draft("; REVIEW: private destination\n");
	expect_draft("# WARNING: the job went out through the path \"office\"");
	cr_expect_eq(ask(policy, "dialled.test:22", "10.0.0.1").verdict, VERDICT_ALLOW);
}

Test(learn, holds_back_link_local_and_metadata_addresses)
{
	deny("1.1.1.1", 80);
	deny("169.254.77.1", 80);
	reach("169.254.77.77", 80);
	reach_with("m.test", 80, "\"address\":\"169.254.77.77\"", "");
	learn(0);
	expect_draft("allow = [\n]\n");
	expect_no_draft("allow_private =");
	expect_draft("#   169.254.77.1:80  denied");
	expect_draft("#   m.test:80  REVIEW: held back, 1 connection on port 80");
	cr_assert_eq(warnings.count, 1);
	EXPECT_HAS(warnings.items[0], "a link-local address (169.254.77.77)");
}

Test(learn, makes_room_for_what_the_name_check_would_refuse)
{
	reach_with("ssh.test", 443, "", "\"name_check\":\"mismatch\"");
	reach("ssh.test", 443);
	reach_with("raw.test", 80, "", "\"name_check\":\"mismatch\"");
	learn(0);
	expect_draft("not HTTP for this host, so the rule names the port\n  \"ssh.test:443\"");
	cr_expect(allows("ssh.test") && !ask(policy, "ssh.test", PUBLIC).check &&
		  !policy->allow_ech);
	reach_with("browser.test", 443, "", "\"name_check\":\"ech\"");
	reach_with("other.test", 443, "", "\"name_check\":\"ech\"");
	reach("browser.test", 443);
	learn(0);
	expect_draft("(to browser.test)");
	cr_expect(policy->allow_ech);
	learn(PORTS);
	cr_expect(!policy->allow_ech);
}

static void reach_three(const char *parent, unsigned port)
{
	for (int label = 'a'; label <= 'c'; label++) {
		AUTO_BUF struct buf host = { 0 };

		buf_addf(&host, "%c.%s", label, parent);
		reach(buf_text(&host), port);
	}
}

Test(learn, folds_three_subdomains_but_not_two)
{
	reach_three("cdn.test", 443);
	reach_three("cdn.test", 22);
	reach("cdn.test", 443);
	reach("a.cdn.test", 25);
	deny("deep.no.cdn.test", 443);
	deny("no.cdn.test", 22);
	reach("a.two.test", 80);
	reach("a.two.test", 443);
	reach("b.two.test", 443);
	deny("c.two.test", 443);
	learn(0);
	expect_no_draft("*.");
	learn(WILDCARDS);
	expect_draft(
		"\n  \"*.cdn.test\",  # in place of:\n  #   a.cdn.test: 1 connection on port 443");
	expect_draft("down\n  #   c.cdn.test: 1 connection");
	cr_expect(allows("z.cdn.test") && allows("z.cdn.test:22") && allows("cdn.test"));
	cr_expect(allows("a.cdn.test:25") && !allows("z.cdn.test:25") && !allows("z.two.test"));
	cr_expect(!allows("deep.no.cdn.test") && !allows("no.cdn.test:22"));
}

Test(learn, never_folds_at_a_public_suffix)
{
	reach_three("test", 443);
	reach_three("co.test", 443);
	reach_three("each.test", 443);
	reach_three("-x.test", 443);
	reach("pages.shared.test", 443);
	reach("a.shared.test", 443);
	reach("b.shared.test", 443);
	reach("1.0.0.1", 443);
	reach("2.0.0.1", 443);
	reach("3.0.0.1", 443);
	reach("single", 443);
	learn(WILDCARDS);
	expect_no_draft("*.");
}

Test(learn, a_job_cannot_write_into_the_draft)
{
	reach("a.test\\\",\\n\\\"*.com", 443);
	reach("*.com", 443);
	reach("good.test\\u0000.evil", 443);
	reach("zero.test", 0);
	deny("b\\\\u0000.test", 1);
	attempt("c.test", 443);
	event("policy.deny", "\"reason\":\"\\u001b[2J\\nallow_ech = true\"");
	learn(0);
	expect_draft("allow = [\n]\n");
	expect_draft("#   b\\u0000.test:1  denied");
	expect_draft("#   zero.test:0  never");
	expect_draft("1 time: ?[2J?allow_ech = true\n");
	expect_no_draft("good.test");
}

Test(learn, ignores_forwarded_and_published_ports)
{
	event("connection.attempt", "\"host\":\"127.0.0.1\",\"port\":1,\"door\":\"forward\"");
	event("connection.open", "");
	event("connection.attempt", "\"host\":\"127.0.0.1\",\"port\":2,\"door\":\"publish\"");
	event("connection.open", "");
	learn(0);
	expect_no_draft("127.0.0.1");
}

Test(learn, keeps_joined_runs_and_reused_numbers_apart)
{
	attempt("first.test", 443);
	event("run.start", "");
	event("connection.open", "");
	attempt("second.test", 443);
	conn--;
	attempt("third.test", 443);
	event("connection.open", "");
	event("connection.open", "");
	event("connection.error", "");
	learn(0);
	cr_expect(!allows("first.test") && !allows("second.test"));
	expect_draft("\"third.test\",  # 1 connection on port 443, 0 B up, 0 B down\n");
	expect_draft("the trace is cut off");
}

Test(learn, every_prefix_gives_a_warning_and_a_draft_that_loads)
{
	struct why why;

	buf_add_text(&trace, "\xef\xbb\xbf{\"type\":\"run.start\"}\r\n\r\n");
	reach("a.test", 443);
	deny("b.test", 443);
	learn(0);
	cr_expect_eq(warnings.count, 0);
	for (size_t n = 0; n < trace.len - 1; n++) {
		const err_t err = read_trace(cursor_of(buf_text(&trace), n), 0, &why);

		cr_assert_eq(err, n < 23 ? ERR_SYNTAX : ERR_NONE, "%zu", n);
		if (err == ERR_NONE)
			cr_assert(warnings.count == 1 && strstr(warnings.items[0], "cut off"));
	}
}

Test(learn, skips_and_counts_lines_that_are_not_events)
{
	reach("a.test", 443);
	buf_add_text(&trace,
		     "postern: text\n[1]\n{}\n{\"type\":\"policy.deny\"}\n{\"type\":\"x\"} y\n");
	event("connection.attempt", "\"host\":\"b.test\",\"port\":65536");
	event("connection.attempt", "\"host\":\"b.test\",\"port\":1.5");
	event("connection.attempt", "\"host\":\"b.test\",\"port\":1,\"port\":2");
	add_repeated(&trace, "[", 5000);
	buf_add_text(&trace, "\n{\"type\":\"x\"}");
	add_repeated(&trace, " ", TRACE_MAX_LINE_BYTES);
	buf_add_text(&trace, "\n");
	learn(0);
	cr_expect(allows("a.test"));
	expect_draft("skipped: 10, the first being line 4\n");
}

Test(learn, refuses_what_is_no_trace)
{
	static const char *const rows[][2] = { { "", "no events" },
					       { "version = 1\n", "no events" },
					       { "\xff\xfe{", "UTF-16" },
					       { "\n{\"v\":2,\"type\":\"x\"}",
						 "line 2 has an unknown version" } };
	struct why why;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		cr_assert_neq(read_trace(cursor_of_text(rows[i][0]), 0, &why), ERR_NONE);
		EXPECT_HAS(why.text, rows[i][1]);
	}
}

static void flood(void (*visit)(const char *, unsigned), size_t labels, unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		AUTO_BUF struct buf host = { 0 };

		buf_addf(&host, "h%u.", i);
		add_repeated(&host, "abcdefghi.", labels);
		buf_add_text(&host, "test");
		visit(buf_text(&host), 443);
	}
}

Test(learn, a_flood_of_denials_crowds_out_no_rule)
{
	reach_three("cdn.test", 443);
	flood(deny, 0, LEARN_MAX_UNREACHED);
	learn(WILDCARDS);
	cr_expect(warnings.count == 0 && allows("z.cdn.test"));
	deny("no.cdn.test", 443);
	deny("a.cdn.test", 22);
	deny("a.cdn.test", 80);
	reach("late.test", 443);
	learn(WILDCARDS);
	expect_draft("# WARNING: 2 more denied or failed attempts are not listed");
	cr_expect(allows("late.test") && !allows("no.cdn.test") && !allows("a.cdn.test:80"));
}

Test(learn, a_draft_of_too_many_destinations_still_loads)
{
	flood(reach, 24, 11000);
	learn(0);
	EXPECT_HAS(warnings.items[0], "too many destinations");
	expect_draft("\"h10000.abcdefghi.");
	expect_no_draft("\"h10999.abcdefghi.");
}

static void add(struct learner *learner, enum learn_event_type type, uint64_t number)
{
	const struct learn_event event = {
		.type = type, .conn = number, .host = cursor_of_text("a.test"), .port = 443
	};

	REQUIRE(learner_add(learner, &event) == ERR_NONE);
}

Test(learn, only_unfinished_attempts_are_held_and_those_have_a_limit)
{
	struct learner *learner = learner_new(NULL, 0);
	uint64_t number = 0;

	for (; number <= LEARN_MAX_OPEN; number++) {
		add(learner, LEARN_ATTEMPT, number);
		add(learner, LEARN_OPEN, number);
		add(learner, LEARN_CLOSE, number);
	}
	for (size_t i = 0; i <= LEARN_MAX_OPEN; i++)
		add(learner, LEARN_ATTEMPT, number++);
	cr_assert_eq(learner_write(learner, &(struct learn_options){ 0 }, &warnings, &draft),
		     ERR_NONE);
	learner_free(learner);
	expect_draft("131073 connections on port 443, 0 B up, 0 B down, 131072 failed\n");
	expect_draft("; 1 more have no rule");
}
