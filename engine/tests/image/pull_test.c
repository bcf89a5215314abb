/* Pulls, with the test in place of libcurl and the resolver. Nothing is sent. */
#include "base/files.h"
#include "image/assemble.h"
#include "image/login.h"
#include "image/pull.h"
#include "image/stream.h"
#include "record/fields.h"
#include "tests/support/policy.h"
#include "tests/support/trial/kit.h"

#include <curl/curl.h>
#include <netdb.h>
#include <pty.h>
#include <stdarg.h>
#include <sys/mman.h>

struct answer {
	long status;
	const char *body, *header, *redirect;
	long retry_seconds;
	CURLcode code;
	long tunnel;
	size_t more_times; /* of the header and the body */
};

static const struct answer *script, *answer;
static struct option_set {
	CURLoption name;
	union {
		long number;
		char *text;
		struct curl_slist *list;
		size_t (*take)(const char *bytes, size_t one, size_t len, void *context);
	};
} options[32];
static size_t option_count, refused_option;
static char texts[COUNT_OF(options)][256];

static struct option_set option(CURLoption name)
{
	for (size_t i = option_count; i-- > 0;)
		if (options[i].name == name)
			return options[i];
	return (struct option_set){ 0 };
}

STAND_IN(CURL *, curl_easy_init, void)
{
	return options;
}

STAND_IN(void, curl_easy_reset, UNUSED CURL *curl)
{
	option_count = 0;
}

STAND_IN(void, curl_easy_cleanup, UNUSED CURL *curl)
{
}

STAND_IN(CURLcode, curl_easy_setopt, UNUSED CURL *curl, CURLoption name, ...)
{
	struct option_set *set = &options[option_count];
	va_list values;

	va_start(values, name);
	*set = (struct option_set){ name, .number = va_arg(values, long) };
	va_end(values);
	if (name == CURLOPT_URL || name == CURLOPT_PROXY) {
		(void)snprintf(texts[option_count], sizeof *texts, "%s", set->text);
		set->text = texts[option_count];
	}
	return ++option_count == refused_option ? CURLE_UNKNOWN_OPTION : CURLE_OK;
}

STAND_IN(CURLcode, curl_easy_getinfo, UNUSED CURL *curl, CURLINFO name, ...)
{
	va_list values;

	va_start(values, name);

	void *out = va_arg(values, void *);

	va_end(values);
	if (name == CURLINFO_REDIRECT_URL || name == CURLINFO_PRIMARY_IP)
		*(const char **)out = name == CURLINFO_PRIMARY_IP ? "dialled" : answer->redirect;
	else
		*(long *)out = name == CURLINFO_RESPONSE_CODE      ? answer->status
			       : name == CURLINFO_HTTP_CONNECTCODE ? answer->tunnel
			       : name == CURLINFO_RETRY_AFTER      ? answer->retry_seconds
								   : 9;
	return CURLE_OK;
}

static bool gives(const char *text, CURLoption function, CURLoption context)
{
	for (size_t i = 0; text && i <= answer->more_times; i++)
		if (option(function).take(text, 1, strlen(text), option(context).text) !=
		    strlen(text))
			return false;
	return true;
}

static bool notes_ways;

