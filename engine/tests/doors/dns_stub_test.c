/* The DNS stub, and the way back from its addresses to their names. */
#include "tests/doors/rig.h"
#include "wire/dns.h"

#define HOSTS \
	"192.0.2.1 far mine\n127.0.1.1 mine mine.test\n127.0.1.2 mine\n::1 mine\n127.0.0.3 mine\n"
#define FIND(number, ...) find((struct finding){ .id = LOOKUP_ID_BIT | (number), __VA_ARGS__ })

static int udp;

static void start_stub(void)
{
	start();
	udp = job_at(LISTENER_DNS_UDP);
	order(DOORS_HOSTS, HOSTS);
}

static void start_with_private_names(void)
{
	rig.setup.may_reach_private = true;
	start_stub();
}

static const char *query(const char *name, uint16_t type)
{
	AUTO_BUF struct buf out = { 0 };

	buf_add_cursor(&out, bytes_of("id%01%00%00%01%00%00%00%00%00%00"));
	for (struct cursor rest = cursor_of_text(name); rest.left > 0;) {
		const struct cursor label = cursor_field(&rest, '.');

		buf_add_u8(&out, (uint8_t)label.left);
		buf_add_cursor(&out, label);
	}
	buf_add_u8(&out, 0);
	buf_add_u16(&out, type);
	buf_add_u16(&out, DNS_CLASS_IN);
	return taken(&out);
}

static const char *framed(const char *message)
{
	const size_t len = bytes_of(message).left;

	return spelt("%%%02zx%%%02zx%s", len >> 8, len & 255, message);
}

/* The one address in a reply, or else its code and the count of its records. */
static const char *told(void)
{
	const struct cursor reply = bytes_of(got(udp));
	struct address address;
	struct host host;

	if (reply.left == 0)
		return "nothing";
	if (reply.at[7] != 1)
		return spelt("code %d, %d records%s", reply.at[3] & 15, reply.at[7],
			     reply.at[2] & 2 ? ", cut" : "");

	const size_t at = 12 + strlen((const char *)reply.at + 12) + 5 + 12;

	REQUIRE(!address_from_bytes(cursor_of(reply.at + at, reply.left - at), &address));
	host_from_address(&address, &host);
	return spelt("%s", host.text);
}

static const char *looks_up(const char *name, uint16_t type)
{
	sends(udp, query(name, type));
	return told();
}

static void find(struct finding finding)
{
	finding_put(&rig.signer, &finding);
	signer_flush();
}

Test(dns_stub, what_it_can_answer_alone_goes_no_further, .init = start_stub)
{
	static const struct {
		const char *name;
		uint16_t type;
		const char *answer;
	} rows[] = {
		{ "a.test", DNS_TYPE_A, "29.19.0.1" },
		{ "b.test", DNS_TYPE_AAAA, "3000:706f:7374::2" },
		{ "A.Test", DNS_TYPE_AAAA, "3000:706f:7374::1" },
		{ "localhost", DNS_TYPE_A, "127.0.0.1" },
		{ "a.b.localhost", DNS_TYPE_AAAA, "::1" },
		{ "localhost.test", DNS_TYPE_A, "29.19.0.3" },
		{ "mine", DNS_TYPE_A, "127.0.1.1" },
		{ "mine", DNS_TYPE_AAAA, "::1" },
		{ "mine.test", DNS_TYPE_AAAA, "code 0, 0 records" },
		{ "mine.test", DNS_TYPE_TXT, "code 0, 0 records" },
		{ "far", DNS_TYPE_A, "29.19.0.4" },
		{ "a.test", 65, "code 0, 0 records" },
		{ "192.0.2.1", DNS_TYPE_A, "code 3, 0 records" },
		{ "a b.test", DNS_TYPE_A, "code 3, 0 records" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		in_row(rows[i].name);
		EXPECT_TEXT(looks_up(rows[i].name, rows[i].type), "%s", rows[i].answer);
	}
	sends(udp, "id%01%00%00%02%00%00%00%00%00%00");
	EXPECT_TEXT(told(), "code 1, 0 records");
	sends(udp, "short");
	EXPECT_TEXT(told(), "nothing");
	order(DOORS_HOSTS, "::1 other\n");
	EXPECT_TEXT(looks_up("mine", DNS_TYPE_A), "29.19.0.5");
	EXPECT_NOTHING(signer_heard_later());
}

Test(dns_stub, without_ipv6_or_capture_there_is_less_to_tell)
{
	rig.ipv4_only = rig.no_capture = true;
	start_with_private_names();
	EXPECT_TEXT(looks_up("a.test", DNS_TYPE_AAAA), "code 0, 0 records");
	EXPECT_TEXT(looks_up("a.test", DNS_TYPE_A), "198.19.0.1");
	EXPECT_TEXT(looks_up("mine", DNS_TYPE_A), "127.0.1.1");
	EXPECT_NOTHING(signer_heard());
}

Test(dns_stub, an_address_leads_back_to_its_name_and_no_other_to_anything, .init = start_stub)
{
	static const char *const rows[][2] = {
		{ "29.19.0.1", "ask * n1.test:1 public" },
		{ "29.19.1.44", "ask * n300.test:1 public" },
		{ "198.19.1.0", "ask * n256.test:1" },
		{ "[3000:706f:7374::12c]", "ask * n300.test:1 public" },
		{ "[fd70:6f73:7400::2]", "ask * n2.test:1" },
		{ "29.19.0.0", "refuse * 29.19.0.0:1 synthetic_address: *" },
		{ "29.19.1.45", "refuse * 29.19.1.45:1 synthetic_address: *" },
		{ "198.19.255.255", "refuse * synthetic_address: *" },
		{ "29.18.0.1", "ask * 29.18.0.1:1" },
		{ "[3000:706f:7374::1:1]", "ask * 3000:706f:7374::1:1:1" },
		{ "127.0.0.9", "ask * own=127.0.0.9" },
		{ "a.localhost", "ask * a.localhost:1 own=127.0.0.1 own=::1" },
		{ "mine", "ask * mine:1 listed own=127.0.1.1 own=::1" },
		{ "mine.test", "ask * mine.test:1 own=127.0.1.1" },
		{ "far", "ask * far:1 listed" },
		{ "other", "ask * other:1" },
	};

	for (int number = 1; number <= 300; number++)
		EXPECT_TEXT(looks_up(spelt("n%d.test", number), DNS_TYPE_A), "29.19.%d.%d",
			    number >> 8, number & 255);
	EXPECT_TEXT(looks_up("one-more.test", DNS_TYPE_A), "code 2, 0 records");
	EXPECT_TEXT(looks_up("n1.test", DNS_TYPE_A), "29.19.0.1");
	EXPECT_TEXT(signer_heard_later(), "wall.blocked what=name_limit count=1\n");
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		in_row(rows[i][0]);
		(void)asks_for(spelt("%s:1", rows[i][0]));
		EXPECT_TEXT(signer_heard(), "%s\n", rows[i][1]);
	}
}

