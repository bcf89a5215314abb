/* The limits and refusals of secret bindings, request rules and the plan that holds them. */
#include "policy/secrets/plan.h"
#include "policy/secrets/presets.h"
#include "policy/secrets/ssh_target.h"
#include "policy/secrets/words.h"
#include "tests/support/exact.h"
#include "tests/support/scarce_memory.h"

#define AUTO_PLAN __attribute__((cleanup(secret_plan_fini)))

static void expect_outcome(const char *text, err_t err, const struct why *why, const char *reason)
{
	if (reason)
		cr_expect(err != ERR_NONE && strstr(why->text, reason), "%s: %s", text, why->text);
	else
		cr_expect_eq(err, ERR_NONE, "%s: %s", text, why->text);
}

struct text_row {
	const char *start;
	size_t letters; /* how many times "A" follows */
	const char *reason;
};

static void expect_rows(err_t (*check)(const char *, struct why *), const struct text_row *rows,
			size_t count)
{
	for (size_t i = 0; i < count; i++) {
		AUTO_BUF struct buf text = { 0 };
		struct why why = { "" };

		buf_add_text(&text, rows[i].start);
		add_repeated(&text, "A", rows[i].letters);
		expect_outcome(rows[i].start, check(buf_text(&text), &why), &why, rows[i].reason);
	}
}

Test(secret_edges, each_bad_binding_has_its_own_reason)
{
	static const struct text_row rows[] = {
		{ "", 127, NULL },
		{ "", 128, "starts with the name" },
		{ "@", 0, "starts with the name" },
		{ "K1_=env:_1", 0, NULL },
		{ "K=env:1", 0, "env: takes" },
		{ "K=x", 0, "never the value" },
		{ "K=file:", 0, "path of 1 to 4095 bytes" },
		{ "K=file:", 1, NULL },
		{ "K=file:", 4095, NULL },
		{ "K=file:", 4096, "path of 1 to 4095 bytes" },
		{ "K=json:", 0, "a path and a field of up to 255 bytes" },
		{ "K=json:a", 0, "a path and a field" },
		{ "K=json:a#", 0, "a path and a field" },
		{ "K=json:a#", 1, NULL },
		{ "K=json:a#", 255, NULL },
		{ "K=json:a#", 256, "a path and a field" },
		{ "K=json:#", 1, "json: takes a path of 1 to" },
		{ "K=cmd:", 4095, NULL },
		{ "K=cmd:", 4096, "cmd: takes a command of 1 to" },
		{ "K=cmd:a|b", 0, "no shell reads" },
		{ "K=cmd:a 'b@*'", 0, NULL },
		{ "K=cmd:a \"b@*\"", 0, NULL },
		{ "K@a#Connection", 0, "steers" },
		{ "K@a#Content-Encoding", 0, "steers" },
		{ "K@a#Content-Length", 0, "steers" },
		{ "K@a#Expect", 0, "steers" },
		{ "K@a#If-Range", 0, "steers" },
		{ "K@a#Keep-Alive", 0, "steers" },
		{ "K@a#Range", 0, "steers" },
		{ "K@a#TE", 0, "steers" },
		{ "K@a#Trailer", 0, "steers" },
		{ "K@a#Upgrade", 0, "steers" },
		{ "K@a:79", 0, NULL },
		{ "K@a..", 0, "two in a row" },
		{ "K@*", 0, "without a wildcard" },
		{ "K@/", 0, "without a scheme" },
		{ "K@a:80", 0, "plain HTTP" },
		{ "K@a,b,a", 0, "one host twice" },
		{ "K@a#-_", 61, NULL },
		{ "K@a#", 64, "one header" },
		{ "K@a#Accept-Encoding", 0, "steers" },
		{ "K@a#Transfer-Encoding", 0, "steers" },
	};
	static const struct text_row inspected[] = {
		{ "all", 0, NULL },
		{ "a.test:81", 0, NULL },
		{ "*.test", 0, "without a wildcard" },
	};
	struct secret_binding binding;
	struct why why;

	expect_rows(secret_binding_check, rows, COUNT_OF(rows));
	expect_rows(secret_inspect_check, inspected, COUNT_OF(inspected));
	cr_assert_eq(secret_binding_parse(BYTES("K"), &why, &binding), ERR_NONE);
	cr_expect(strcmp(binding.place, "K") == 0 && binding.source == SECRET_FROM_VARIABLE);
	cr_expect_eq(secret_binding_parse(BYTES("K=env:V"), &why, &binding), ERR_NONE);
	cr_expect_str_eq(binding.place, "V");
	cr_expect_str_eq(secret_shown("a23456789012345_a23456789012345"),
			 "a23456789012345_a23456789012345");
	cr_expect_str_eq(secret_shown("a234567890123456"), "(not shown: it looks like a key)");
}