STAND_IN(CURLcode, curl_easy_perform, UNUSED CURL *curl)
{
	static const struct option_set fixed[] = {
		{ CURLOPT_PATH_AS_IS, { 1 } },
		{ CURLOPT_SSLVERSION, { CURL_SSLVERSION_TLSv1_2 } },
		{ CURLOPT_CONNECTTIMEOUT, { 30 } },
		{ CURLOPT_SUPPRESS_CONNECT_HEADERS, { 1 } },
		{ CURLOPT_LOW_SPEED_TIME, { 60 } },
		{ CURLOPT_LOW_SPEED_LIMIT, { 1024 } },
		{ CURLOPT_BUFFERSIZE, { 256 << 10 } },
	};

	for (size_t i = 0; i < COUNT_OF(fixed); i++)
		CHECK(option(fixed[i].name).number == fixed[i].number);
	CHECK(!*option(CURLOPT_NOPROXY).text &&
	      !strncmp(option(CURLOPT_USERAGENT).text, "postern/", 8));
	note("%s", option(CURLOPT_URL).text + strlen("https://"));
	for (const struct curl_slist *line = option(CURLOPT_HTTPHEADER).list; line;
	     line = line->next)
		note(" %s", strncmp(line->data, "Accept: application/vnd.oci", 27)
				    ? strchr(line->data, ' ') + 1
				    : "+");
	if (option(CURLOPT_POSTFIELDS).name)
		note(" POST %s", option(CURLOPT_POSTFIELDS).text);
	if (notes_ways && option(CURLOPT_RESOLVE).list)
		note(" at %s", option(CURLOPT_RESOLVE).list->data);
	if (option(CURLOPT_CONNECT_TO).list)
		note(" to %s", option(CURLOPT_CONNECT_TO).list->data);
	if (*option(CURLOPT_PROXY).text)
		note(" via %ld %s", option(CURLOPT_PROXYTYPE).number, option(CURLOPT_PROXY).text);
	if (option(CURLOPT_PROXYUSERNAME).text)
		note(" %s:%s", option(CURLOPT_PROXYUSERNAME).text,
		     option(CURLOPT_PROXYPASSWORD).text);
	if (option(CURLOPT_CAINFO).name)
		note(" ca %s", option(CURLOPT_CAINFO).text);
	note("; ");
	answer = script++;
	CHECK(answer->status || answer->code);
	if (answer->code == CURLE_PEER_FAILED_VERIFICATION)
		memcpy(option(CURLOPT_ERRORBUFFER).text, "detail", 7);
	return gives(answer->header, CURLOPT_HEADERFUNCTION, CURLOPT_HEADERDATA) &&
			       gives(answer->body, CURLOPT_WRITEFUNCTION, CURLOPT_WRITEDATA)
		       ? answer->code
		       : CURLE_WRITE_ERROR;
}

STAND_IN(int, getaddrinfo, const char *name, UNUSED const char *service,
	 UNUSED const struct addrinfo *wanted, struct addrinfo **out)
{
	static struct sockaddr_in6 six = { AF_INET6, .sin6_addr.s6_addr = { 0x26, [15] = 1 } };
	static struct sockaddr_in four = { AF_INET };
	static struct sockaddr other = { AF_UNIX };
	static struct addrinfo found[] = {
		{ .ai_addr = (void *)&four, .ai_addrlen = sizeof four, .ai_next = &found[1] },
		{ .ai_addr = (void *)&six, .ai_addrlen = sizeof six, .ai_next = &found[2] },
		{ .ai_addr = &other, .ai_addrlen = 0 },
	};

	memcpy(&four.sin_addr, strncmp(name, "private", 7) ? "\54\1\1\1" : "\12\1\1\1", 4);
	found[0].ai_next = strcmp(name, "many.test") ? &found[1] : &found[0];
	*out = strcmp(name, "odd.test") ? found : &found[2];
	return strcmp(name, "none.test") ? 0 : EAI_NONAME;
}

STAND_IN(void, freeaddrinfo, UNUSED struct addrinfo *found)
{
}

STAND_IN(err_t, own_addresses_refresh, UNUSED struct own_addresses *own)
{
	return script ? ERR_NONE : ERR_SYS;
}

static struct https_reply reply;
static struct buf requests;
static struct https_request request = { .max_bytes = 6 };
static struct https_route route = { .user = "", .requests = &requests };

#define ANSWERS(...) (script = (const struct answer[]){ __VA_ARGS__, { 0 } })

static err_t get(const char *host)
{
	struct location location;
	struct https https;

	CHECK(!location_parse(cursor_of_text(text_for("https://%s/p", host)), &cause, &location));
	CHECK(!https_open(&route, &cause, &https));
	request.location = &location;
	return https_get(&https, &request, &cause, &reply);
}

static const char *recorded(void)
{
	struct cursor rest = buf_view(&requests), fields;

	while (!cursor_counted(&rest, 2, &fields))
		note_fields(fields);
	buf_fini(&requests);
	return noted();
}

static void begin(const char *flags)
{
	route.policy = try_policy(POLICY_GUARDED, NULL, flags, &cause);
	CHECK(route.policy);
	request.file = memfd_create("body", MFD_CLOEXEC);
}