Test(dns_stub, a_block_that_was_moved_to_a_private_range_promises_nothing)
{
	rig.setup.public_blocks.ipv4 = (struct address){ 4, { 10, 9 } };
	start_stub();
	EXPECT_TEXT(looks_up("a.test", DNS_TYPE_A), "10.9.0.1");
	(void)asks_for("10.9.0.1:1");
	EXPECT_TEXT(signer_heard(), "ask 1 connect a.test:1\n");
}

Test(dns_stub, the_signer_says_how_a_name_looks_for_a_minute, .init = start_with_private_names)
{
	static const struct {
		enum finding_kind kind;
		const char *bytes, *answer;
		bool kept;
	} rows[] = {
		{ FOUND_PUBLIC, "%00", "29.19.0.1", true },
		{ FOUND_PRIVATE, "", "198.19.0.1", true },
		{ FOUND_PUBLIC, "", "29.19.0.1", true },
		{ FOUND_NO_NAME, "", "198.19.0.1", false },
		{ FOUND_OWN, "%02%04%7f%00%00%05%04%7f%00%00%06", "127.0.0.5", false },
		{ FOUND_OWN, "", "198.19.0.1", false },
		{ FOUND_FAILURE, "", "198.19.0.1", false },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		in_row(spelt("%zu", i));
		EXPECT_TEXT(looks_up("a.test", DNS_TYPE_A), "nothing");
		EXPECT_TEXT(signer_heard_at_once(), "lookup %zu a.test type=1\n", i + 1);
		FIND(i + 1, .kind = rows[i].kind, .bytes = bytes_of(rows[i].bytes));
		EXPECT_TEXT(told(), "%s", rows[i].answer);
		if (!rows[i].kept)
			continue;
		pass_ms(59999);
		EXPECT_TEXT(looks_up("a.test", DNS_TYPE_A), "%s", rows[i].answer);
		pass_ms(1);
	}
	EXPECT_TEXT(looks_up("localhost", DNS_TYPE_A), "127.0.0.1");
	EXPECT_TEXT(looks_up("mine.test", DNS_TYPE_AAAA), "nothing");
	EXPECT_TEXT(signer_heard(), "lookup 8 mine.test type=1 own=127.0.1.1\n");
}

Test(dns_stub, a_denial_or_new_hosts_make_it_ask_again, .init = start_with_private_names)
{
	for (uint64_t turn = 1; turn <= 3; turn++) {
		EXPECT_TEXT(looks_up("a.test", DNS_TYPE_A), "nothing");
		FIND(turn, .kind = FOUND_PUBLIC);
		EXPECT_TEXT(told(), "29.19.0.1");
		if (turn == 2) {
			order(DOORS_HOSTS, "");
			continue;
		}
		(void)asks_for("29.19.0.1:1");
		EXPECT_TEXT(signer_heard(), "*ask * a.test:1 public\n");
		ANSWER(.answer = ANSWER_DENY);
	}
}