Test(secret_edges, each_bad_request_rule_has_its_own_reason)
{
	static const struct text_row rows[] = {
		{ "A-Z,X a/", 0, NULL },
		{ "@ a/", 0, "in capitals" },
		{ "[ a/", 0, "in capitals" },
		{ "GET,,PUT a/", 0, "in capitals" },
		{ "GET", 0, "write 'METHOD" },
		{ "GET a", 0, "write 'METHOD" },
		{ "GET http://a/", 0, "write 'METHOD" },
		{ "GET a:80/", 0, "leave out :80" },
		{ "GET a/?", 0, "cannot hold a query" },
		{ "GET a/x%2f*", 0, NULL },
		{ "GET a/%2f*", 0, "stands alone" },
		{ "GET a/x%2g", 0, "stray %" },
		{ "GET a/x%20*", 0, "stands alone" },
		{ "GET a/x%2f*y", 0, "stands alone" },
		{ "GET a/\u00a0", 0, "with a no-break space in it" },
		{ "GET a..b/", 0, "two in a row" },
		{ "GET a:81/", 0, NULL },
		{ "A a/", 0, NULL },
		{ "GET a/x*", 0, "stands alone" },
		{ "GET a/", 1017, NULL },
		{ "GET a/", 1018, "at most 1023 bytes" },
		{ "GET a/\"\"\"\"", 1010, NULL },
		{ "GET a/\"\"\"\"", 1011, "path is too long" },
	};
	AUTO_BUF struct buf methods = { 0 };
	struct why why = { "" };

	expect_rows(request_rule_check, rows, COUNT_OF(rows));
	add_repeated(&methods, "A", 128);
	buf_add_text(&methods, " a/");
	expect_outcome("127", request_rule_check(buf_text(&methods) + 1, &why), &why, NULL);
	expect_outcome("128", request_rule_check(buf_text(&methods), &why), &why,
		       "methods are too long");
}

Test(secret_edges, escapes_in_a_path_have_one_spelling)
{
	static const char *const rows[][2] = {
		{ "/%20", "/%20" },       { "/%1f", NULL },        { "/%7F", NULL },
		{ "/%80", "/%80" },       { "/%0g", NULL },        { "/%g0", NULL },
		{ "/%30%4a", "/0J" },     { "/%21!", "/%21!" },    { "/a b", NULL },
		{ "/abc", "/abc" },       { "/%", NULL },          { "/%7e%7F", NULL },
		{ "/a/.", "/a/" },        { "/a%2f.", NULL },      { "/a?", NULL },
		{ "/%25%23", "/%25%23" }, { "/1", "/1" },          { "/.;x", NULL },
		{ "/a;x/..", "/" },       { "/a;x/b%2f..", NULL },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct buf out = { 0 };

		cr_expect_eq(request_path_normalise(cursor_of_text(rows[i][0]), &out),
			     rows[i][1] ? ERR_NONE : ERR_SYNTAX, "%s", rows[i][0]);
		cr_expect(drained(&out, cursor_of_text(rows[i][1] ? rows[i][1] : "")), "%s",
			  rows[i][0]);
	}
}

