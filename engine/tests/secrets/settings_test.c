#include "tests/secrets/rig.h"

Test(binding, each_part_is_read)
{
	struct secret_binding binding;
	struct why why;

	cr_assert_eq(
		secret_binding_parse(cursor_of_text("K=file:/a@b#c@API.test.,[::1]:8443#X-Key"),
				     &why, &binding),
		ERR_NONE);
	cr_assert_str_eq(binding.name, "K");
	cr_assert_str_eq(binding.place, "/a@b#c");
	cr_assert_str_eq(binding.header, "x-key");
	cr_assert_str_eq(binding.hosts[0].host.text, "api.test");
	cr_assert(binding.source == SECRET_FROM_FILE && binding.host_count == 2 &&
		  binding.hosts[0].port == 443 && binding.hosts[1].port == 8443);
}

Test(binding, a_bad_one_is_refused_and_never_quoted)
{
	static const char *const texts[] = {
		"",
		"sk-pasted",
		"K=pasted@a.test",
		"K=env:$pasted@a.test",
		"K=env:@a.test",
		"K=file:@a.test",
		"1K@a.test",
		"K@",
		"K@a.test,",
		"K@a.test,A.test",
		"K@*.pasted.test",
		"K@https://pasted.test",
		"K@a.test:80",
		"K@a.test:*",
		"K@a.test#",
		"K@a.test#pasted:x",
		"K@a.test#Host",
		"K@a.test#Proxy-Authorization",
		"K@a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q",
	};
	struct why why;

	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		cr_assert_neq(secret_binding_check(texts[i], &why), ERR_NONE, "%s", texts[i]);
		cr_expect_null(strstr(why.text, "pasted"), "%s", why.text);
	}
	cr_expect_eq(secret_binding_check("K@a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p", &why), ERR_NONE);
	cr_expect_str_eq(secret_shown("CLAUDE_CODE_OAUTH_TOKEN"), "CLAUDE_CODE_OAUTH_TOKEN");
	cr_expect_null(strstr(secret_shown("ghp_0123456789abcdefghij"), "0123"));
}

Test(binding, every_prefix_is_read_within_its_bytes)
{
	static const char binding_text[] = "K=env:V@a.test:444,b.test#H";
	static const char rule_text[] = "GET,PUT a.test:444/x/%41/*";
	size_t bindings = 0, rules = 0;

	for (size_t len = 1; len < sizeof binding_text; len++) {
		char *exact = malloc(len);
		struct secret_binding binding;
		struct request_rule rule;
		struct why why;

		memcpy(exact, binding_text, len);
		bindings += secret_binding_parse(cursor_of(exact, len), &why, &binding) == ERR_NONE;
		memcpy(exact, rule_text, len);
		rules += request_rule_parse(cursor_of(exact, len), false, &why, &rule) == ERR_NONE;
		free(exact);
	}
	cr_expect_eq(bindings, 18);
	cr_expect_eq(rules, 6);
}

static err_t plan_with(const char *preset, const char *secret, struct why *why,
		       struct secret_plan *plan)
{
	AUTO_STRINGS struct strings presets = { 0 }, secrets = { 0 };

	cr_assert(strings_add(&presets, preset) == ERR_NONE &&
		  strings_add(&secrets, secret) == ERR_NONE);
	return secret_plan_init(&(struct secret_settings){ .presets = presets, .secrets = secrets },
				why, plan);
}

Test(binding, a_preset_supplies_the_host_and_header)
{
	static const char *const rows[][4] = {
		{ "claude-code", "ANTHROPIC_API_KEY", "api.anthropic.com", "x-api-key" },
		{ "claude-code", "CLAUDE_CODE_OAUTH_TOKEN", "api.anthropic.com", "authorization" },
		{ "pypi", "ANTHROPIC_API_KEY=env:X@api.anthropic.com", "api.anthropic.com",
		  "x-api-key" },
		{ "gemini", "GOOGLE_API_KEY@generativelanguage.googleapis.com",
		  "generativelanguage.googleapis.com", "x-goog-api-key" },
		{ "claude-code", "ANTHROPIC_API_KEY@api.anthropic.com#other", "api.anthropic.com",
		  "other" },
		{ "claude-code", "ANTHROPIC_API_KEY@gateway.test", "gateway.test",
		  "authorization" },
		{ "codex", "CODEX_API_KEY=file:key", "api.openai.com", "authorization" },
		{ "gemini", "GEMINI_API_KEY", "generativelanguage.googleapis.com",
		  "x-goog-api-key" },
	};
	struct secret_plan plan;
	struct why why;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		cr_assert_eq(plan_with(rows[i][0], rows[i][1], &why, &plan), ERR_NONE);
		cr_expect_str_eq(plan.hosts[0].host.text, rows[i][2]);
		cr_expect_str_eq(plan.secrets[0].header, rows[i][3]);
		secret_plan_fini(&plan);
	}
	cr_assert_neq(plan_with("pypi", "GEMINI_API_KEY", &why, &plan), ERR_NONE);
	cr_expect_not_null(strstr(why.text, "--preset gemini"));
	secret_plan_fini(&plan);
}