#define REFUSED_DIAL                          \
	{                                     \
		.code = CURLE_COULDNT_CONNECT \
	}

TRIAL(pull, only_what_was_judged_is_dialled_and_each_request_is_recorded, .keeps = true)
{
	notes_ways = true;
	begin("default=allow deny=no.test");
	REFUSES(get("a.test"), ERR_SYS, "this machine's addresses");
	route.user = "u";
	route.password = "w";
	ANSWERS({ 200 }, REFUSED_DIAL, { 200 }, { 200 });
	REFUSES(get("no.test"), ERR_REFUSED, "no.test is refused, since ");
	REFUSES(get("private.test"), ERR_REFUSED, "; if you trust it, add ");
	REFUSES(get("none.test"), ERR_CLOSED, "cannot resolve none.test");
	REFUSES(get("odd.test"), ERR_CLOSED, "odd.test has no address");
	CHECK(!get("a.test"));
	CHECK_TEXT(recorded(),
		   "a.test:443/p at a.test:443:44.1.1.1,[2600::1]; host=a.test port=443 "
		   "address=dialled path=direct status=200 bytes_down=9 ");
	CHECK(get("a.test") == ERR_CLOSED && !reply.may_pass && *recorded() && !get("many.test"));
	CHECK_PART(recorded(), text_for(":%s44.1.1.1;", run_of("44.1.1.1,", ADDRESSES_MAX - 1)));
	route.roots_file = "roots";
	CHECK(!get("44.2.2.2") && !strncmp(recorded(), "44.2.2.2:443/p ca roots; ", 25));
	route.roots_file = NULL;
	begin("default=allow proxy=socks5://p.test:1");
	ANSWERS(REFUSED_DIAL, REFUSED_DIAL, { 200, .code = CURLE_RECV_ERROR }, { 200 });
	CHECK(get("a.test") == ERR_CLOSED);
	CHECK_NOTED("a.test:443/p to a.test:443:44.1.1.1:443 via 7 p.test:1 u:w; "
		    "a.test:443/p to a.test:443:[2600::1]:443 via 7 p.test:1 u:w; ");
	CHECK_PART(recorded(), "address=2600::1 path=proxy status=0");
	CHECK(get("a.test") == ERR_CLOSED && answer->status == 200 && *recorded());
	begin("default=allow no-deny-private proxy=http://p.test:1");
	route.user = "";
	CHECK(!get("none.test"));
	CHECK_PART(recorded(),
		   "none.test:443/p via 0 p.test:1; host=none.test port=443 address=none.test");
	begin("default=allow deny=no.test wireguard=/w.conf");
	REFUSES(get("none.test"), ERR_CLOSED, "cannot be pulled through a WireGuard tunnel");
	REFUSES(get("no.test"), ERR_REFUSED, "is refused");
	begin("default=allow");
	for (refused_option = 1; refused_option <= 19; refused_option++)
		REFUSES(get("a.test"), ERR_SYS, "libcurl refuses");
}

static const char *saved(void)
{
	return text_of(tree_path_of(request.file).text);
}

static size_t challenge_after(const char *header, size_t more_times)
{
	ANSWERS({ 401, .header = header, .more_times = more_times });
	return get("a.test") ? SIZE_MAX : reply.challenge.len;
}