Test(secret_edges, a_deny_rule_covers_each_lenient_reading)
{
	static const struct {
		const char *rule, *method, *path;
		bool as_allow, as_deny;
	} rows[] = {
		{ "GET a/x", "GETS", "/x", false, false },
		{ "GET a/x", "GE", "/x", false, false },
		{ "GET a/x", "SET", "/x", false, false },
		{ "GET a/x", "GEX", "/x", false, false },
		{ "GET a/X/", "GET", "/x", false, true },
		{ "GET a/x", "GET", "/x/", false, true },
		{ "GET a/", "GET", "/", true, true },
		{ "GET a/", "GET", "/;v", false, true },
		{ "GET a/x/y", "GET", "/x%5Cy", false, true },
		{ "GET a/x/y", "GET", "/x%2F/y", false, true },
		{ "GET a/x/y", "GET", "/x;v/y", false, true },
		{ "GET a/x/y", "GET", "/x%252Fy", false, true },
		{ "GET a/*/y", "GET", "/%5C/y", false, true },
		{ "GET a/*/y", "GET", "//y", false, true },
		{ "GET a/*/y", "GET", "/%2F/y", false, true },
		{ "GET a/x%2f*", "GET", "/xy", false, false },
		{ "GET a/x%2f*", "GET", "/x%2Fy", true, true },
		{ "GET a/x%2f*", "GET", "/x%2F", false, true },
		{ "GET a/x%2f*", "GET", "/z%2Fy", false, false },
		{ "GET a/xyzw%2f*", "GET", "/%2Fy", false, false },
		{ "GET a/@x/*", "GET", "/@x%2Fy", true, true },
		{ "GET a/@/*", "GET", "/@%2Fy", false, true },
		{ "GET a/ax/*", "GET", "/ax%2Fy", false, true },
		{ "GET a/x/;v", "GET", "/x", false, true },
		{ "GET a/x", "GET", "/x%2f%2f", false, true },
		{ "GET a/x/y", "GET", "/x", false, false },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		for (int deny = 0; deny <= 1; deny++) {
			struct request_rule rule;
			struct why why;

			cr_assert_eq(
				request_rule_parse(cursor_of_text(rows[i].rule), deny, &why, &rule),
				ERR_NONE);
			cr_expect_eq(request_rule_matches(&rule, cursor_of_text(rows[i].method),
							  cursor_of_text(rows[i].path)),
				     deny ? rows[i].as_deny : rows[i].as_allow, "row %zu, deny %d",
				     i, deny);
		}
	}
}

#define LIST(...)                                                                                  \
	{                                                                                          \
		.items = (char *[]){ __VA_ARGS__ }, .count = COUNT_OF(((char *[]){ __VA_ARGS__ })) \
	}

static struct destination place(const char *host, uint16_t port)
{
	struct destination destination;
	struct why why;

	cr_assert_eq(destination_parse(cursor_of_text(host), 443, &why, &destination), ERR_NONE);
	destination.port = port;
	return destination;
}

Test(secret_edges, the_plan_inspects_what_is_named_and_applies_deny_rules_first)
{
	static const struct {
		const char *host;
		uint16_t port;
		bool inspected, has_rules;
		const char *path, *refusal;
	} rows[] = {
		{ "key", 443, true, false, "/", "" },
		{ "seen", 444, true, false, "/", "" },
		{ "seen", 443, false, false, "/", "" },
		{ "both", 443, true, true, "/a/b", "" },
		{ "both", 443, true, true, "/b", "default" },
		{ "both", 443, true, true, "/a/no", "* both/a/no" },
		{ "both", 0, false, true, "/b", "default" },
		{ "both", 1, false, false, "/b", "" },
		{ "deny", 443, true, true, "/b", "" },
	};
	const struct secret_settings settings = {
		.secrets = LIST("A@key", "B@other,key#x"),
		.inspect = LIST("seen:444"),
		.allow_requests = LIST("* both/a/*"),
		.deny_requests = LIST("* both/a/no", "* deny/a"),
		.placeholders_in_bodies = true,
	};
	AUTO_PLAN struct secret_plan plan = { 0 };
	struct why why;

	cr_assert_eq(secret_plan_init(&settings, &why, &plan), ERR_NONE);
	cr_assert(plan.secret_count == 2 && plan.host_count == 5 && plan.rule_count == 3);
	cr_assert(plan.placeholders_in_bodies && strcmp(plan.secrets[1].header, "x") == 0);
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const struct destination to = place(rows[i].host, rows[i].port);
		const char *refusal = secret_plan_refusing_rule(&plan, &to, BYTES("GET"),
								cursor_of_text(rows[i].path));

		cr_expect_eq(secret_plan_inspects(&plan, &to), rows[i].inspected, "row %zu", i);
		cr_expect_eq(secret_plan_has_rules(&plan, &to), rows[i].has_rules, "row %zu", i);
		cr_expect_str_eq(refusal ? refusal : "", rows[i].refusal, "row %zu", i);
	}
}