Test(binding, only_the_bound_host_and_port_are_inspected)
{
	AUTO_RIG struct rig *rig = rig_new((struct rig_options){ 0 });
	struct destination destination = rig->connection.destination;

	cr_expect(secret_plan_inspects(&rig->vault.plan, &destination));
	destination.port = 8443;
	cr_expect_not(secret_plan_inspects(&rig->vault.plan, &destination));
	cr_expect_not(secret_binding_covers(&rig->vault.plan.secrets[0], &destination));
}

Test(request_rule, paths_have_one_spelling_or_are_refused)
{
	static const char *const rows[][2] = {
		{ "/", "/" },
		{ "/a/b/", "/a/b/" },
		{ "//a///b", "/a/b" },
		{ "/a/./b/../c", "/a/c" },
		{ "/../..", "/" },
		{ "/a/b/..", "/a/" },
		{ "/%61/%2e%2E/%7e", "/~" },
		{ "/@s%2fp", "/@s%2Fp" },
		{ "/\xc3\xa9", "/%C3%A9" },
		{ "/a/...", "/a/..." },
		{ "a", NULL },
		{ "/a/..%2fb", NULL },
		{ "/a/..;x/b", NULL },
		{ "/a/%252e%252e/b", NULL },
		{ "/a\\b", NULL },
		{ "/a/%5c..%5cb", NULL },
		{ "/a%00", NULL },
		{ "/a%2", NULL },
		{ "/a#b", NULL },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_BUF struct buf out = { 0 };

		cr_expect_eq(request_path_normalise(cursor_of_text(rows[i][0]), &out),
			     rows[i][1] ? ERR_NONE : ERR_SYNTAX, "%s", rows[i][0]);
		cr_expect_str_eq(buf_text(&out), rows[i][1] ? rows[i][1] : "", "%s", rows[i][0]);
	}
}

Test(request_rule, an_allow_rule_is_exact_and_a_deny_rule_is_generous)
{
	static const struct {
		const char *rule, *method, *path;
		bool as_allow, as_deny;
	} rows[] = {
		{ "GET a.test/app/*", "GET", "/app", true, true },
		{ "GET a.test/app/*", "GET", "/app/x/y", true, true },
		{ "GET a.test/app/*", "GET", "/apple", false, false },
		{ "GET a.test/app/*", "PUT", "/app", false, false },
		{ "GET a.test/app/*", "get", "/app", false, true },
		{ "GET a.test/app/*", "GET", "/APP/x", false, true },
		{ "GET a.test/app/*", "GET", "/app%2Fx", false, true },
		{ "GET,PUT a.test/app", "PUT", "/app", true, true },
		{ "* a.test/app", "PUT", "/app/", false, true },
		{ "* a.test/app", "PUT", "/app;v=1", false, true },
		{ "* a.test/app", "PUT", "/app/x", false, false },
		{ "* a.test/*/keys", "PUT", "/x/keys", true, true },
		{ "* a.test/*/keys", "PUT", "/x/y/keys", false, false },
		{ "* a.test/*/keys", "PUT", "/x%2Fy/keys", false, true },
		{ "* a.test/*", "PUT", "/", true, true },
		{ "GET a.test/@acme/*", "GET", "/@acme%2Ftool", true, true },
		{ "GET a.test/@acme/*", "GET", "/@acme%2Ftool/1.0.0", true, true },
		{ "GET a.test/@acme/*", "GET", "/@acmex%2Ftool", false, false },
		{ "GET a.test/@acme/tool", "GET", "/@acme%2Fother", false, false },
		{ "GET a.test/p/acme%2f*", "GET", "/p/acme%2Fapp/issues", true, true },
		{ "GET a.test/p/acme%2f*", "GET", "/p/acme/app", false, true },
		{ "GET a.test/p/acme%2f*", "GET", "/p/acmex%2Fapp", false, false },
	};
	struct request_rule rule;
	struct why why;

	for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
		cr_assert_eq(
			request_rule_parse(cursor_of_text(rows[i / 2].rule), i % 2, &why, &rule),
			ERR_NONE);
		cr_expect_eq(request_rule_matches(&rule, cursor_of_text(rows[i / 2].method),
						  cursor_of_text(rows[i / 2].path)),
			     i % 2 ? rows[i / 2].as_deny : rows[i / 2].as_allow, "row %zu", i / 2);
	}
}

Test(request_rule, a_rule_that_could_never_apply_is_refused)
{
	static const char *const texts[] = {
		"GET a.test/x%2f*/y",  "GET a.test/x*", "a.test/x",
		"GET a.test",          "get a.test/",   "GET, a.test/",
		"GET https://a.test/", "GET *.a.test/", "GET a.test/x?y",
		"GET a.test/x*",       "GET a.test/**", "GET a.test:80/",
	};
	struct why why;

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		cr_expect_neq(request_rule_check(texts[i], &why), ERR_NONE, "%s", texts[i]);
}
