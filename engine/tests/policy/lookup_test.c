#include "policy/lookup.h"
#include "tests/support/exact.h"
#include "tests/support/policy.h"

static struct host name_of(struct cursor text)
{
	struct host host;
	struct why why;

	REQUIRE(host_parse(text, &why, &host) == ERR_NONE);
	return host;
}

Test(lookup, a_name_has_the_ports_of_its_rules_and_the_usual_ones)
{
	static const struct {
		const char *file, *flags, *ports;
		bool is_denied, may_be_private;
	} rows[] = {
		{ NULL, "", .ports = "443 80 " },
		{ NULL, "allow=a.b.test:1 allow=*.b.test:2 allow=*.test:3 allow=b.test:4",
		  .ports = "443 1 2 3 80 " },
		{ NULL, "allow=a.b.test allow=*.b.test:* allow=*.test:443", .ports = "443 80 " },
		{ "version = 1\npolicy.ports = [1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16]", "",
		  .ports = "443 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 " },
		{ NULL, "deny=a.b.test:443", .ports = "443 80 " },
		{ NULL, "deny=*.test", "443 80 ", .is_denied = true },
		{ NULL, "no-deny-private", "443 80 ", .may_be_private = true },
		{ NULL, "allow-private=c.test", "443 80 ", .may_be_private = true },
		{ NULL, "proxy=http://p", "443 80 ", .may_be_private = true },
	};
	const struct host name = name_of(BYTES("a.b.test")),
			  ubuntu = name_of(BYTES("ports.ubuntu.com"));
	AUTO_POLICY struct policy *preset =
		make_policy(POLICY_GUARDED, "version = 1\npolicy.ports = [1]", "preset=apt-ubuntu");
	struct port_list ports = { 0 };

	policy_add_likely_ports(preset, &ubuntu, &ports);
	CHECK(ports.count == 3 && ports.items[1] == 80);
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_POLICY struct policy *policy =
			make_policy(POLICY_GUARDED, rows[i].file, rows[i].flags);
		AUTO_BUF struct buf text = { 0 };

		ports.count = 0;
		policy_add_likely_ports(policy, &name, &ports);
		for (size_t n = 0; n < ports.count; n++)
			buf_addf(&text, "%u ", ports.items[n]);
		expect_text(rows[i].flags, buf_text(&text), rows[i].ports);
		expect_true(policy_denies_name(policy, &name) == rows[i].is_denied &&
				    policy_may_reach_private(policy) == rows[i].may_be_private,
			    rows[i].flags);
	}
}

Test(lookup, only_a_well_known_prefix_leaves_its_host)
{
	struct cursor services = BYTES(
		"mongodb postgresql mysql mysqlx redis amqp etcd-client etcd-client-ssl ldap ldaps "
		"kerberos grpclb sip sips xmpp-client xmpp-server matrix-fed minecraft imap imaps "
		"submission submissions caldavs carddavs");
	static const char *const rows[][2] = {
		{ "_kerberos.a.test", "a.test" }, { "_grpc_config.a.test", "a.test" },
		{ "_dmarc.a.test", "a.test" },    { "_mta-sts.a.test", "a.test" },
		{ "_http._tcp.a.test", "" },      { "x._dmarc.a.test", "" },
		{ "_dmarc.-a.test", "" },
	};
	struct host name, host;

	while (services.left > 0) {
		AUTO_BUF struct buf text = { 0 };
		const struct cursor service = cursor_field(&services, ' ');

		buf_addf(&text, "_%.*s._tcp.a.test", CURSOR_ARGS(service));
		name = name_of(buf_view(&text));
		expect_text(name.text, host_without_service(&name, &host) ? host.text : "",
			    "a.test");
	}
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		name = name_of(cursor_of_text(rows[i][0]));
		expect_true(host_without_service(&name, &host)
				    ? *rows[i][1] && !strcmp(host.text, rows[i][1])
				    : !*rows[i][1],
			    name.text);
	}
}

Test(lookup, addresses_are_local_if_all_are_and_private_if_one_is)
{
	static const struct {
		const char *first, *second;
		bool local, private;
	} rows[] = {
		{ NULL, NULL, false, false },          { "127.0.0.2", NULL, true, true },
		{ "::1", "0.0.0.0", true, true },      { "::", "0.0.0.1", false, true },
		{ "44.0.0.1", "::1", false, true },    { "44.0.0.1", "3000::1", false, false },
		{ "2002:a00:1::", NULL, false, true },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct addresses list = { 0 };

		/* What lies past the count would give the other answer. */
		for (size_t j = 0; j < COUNT_OF(list.items); j++)
			list.items[j] = address_of(rows[i].private ? "44.0.0.9" : "10.0.0.9");
		if (rows[i].first)
			list.items[list.count++] = address_of(rows[i].first);
		if (rows[i].second)
			list.items[list.count++] = address_of(rows[i].second);
		expect_true(addresses_are_local(&list) == rows[i].local &&
				    addresses_hold_private(&list) == rows[i].private,
			    rows[i].first ?: "none");
	}
}

Test(lookup, a_lax_default_is_not_the_users_word)
{
	static const struct {
		const char *flags;
		bool deliberate;
	} rows[] = {
		{ "", false },
		{ "allow=a.test", true },
		{ "deny=a.test", false },
		{ "deny-private allow-private=a.test", true },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_POLICY struct policy *policy = make_policy(POLICY_OPEN, NULL, rows[i].flags);
		const struct decision decision = ask(policy, "a.test", "127.0.0.1");

		expect_true(decision_is_deliberate(policy, &decision) == rows[i].deliberate,
			    rows[i].flags);
	}
}