TRIAL(pull, a_reply_keeps_to_its_limits_and_a_download_resumes, .machine = true, .keeps = true)
{
	static const CURLcode passing[] = { CURLE_PARTIAL_FILE, CURLE_OPERATION_TIMEDOUT,
					    CURLE_GOT_NOTHING,  CURLE_SEND_ERROR,
					    CURLE_RECV_ERROR,   CURLE_HTTP2,
					    CURLE_HTTP2_STREAM };
	const char *kibibyte = strdup(run_of("x", 1024));

	begin("default=allow");
	ANSWERS({ 200, "a" }, { 206, "bc", .more_times = 1 }, { 200, "defghi" }, { 206, "j" },
		{ 200, "k" }, { 200 }, { 200, "1234567" }, { 200, "x" }, { 200, "x" });
	request.resumes = true;
	for (int i = 0; i < 6; i++) {
		CHECK(!get("a.test"));
		CHECK_TEXT(saved(), ((const char *[]){ "a", "abcbc", "defghi", "j", "k", "" }[i]));
		CHECK_NOTED(i == 1   ? "a.test:443/p bytes=1-; "
			    : i == 2 ? "a.test:443/p bytes=5-; "
				     : "a.test:443/p; ");
		request.resumes = i < 3;
	}
	REFUSES(get("a.test"), ERR_LIMIT, "a.test sent more than the 6 bytes expected");
	CHECK(FAILING("write", EIO, get("a.test")) == ERR_SYS);
	CHECK(FAILING("ftruncate", EIO, get("a.test")) == ERR_SYS);
	for (size_t i = 0; i < 2 * COUNT_OF(passing); i++) {
		ANSWERS({ .code = passing[i / 2], .tunnel = 200 + (long)i % 2 });
		CHECK(get("a.test") == ERR_CLOSED && reply.may_pass == (i % 2 == 0));
		CHECK_TEXT(cause.text, text_for("a.test: %s", curl_easy_strerror(passing[i / 2])));
	}
	ANSWERS({ .code = CURLE_PEER_FAILED_VERIFICATION }, { 503, kibibyte, .more_times = 99 },
		{ 503, kibibyte, .code = CURLE_RECV_ERROR, .more_times = 63 },
		{ 503, .retry_seconds = 65536 }, { 503, .retry_seconds = 1 },
		{ 503, .retry_seconds = -1 });
	REFUSES(get("a.test"), ERR_CLOSED, "a.test: detail; if it has an authority of its own");
	CHECK(!get("a.test") && reply.body.len == 65 << 10 && get("a.test") == ERR_CLOSED);
	for (int i = 0; i < 3; i++)
		CHECK(!get("a.test") &&
		      reply.retry_after_seconds == ((unsigned[]){ 65535, 1, 0 }[i]));
	CHECK(challenge_after(kibibyte, 255) == 0 && challenge_after(kibibyte, 256) == SIZE_MAX);
	CHECK(challenge_after("WWW-authenticate: a \r\n", 1) == 4 &&
	      !challenge_after("Other: a", 0));
	CHECK(challenge_after(text_for("www-authenticate:%s", run_of("x", 16383)), 0) == 16384);
	CHECK(challenge_after(text_for("www-authenticate:%s", run_of("x", 16384)), 0) == 0);
}

static bool stands_still(struct call *call)
{
	static long ms;

	if (call_is(call, "write") && (int)call->arguments[0] == STDERR_FILENO)
		note("%.*s", (int)call->arguments[2], (char *)call_pointer(call, 1));
	else if (call_is(call, "write"))
		ms += 100;
	if (call_is(call, "clock_gettime"))
		*(struct timespec *)call_pointer(call, 1) = (struct timespec){ 1, ms * 1000000 };
	return call_is(call, "clock_gettime") && call_gives(call, 0);
}

TRIAL(pull, progress_is_shown_on_a_terminal_five_times_a_second, .keeps = true)
{
	int master, terminal;

	if (openpty(&master, &terminal, NULL, NULL, NULL) < 0)
		trial_skip("no terminal can be made here");
	begin("default=allow");
	trial_stand_in = stands_still;
	overhear();
	for (int row = 0; row < 3; row++) {
		request.label = row == 1 ? NULL : "l";
		CHECK(row != 1 || dup2(terminal, STDERR_FILENO) == STDERR_FILENO);
		ANSWERS({ 200, "x", .more_times = 3 });
		CHECK(!WATCHED(get("a.test")));
		CHECK_NOTED(row < 2 ? "a.test:443/p; "
				    : "a.test:443/p; \rpostern: l: 1 B of 6 B\033[K\rpostern: l: 3 "
				      "B of 6 B\033[K");
	}
}

static const char *stored_login = "";
static struct descriptor blob = { "D", 6 };

STAND_IN(err_t, login_find, UNUSED const struct reference *name, struct why *why, struct login *out)
{
	note("login; ");
	buf_add_text(*stored_login == 'r' ? &out->refresh : &out->basic, stored_login);
	return *stored_login ? ERR_NONE : FAIL(why, ERR_SYS, "locked");
}