Test(dns_stub, the_same_question_is_asked_once_and_few_may_wait, .init = start_with_private_names)
{
	static const uint16_t types[] = { DNS_TYPE_TXT, DNS_TYPE_MX, DNS_TYPE_A, DNS_TYPE_AAAA,
					  DNS_TYPE_TXT };

	for (size_t i = 0; i < 2 * COUNT_OF(types); i++)
		sends(udp, query(i % 2 ? "b.test" : "a.test", types[i / 2]));
	EXPECT_TEXT(signer_heard(), "lookup 1 a.test type=16\nlookup 2 b.test type=16\n"
				    "lookup 3 a.test type=15\nlookup 4 b.test type=15\n"
				    "lookup 5 a.test type=1\nlookup 6 b.test type=1\n");
	FIND(6, .kind = FOUND_PUBLIC);
	EXPECT_TEXT(got(udp), "id*%%01b%%04test*0%%00post*%%02id*%%01b%%04test*%%1d%%13%%00%%02");
	FIND(6, .kind = FOUND_PUBLIC);
	FIND(3, .kind = FOUND_NO_NAME);
	EXPECT_TEXT(told(), "code 3, 0 records");
	FIND(4, .kind = FOUND_FAILURE);
	EXPECT_TEXT(told(), "code 2, 0 records");

	const char *again = query("a.test", DNS_TYPE_TXT);

	for (size_t waiting = 6; waiting < 1024; waiting++)
		sends(udp, again);
	EXPECT_TEXT(told(), "nothing");
	EXPECT_TEXT(looks_up("c.test", DNS_TYPE_TXT), "code 2, 0 records");
	EXPECT_TEXT(signer_heard_later(), "wall.blocked what=name_limit count=1\n");
}

Test(dns_stub, records_that_fit_no_datagram_come_over_tcp, .init = start_stub)
{
	const char *label = repeated("a", 63);
	const char *longest =
		query(spelt("%s.%s.%s.%.61s", label, label, label, label), DNS_TYPE_TXT);
	const int tcp = job_at(LISTENER_DNS_TCP), gone = job_at(LISTENER_DNS_TCP);

	sends(udp, longest);
	sends(gone, framed(longest));
	sends(tcp, spelt("%s%s", framed(longest), framed(query("a.test", DNS_TYPE_A))));
	EXPECT_NOTHING(got(tcp));
	FIND(1, .kind = FOUND_RECORDS, .count = 2, .bytes = bytes_of(repeated("r", 600)));
	EXPECT_TEXT(told(), "code 0, 0 records, cut");
	EXPECT_TEXT(got(tcp), "%%03gid*%s%%00%%00%%10%%00%%01%s%%00(id*%%1d%%13%%00%%01",
		    repeated("a", 61), repeated("r", 600));

	/* An asker that has gone by then gets nothing, and neither does one in its place. */
	sends(gone, framed(longest));
	pass_ms(HANDSHAKE_MS);
	EXPECT_NUMBER(sockets_held(), 0);

	const int next = job_at(LISTENER_DNS_TCP);

	FIND(2, .kind = FOUND_RECORDS);
	EXPECT_NOTHING(got(next));
}

Test(dns_stub, over_tcp_it_reads_whole_messages_up_to_the_limit, .init = start_stub)
{
	const char *asked = query("a.test", DNS_TYPE_A);
	const struct cursor bytes = bytes_of(framed(asked));
	int tcp = job_at(LISTENER_DNS_TCP);

	for (size_t i = 0; i < bytes.left; i++) {
		EXPECT_NOTHING(got(tcp));
		sends(tcp, text_of(cursor_of(bytes.at + i, 1)));
	}
	EXPECT_TEXT(got(tcp), "%%00(id*%%1d%%13%%00%%01");
	sends(tcp, "%10%00");
	sends(tcp, spelt("%s%s", asked, repeated("p", 4096 - 24)));
	EXPECT_TEXT(got(tcp), "%%00(id*%%1d%%13%%00%%01");
	sends(tcp, framed("id%01%00%00%02%00%00%00%00%00%00"));
	sends(tcp, framed(query("192.0.2.1", DNS_TYPE_A)));
	EXPECT_TEXT(got(tcp), "%%00%%0cid%%81%%81*id%%81%%83*%%01");
	sends(tcp, "%10%01");
	EXPECT_TEXT(got(tcp), "<end>");

	tcp = job_at(LISTENER_DNS_TCP);
	sends(tcp, framed("short"));
	EXPECT_TEXT(got(tcp), "<end>");
	leaves(job_at(LISTENER_DNS_TCP));
	EXPECT_NUMBER(sockets_held(), 0);
}
