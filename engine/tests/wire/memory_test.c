#include "tests/support/scarce_memory.h"
#include "tests/wire/hello_builder.h"
#include "wire/dns_records.h"
#include "wire/http.h"
#include "wire/json.h"
#include "wire/resolv_conf.h"
#include "wire/tls_gate.h"
#include "wire/toml.h"

static err_t read_request(void)
{
	struct cursor in =
		BYTES("PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nA: b\r\n\r\n");
	struct http_reader *reader = http_reader_new(HTTP_REQUESTS);
	struct http_piece piece = { 0 };
	err_t err = reader ? ERR_NONE : ERR_MEMORY;

	while (err == ERR_NONE && piece.kind != HTTP_END)
		err = http_read(reader, &in, &piece);
	http_reader_free(reader);
	return err;
}

Test(http_memory, each_failed_allocation_is_reported)
{
	expect_each_failed_allocation_reported(read_request);
	expect_no_leak(read_request);
}

static err_t read_hello(void)
{
	return tls_gate_client(&(struct tls_gate){ 0 },
			       BYTES("\x16\3\1\0\x2d\1\0\0\x29" HELLO_START),
			       &(struct tls_release){ 0 });
}

Test(tls_gate, each_failed_allocation_is_reported)
{
	expect_each_failed_allocation_reported(read_hello);
}

static struct buf toml_text;

static err_t read_toml(void)
{
	AUTO_TOML struct toml document = { 0 };
	struct why why;
	const err_t err = toml_read("f", buf_view(&toml_text), &why, &document);

	return err == ERR_MEMORY && !strstr(why.text, ": out of memory") ? ERR_SYS : err;
}

Test(toml_memory, each_failed_allocation_is_reported)
{
	/* Long enough that a key, a string and a list each need a block of their own. */
	add_repeated(&toml_text, "k", 3000);
	buf_add_text(&toml_text, " = '");
	add_repeated(&toml_text, "s", 9000);
	buf_add_text(&toml_text, "'\nlist = [");
	add_repeated(&toml_text, "1,", 500);
	buf_add_text(&toml_text, "]\n");
	expect_each_failed_allocation_reported(read_toml);
	expect_no_leak(read_toml);
	buf_fini(&toml_text);
}

static err_t read_json(void)
{
	AUTO_JSON cJSON *json = NULL;
	struct why why;

	return json_read(BYTES("[{\"a\":1}]"), &why, &json);
}

/* cJSON calls libc's malloc() unless it is handed ours. */
Test(json, each_failed_allocation_is_reported)
{
	cJSON_InitHooks(&(cJSON_Hooks){ malloc, free });
	expect_each_failed_allocation_reported(read_json);
}

static err_t read_records(void)
{
	const struct cursor reply = BYTES("id\x81\x80\0\1\0\2\0\0\0\0\0\0\1\0\1"
					  "\0\0\x10\0\1ttl.\0\1\0\0\0\x0f\0\1ttl.\0\3pP\0");
	AUTO_BUF struct buf texts = { 0 }, hosts = { 0 };
	uint16_t count;

	TRY(dns_read_records(reply, DNS_TYPE_TXT, &texts, &count));
	return dns_read_records(reply, DNS_TYPE_MX, &hosts, &count);
}

Test(dns_records, each_failed_allocation_is_reported)
{
	expect_each_failed_allocation_reported(read_records);
}

static err_t read_resolv_conf(void)
{
	AUTO_STRINGS struct strings servers = { 0 };
	struct search_list search = { 0 };
	const err_t err =
		resolv_conf_read(BYTES("nameserver a\nsearch b\ndomain c"), &servers, &search);

	strings_fini(&search.domains);
	return err;
}

Test(resolv_conf, each_failed_allocation_is_reported)
{
	expect_each_failed_allocation_reported(read_resolv_conf);
}