static bool fetches;

err_t __real_image_assemble(struct image_source *source, struct cursor top,
			    const struct reference *name, struct staging *staging, struct why *why,
			    char *digest);

STAND_IN(err_t, image_assemble, struct image_source *source, struct cursor top,
	 const struct reference *name, struct staging *staging, struct why *why, char *digest)
{
	AUTO_FD int file = -1;

	if (!script)
		return __real_image_assemble(source, top, name, staging, why, digest);
	CHECK(cursor_is(top, "top"));
	memcpy(source->label, "layer", 6);
	return fetches ? source->fetch(source, &blob, false, why, &file) : ERR_NONE;
}

static bool never_pauses(struct call *call)
{
	if (!call_is(call, "poll") || call->arguments[1] > 0)
		return false;
	note("%d ms; ", (int)call->arguments[2]);
	return call_gives(call, 0);
}

#define TOP                \
	{                  \
		200, "top" \
	}
#define TOKEN(token)                             \
	{                                        \
		200, "{\"token\":\"" token "\"}" \
	}
#define BEARER                                                                   \
	{                                                                        \
		401, .header = "WWW-Authenticate: Bearer realm=https://t.test/t" \
	}
#define BASIC                                            \
	{                                                \
		401, .header = "WWW-Authenticate: Basic" \
	}
#define TO(url)                                 \
	{                                       \
		307, .redirect = "https://" url \
	}
#define OWN "private.test:443/v2/a/manifests/1 +"
#define BLOB "private.test:443/v2/a/blobs/D"
#define SCOPE(name) "t.test:443/t?scope=repository:" name ":pull"

static const struct {
	const char *login;
	bool fetches;
	struct answer answers[9];
	const char *asked;
	err_t err;
	const char *why, *said;
} pulls[] = {
	{ "",
	  true,
	  { BEARER, TOKEN("A"), TOP, { 200, "ab", .code = CURLE_RECV_ERROR }, { 206, "c" } },
	  OWN "; login; " SCOPE("a") "; " OWN " Bearer A; " BLOB " Bearer A; 250 ms; " BLOB
				     " Bearer A bytes=2-; ",
	  .said = "locked; going on without one\npostern: private.test: Failure when receiving "
		  "data "
		  "from the peer; trying again\npostern: layer: 6 B\n" },
	{ "b",
	  true,
	  { BASIC, TOP, BEARER, TO("t.test/u"), TO("o.test/"), TOKEN("B"), { 200 } },
	  OWN "; login; " OWN " Basic b; " BLOB
	      " Basic b; " SCOPE("a") " Basic b; t.test:443/u Basic b; "
				      "o.test:443/; " BLOB " Bearer B; " },
	{ "r+",
	  false,
	  { BEARER, TO("t.test:444/"), TOKEN("A"), TOP },
	  OWN "; login; " SCOPE("a") " POST scope=repository:a:pull&client_id=postern&grant_type="
				     "refresh_token&refresh_token=r%2B; t.test:444/; " OWN
				     " Bearer A; " },
	{ "b",
	  false,
	  { TO("o.test/v2/b/c/blobs/x"), BEARER, TOKEN("O"), BASIC, TO("o.test/"), TO("p.test/"),
	    TOP },
	  OWN "; o.test:443/v2/b/c/blobs/x +; " SCOPE(
		  "b/c") "; " OWN "; login; " OWN
			 " Basic b; o.test:443/ + Bearer O; p.test:443/ +; " },
	{ "b",
	  false,
	  { TO("o.test/v2/b/manifests/x"), BEARER, { 401 } },
	  SCOPE("b") "; ",
	  ERR_REFUSED,
	  "no token: t.test answers 401" },
	{ "b",
	  false,
	  { TO("o.test/v3/b/blobs/x"), BEARER, { 400 } },
	  SCOPE("a") "; ",
	  ERR_CLOSED,
	  "no token" },
	{ "b",
	  false,
	  { TO("o.test/v2/b&c/blobs/x"), BEARER, { 200, "{}" } },
	  SCOPE("a") "; ",
	  ERR_SYNTAX,
	  "no usable token" },
	{ "b",
	  false,
	  { TO("o.test/v2/blobs/x"), BEARER, { 400 } },
	  SCOPE("a") "; ",
	  ERR_CLOSED,
	  "no token" },
	{ "b",
	  false,
	  { BASIC, TO("o.test/"), BASIC },
	  "",
	  ERR_REFUSED,
	  "o.test wants a password, and a login goes only" },
	{ "", false, { BASIC }, "", ERR_REFUSED, "private.test wants a password; `docker login`" },
	{ "b",
	  false,
	  { BASIC, BASIC },
	  "",
	  ERR_REFUSED,
	  "answers 401; check the name, and that you have a valid login" },
	{ "b",
	  false,
	  { { 401, .header = "www-authenticate: Bearer" } },
	  "",
	  ERR_SYNTAX,
	  "malformed" },
	{ "", false, { { 403 } }, "", ERR_REFUSED, "answers 403; check the name, and that" },
	{ "",
	  false,
	  { { 404, "{\"errors\":[{\"message\":\"m\"}]}" } },
	  "",
	  ERR_REFUSED,
	  "cannot pull private.test/a:1: private.test answers 404 (m); check the name and the "
	  "tag" },
	{ "", false, { { 499 } }, "", ERR_CLOSED, "answers 499" },
	{ "",
	  false,
	  { { 408 }, { 500 }, { 501 }, { 429 } },
	  OWN "; 250 ms; " OWN "; 1000 ms; " OWN "; 4000 ms; " OWN "; ",
	  ERR_CLOSED,
	  "its rate limit" },
	{ "",
	  false,
	  { { 429, .retry_seconds = 30 }, { 503, .retry_seconds = 31 } },
	  "30000 ms; " OWN "; ",
	  ERR_CLOSED,
	  "503" },
	{ "",
	  false,
	  { TO("o.test"), TO("o.test"), TO("o.test"), TO("o.test"), TO("o.test"), TO("o.test") },
	  "",
	  ERR_CLOSED,
	  "more than 5 redirects" },
	{ "",
	  false,
	  { { 307, .redirect = "http://o.test" } },
	  "",
	  ERR_REFUSED,
	  "private.test sends a redirect, but its URL is not HTTPS" },
	{ "", false, { TO("private2.test") }, "", ERR_REFUSED, "private2.test is refused" },
};