Test(secret_edges, all_means_every_host_on_port_443)
{
	const struct destination usual = place("a", 443), other = place("a", 444);
	AUTO_PLAN struct secret_plan plan = { 0 };
	struct why why;

	cr_assert_eq(
		secret_plan_init(&(struct secret_settings){ .inspect = LIST("all") }, &why, &plan),
		ERR_NONE);
	cr_expect(secret_plan_inspects(&plan, &usual) && !secret_plan_inspects(&plan, &other));
	cr_expect_eq(plan.host_count, 0);
}

static void expect_plan(const struct secret_settings *settings, const char *reason)
{
	AUTO_PLAN struct secret_plan plan = { 0 };
	struct why why = { "" };

	expect_outcome("plan", secret_plan_init(settings, &why, &plan), &why, reason);
}

Test(secret_edges, a_bad_setting_stops_the_plan)
{
	expect_plan(&(struct secret_settings){ .secrets = LIST("A@a", "B@b", "A@c") },
		    "A is given twice");
	expect_plan(&(struct secret_settings){ .secrets = LIST("A") }, "A has no host: write");
	expect_plan(&(struct secret_settings){ .secrets = LIST("A@*") }, "without a wildcard");
	expect_plan(&(struct secret_settings){ .secrets = LIST("A=cmd:a '") }, "lacks a closing");
	expect_plan(&(struct secret_settings){ .secrets = LIST("GH_TOKEN") },
		    "add --preset github");
	expect_plan(&(struct secret_settings){ .inspect = LIST("a:80") }, "plain HTTP");
	expect_plan(&(struct secret_settings){ .allow_requests = LIST("x") }, "write 'METHOD");
	expect_plan(&(struct secret_settings){ .deny_requests = LIST("x") }, "write 'METHOD");
}

static struct strings numbered(const char *before, size_t count, const char *after)
{
	struct strings list = { 0 };

	while (list.count < count &&
	       strings_addf(&list, "%s%zu%s", before, list.count, after) == ERR_NONE)
		continue;
	return list;
}

Test(secret_edges, secrets_hosts_and_rules_have_limits)
{
	for (size_t over = 0; over <= 1; over++) {
		AUTO_STRINGS struct strings secrets = numbered("K", 32 + over, "@a");
		AUTO_STRINGS struct strings hosts = numbered("h", 256 + over, "");
		AUTO_STRINGS struct strings rules = numbered("* a/", 1023 + over, "");

		expect_plan(&(struct secret_settings){ .secrets = secrets },
			    over ? "at most 32 secrets" : NULL);
		expect_plan(&(struct secret_settings){ .inspect = hosts },
			    over ? "at most 256 hosts" : NULL);
		expect_plan(&(struct secret_settings){ .inspect = hosts,
						       .deny_requests = LIST("* a/") },
			    "at most 256 hosts");
		expect_plan(&(struct secret_settings){ .allow_requests = rules,
						       .deny_requests = LIST("* a/") },
			    over ? "1024 request rules" : NULL);
	}
}

Test(secret_edges, a_named_host_must_be_one_that_the_policy_can_allow)
{
	for (int allowed = 0; allowed <= 1; allowed++) {
		struct policy *policy = policy_new(POLICY_GUARDED);
		struct why why = { "" };

		cr_assert_eq(policy_read(policy, "p",
					 BYTES("version = 1\npolicy.allow = ['a.test']"), &why),
			     ERR_NONE);
		cr_assert_eq(policy_finish(policy, NULL, &why), ERR_NONE);
		cr_assert_eq(strings_add(&policy->inspect, "a.test"), ERR_NONE);
		cr_assert_eq(strings_add(&policy->inspect, allowed ? "a.test" : "b.test"),
			     ERR_NONE);
		expect_outcome("check", secret_plan_check(policy, &why), &why,
			       allowed ? NULL : "does not allow it; add --allow b.test");
		cr_assert_eq(strings_add(&policy->inspect, "*"), ERR_NONE);
		expect_outcome("check", secret_plan_check(policy, &why), &why,
			       "without a wildcard");
		policy_free(policy);
	}
}

Test(secret_edges, presets_know_their_variables_and_model_hosts)
{
	size_t count = 0;

	for (const struct preset_variable *variable; (variable = secret_preset_variable_at(count));
	     count++)
		cr_assert(variable->preset[0] && variable->name[0] && variable->value[0]);
	cr_expect_eq(count, 2);
	CHECK(secret_is_model_host("api.openai.com") &&
	      secret_is_model_host("generativelanguage.googleapis.com") &&
	      secret_is_model_host("aiplatform.googleapis.com") &&
	      secret_is_model_host("cloudcode-pa.googleapis.com"));
	cr_expect(secret_is_model_host("api.anthropic.com") && secret_is_model_host("chatgpt.com"));
	cr_expect(!secret_is_model_host("a.test"));
}

Test(secret_edges, no_settings_make_an_empty_plan)
{
	AUTO_PLAN struct secret_plan plan = { 0 };
	struct why why;

	cr_assert_eq(secret_plan_init(&(struct secret_settings){ 0 }, &why, &plan), ERR_NONE);
	cr_expect(!plan.hosts && !plan.inspect_all);
}