TRIAL(pull, a_login_or_token_goes_only_where_it_belongs, .machine = true)
{
	char digest[IMAGE_DIGEST_SIZE], top[IMAGE_DIGEST_SIZE];
	struct reference name;
	int cache;

	route = (struct https_route){ make_policy(POLICY_GUARDED, NULL, "no-deny-private"), "" };
	CHECK(!image_cache_open("/", &cause, &cache) &&
	      !reference_parse("private.test/a:1", &cause, &name));
	trial_stand_in = never_pauses;
	overhear();
	for (trial_row = 0; trial_row < COUNT_OF(pulls); trial_row++) {
		stored_login = pulls[trial_row].login;
		fetches = pulls[trial_row].fetches;
		script = pulls[trial_row].answers;
		REFUSES(image_pull(cache, &name, &route, UNPACK_DEFAULT_BUDGET, &cause, digest),
			pulls[trial_row].err, pulls[trial_row].why ?: "");
		CHECK(!script->status);
		trial_check_text(noted(), pulls[trial_row].asked, !pulls[trial_row].err, __FILE__,
				 __LINE__);
		CHECK_PART(overheard(), pulls[trial_row].said ?: "");
	}
	image_digest_format(digest_of(cursor_of_text("top")), top);
	CHECK(!reference_parse(text_for("r.test/a@%s", top), &cause, &name));
	ANSWERS(TOP, { 200, "other" });
	CHECK(!image_pull(cache, &name, &route, UNPACK_DEFAULT_BUDGET, &cause, digest));
	CHECK(!strcmp(digest, top) && strstr(noted(), top));
	REFUSES(image_pull(cache, &name, &route, UNPACK_DEFAULT_BUDGET, &cause, digest), ERR_SYNTAX,
		"the registry sent another manifest");
}