Test(secret_edges, each_preset_knows_its_keys)
{
	static const char *const rows[][2] = {
		{ "anthropic", "ANTHROPIC_API_KEY" },
		{ "anthropic", "ANTHROPIC_AUTH_TOKEN" },
		{ "claude-code", "ANTHROPIC_AUTH_TOKEN" },
		{ "openai", "OPENAI_API_KEY" },
		{ "codex", "OPENAI_API_KEY" },
		{ "github", "GH_TOKEN" },
		{ "github", "GITHUB_TOKEN" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		expect_true(
			secret_preset_key(&(struct strings)LIST((char *)rows[i][0]), rows[i][1]),
			rows[i][1]);
}

Test(secret_edges, a_source_is_told_by_its_prefix_and_a_command_is_withheld)
{
	static const struct {
		const char *text;
		enum secret_source source;
		const char *place, *field, *path, *recorded;
	} rows[] = {
		{ "K=json:a#b#c.d@h", SECRET_FROM_JSON, "a#b", "c.d", "a#b#c.d@h",
		  "K=json:a#b#c.d@h" },
		{ "K=file:a", SECRET_FROM_FILE, "a", "", "a", "K=file:a" },
		{ "K=cmd:a b@c@h", SECRET_FROM_COMMAND, "a b@c", "", "none", "K=cmd:...@h" },
		{ "K=cmd:a", SECRET_FROM_COMMAND, "a", "", "none", "K=cmd:..." },
	};
	struct secret_binding binding;
	struct why why;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_BUF struct buf recorded = { 0 };

		CHECK(!secret_binding_parse(cursor_of_text(rows[i].text), &why, &binding) &&
		      binding.source == rows[i].source);
		expect_text(rows[i].text, binding.place, rows[i].place);
		expect_text(rows[i].text, binding.field, rows[i].field);
		expect_text(rows[i].text, secret_binding_path(rows[i].text) ?: "none",
			    rows[i].path);
		secret_binding_withhold(rows[i].text, &recorded);
		expect_text(rows[i].text, buf_text(&recorded), rows[i].recorded);
	}
}

Test(secret_edges, a_command_is_cut_into_words_as_a_shell_would_but_nothing_is_expanded)
{
	static const char *const rows[][3] = {
		{ " a  b c ", "a|b|c|" },
		{ "a 'b \"$|\\\\' \"c '|\" ''", "a|b \"$|\\\\|c '|||" },
		{ "a\\ b \\$ \"\\\"\\\\\\$\\`\\x\" c\\", "a b|$|\"\\$`\\x|c\\|" },
		{ "a\\b", "ab|" },
		{ "a $b", NULL, "its $ would do nothing" },
		{ "a \"`\"", NULL, "its ` would do nothing" },
		{ "a >b", NULL, "its > would do nothing" },
		{ "a 'b", NULL, "lacks a closing '" },
		{ " ", NULL, "cmd: takes a command" },
		{ "'' a", NULL, "cmd: takes a command" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_STRINGS struct strings words = { 0 };
		struct why why = { "" };

		expect_outcome(rows[i][0],
			       secret_command_words(cursor_of_text(rows[i][0]), &why, &words), &why,
			       rows[i][2]);
		if (rows[i][1])
			expect_items(rows[i][0], &words, rows[i][1]);
	}
}

Test(secret_edges, an_ssh_target_is_a_user_a_host_and_a_port)
{
	static const struct text_row rows[] = {
		{ "*.a", 0, "no wildcard" }, { "ssh://a", 0, "no wildcard" },
		{ "@a", 0, "no wildcard" },  { "u u@a", 0, "no wildcard" },
		{ "u@a:0", 0, "a port is" }, { "a", 0, NULL },
	};
	AUTO_BUF struct buf longest = { 0 };
	struct ssh_target target;
	struct why why;

	expect_rows(ssh_target_check, rows, COUNT_OF(rows));
	CHECK(!ssh_target_parse("u@v@A:2", &why, &target) && target.destination.port == 2);
	CHECK(!strcmp(target.user, "u@v") && !strcmp(target.destination.host.text, "a"));
	CHECK(!ssh_target_parse("a", &why, &target) && !target.user[0] &&
	      target.destination.port == 22);
	add_repeated(&longest, "u", 128);
	buf_add_text(&longest, "@a");
	CHECK(ssh_target_check(buf_text(&longest), &why) &&
	      !ssh_target_check(buf_text(&longest) + 1, &why));
}

Test(secret_edges, a_secret_binds_its_hosts_on_any_port)
{
	const struct destination last = place("c", 1), other = place("d", 443);
	AUTO_PLAN struct secret_plan plan = { 0 };
	struct why why;

	CHECK(!secret_plan_init(
		&(struct secret_settings){ .secrets = LIST("A@a", "B@b,c"), .inspect = LIST("d") },
		&why, &plan));
	CHECK(secret_plan_binds(&plan, &last.host) && !secret_plan_binds(&plan, &other.host));
	CHECK(!secret_plan_binds(&plan, &(struct host){ 0 }));
	secret_plan_fini(&plan);
	CHECK(plan.host_count == 0);
}

static err_t make_plan(void)
{
	const struct secret_settings settings = { .secrets = LIST("GH_TOKEN=cmd:gh auth token"),
						  .presets = LIST("github") };
	AUTO_PLAN struct secret_plan plan = { 0 };
	AUTO_BUF struct buf path = { 0 };
	struct why why;

	TRY(request_path_normalise(BYTES("/a"), &path));
	return secret_plan_init(&settings, &why, &plan);
}

static struct request_rule denial;

/* A path that there is no memory to read in each way counts as one that matches. */
static err_t pass_a_harmless_path(void)
{
	return request_rule_matches(&denial, BYTES("GET"), BYTES("/b")) ? ERR_MEMORY : ERR_NONE;
}

static err_t read_a_rule(void)
{
	struct why why;

	return request_rule_parse(BYTES("GET a/a"), true, &why, &denial);
}

Test(secret_edges, each_failed_allocation_is_reported)
{
	expect_each_failed_allocation_reported(make_plan);
	expect_no_leak(make_plan);
	expect_each_failed_allocation_reported(read_a_rule);
	expect_each_failed_allocation_reported(pass_a_harmless_path);
}
