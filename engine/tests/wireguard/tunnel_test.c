/* The tunnel from its file to its first handshake, with the test in place of the link and relay. */
#include "base/child.h"
#include "base/files.h"
#include "confine/call.h"
#include "job/part.h"
#include "tests/support/trial/kit.h"
#include "wireguard/link.h"
#include "wireguard/wireguard.h"

int run_path(void);
#define main run_path
#include "wireguard/main_wireguard.c" /* NOLINT(bugprone-suspicious-include) */
#undef main

#include <netinet/in.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#define KEY(letter) letter "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="
#define OWN "[Interface]\nPrivateKey=" KEY("E") "\nAddress=10.0.0.2\n"
#define PEERS                                                                              \
	"[Peer]\nPublicKey=" KEY(                                                          \
		"F") "\nAllowedIPs=10.0.0.0/8,fd00::1\nEndpoint=192.0.2.1:7\n"             \
		     "[Peer]\nPublicKey=" KEY("G") "\nPresharedKey=" KEY(                  \
			     "H") "\n"                                                     \
				  "[Peer]\nPublicKey=" KEY(                                \
					  "I") "\nAllowedIPs=11.0.0.1\nEndpoint=vpn.test:" \
					       "8\nPersistentKeepalive=9\n"

static struct wireguard *config_of(const char *text)
{
	struct wireguard *config;

	CHECK(wireguard_read("f", cursor_of_text(text), &cause, &config) == ERR_NONE);
	return config;
}

static bool has_keys(const struct wireguard *config)
{
	return config->private_key[0] || config->peers[1].preshared_key[0];
}

static struct policy policy;
static struct job_request request = { .policy = &policy };
static struct job_context context = { .policy = &policy, .request = &request };
static void *part;

static err_t read_with(const char *settings)
{
	if (part)
		wireguard_part.free(part, 0);
	CHECK(put_text("/h/f", text_for(OWN "%s\n" PEERS, settings)));
	return (err_t)WATCHED(wireguard_part.read(&context, &cause, &part));
}

static err_t read_and_describe(void)
{
	AUTO_BUF struct buf fields = { 0 };
	void *own = NULL;
	const err_t err = wireguard_part.read(&context, &cause, &own);

	if (err == ERR_NONE)
		wireguard_part.describe(own, &fields);
	if (own)
		wireguard_part.free(own, 0);
	return err ?: buf_status(&fields);
}

TRIAL(tunnel, the_file_is_hidden_read_and_handed_on_once, .machine = true)
{
	static const int gone[] = { ENOENT, ENOTDIR, EACCES, EIO };
	AUTO_BUF struct buf out = { 0 };

	environ = (char *[]){ "HOME=/h", NULL };
	lay_out("/h/f /g");
	overhear();
	policy.wireguard_files = (struct strings){ (char *[]){ "/g", "~/f" }, 2, 2 };
	for (size_t i = 0; i < COUNT_OF(gone); i++) {
		CHECK(!FAILING("access", gone[i], wireguard_part.read(&context, &cause, &part)) &&
		      !part);
		CHECK_TEXT(joined(&policy.password_files), gone[i] == EIO ? "/g /h/f" : "/h/f");
		strings_fini(&policy.password_files);
	}
	CHECK(FAILING("reallocarray", ENOMEM, wireguard_part.read(&context, &cause, &part)) ==
	      ERR_MEMORY);
	strings_fini(&policy.password_files);
	policy = (struct policy){ .path = { PATH_WIREGUARD, .wireguard = "~/f" },
				  .limits.handshake_seconds = 5 };
	CHECK(read_with("") == ERR_REFUSED && strstr(cause.text, "~/f names no DNS server"));
	CHECK(read_with("DNS=12.0.0.1\nDNS=12.0.0.2") == ERR_REFUSED &&
	      strstr(cause.text, "~/f:4: DNS: "));
	CHECK(!read_with("DNS=12.0.0.1,10.0.0.1,a.test,b.test") && !*overheard());
	CHECK(context.search->ndots == 1 &&
	      !strcmp(joined(&context.search->domains), "a.test b.test"));
	CHECK_TEXT(context.path_program, "postern-wireguard");
	(void)WATCHED((wireguard_part.describe(part, &out), 0));
	note_fields(buf_view(&out));
	CHECK_NOTED("peer_keys=" KEY("F") "," KEY("G") "," KEY(
		"I") ", peer_endpoints=192.0.2.1:7,,vpn.test:8, ");
	for (int again = 0; again < 2; again++) {
		buf_fini(&out);
		wireguard_part.set_up_path(part, &out);

		const struct wireguard *sent = (const void *)(buf_text(&out) + 8);

		CHECK(out.len == 8 + sizeof *sent && buf_text(&out)[7] == 5 &&
		      has_keys(sent) == !again);
		CHECK(sent->mtu == 1420 && sent->names.servers.count == 1);
	}
	check_each_allocation(read_and_describe);
	policy.path.local_dns = true;
	CHECK(!read_with("PreUp=\nPostUp=\nPreDown=\nPostDown=\nListenPort=\nFwMark=\nTable="
			 "\nSaveConfig=") &&
	      !context.search);
	CHECK_TEXT(overheard(),
		   "postern: ~/f: the commands of PreUp, PostUp, PreDown, PostDown are never run\n"
		   "postern: ~/f: not used, since the tunnel has a network of its own: ListenPort, "
		   "FwMark, Table, SaveConfig\n");
	request.json = true;
	CHECK(!read_with("Table=off") && !*overheard());
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		CHECK(dup2(open("/h/f", O_RDONLY), fd) == fd && read_with("") == ERR_REFUSED);
		CHECK(strstr(cause.text, "is a standard stream") &&
		      dup2(open("/g", O_RDONLY), fd) == fd);
	}
	CHECK(!read_with("") && !truncate("/h/f", (1 << 20) + 1));
	for (int i = 0; i < 2; i++) {
		wireguard_part.free(part, 0);
		REFUSES(wireguard_part.read(&context, &cause, &part), i ? ERR_SYS : ERR_LIMIT,
			i ? "cannot read" : "over 1 MiB");
		(void)unlink("/h/f");
	}
	wireguard_part.free(part, 0);
}

/* What the broker has done. */
#define STEPS ((char *)trial_shared())

static const char *failing = "";
static err_t kernel_gives;

static err_t step(const char *name, struct why *why)
{
	(void)snprintf(STEPS + strlen(STEPS), 32, "%s ", name);
	return strcmp(name, failing) ? ERR_NONE : FAIL(why, ERR_SYS, "no %s", name);
}

STAND_IN(err_t, namespaces_fork, struct why *why, pid_t *pid)
{
	*STEPS = '\0';
	TRY(step("fork", why));
	if ((*pid = fork()) == 0)
		CHECK(!unshare(CLONE_NEWNET));
	return ERR_NONE;
}

STAND_IN(err_t, namespaces_map_to_root, uid_t uid, gid_t gid, struct why *why)
{
	CHECK(uid == TRIAL_USER && gid == TRIAL_GROUP && prctl(PR_GET_DUMPABLE) == 1);
	return step("map", why);
}

STAND_IN(err_t, kernel_link_make, UNUSED const struct wireguard *config, struct why *why)
{
	(void)step("kernel", why);
	return FAIL(why, kernel_gives, "no kernel");
}

STAND_IN(err_t, go_link_make, const struct wireguard *config, struct why *why, pid_t *child)
{
	CHECK(has_keys(config));
	TRY(step("go", why));
	if ((*child = fork()) == 0) {
		(void)close(CHILD_CHANNEL_FD);
		trial_idle_if(true);
	}
	memcpy(STEPS + 1024, child, sizeof *child);
	return ERR_NONE;
}

STAND_IN(err_t, link_bring_up, const struct wireguard *config, struct why *why)
{
	CHECK(!has_keys(config));
	return step("up", why);
}

STAND_IN(err_t, confine_enter, UNUSED const struct confinement *confinement, struct why *why)
{
	struct rlimit core;

	CHECK(!getrlimit(RLIMIT_CORE, &core) && core.rlim_max == 0 && prctl(PR_GET_DUMPABLE) == 0);
	CHECK(signal(SIGPIPE, SIG_IGN) == SIG_IGN);
	return step("confine", why);
}

static struct tunnel_network network;

static const char *started(unsigned carriers, const char *call)
{
	*cause.text = '\0';
	if (FAILING(call, EIO,
		    tunnel_network_start(config_of(OWN PEERS), carriers, &cause, &network))) {
		CHECK(waitpid(-1, NULL, WNOHANG) < 0);
		return cause.text;
	}
	return text_for("%s%s", STEPS, carrier_name(network.carrier));
}

static bool has_tables(struct call *call)
{
	static const char *const tables[] = { "TCP: inuse 0 x", "TCP6: inuse 0\n",
					      "TCP: inuse 1 x" };

	return call_is(call, "pread") &&
	       (int)call->arguments[0] == network.tables[network.table_count - 1] &&
	       call_gives(call, snprintf(call_pointer(call, 1), 99, "%s", tables[trial_row]));
}

TRIAL(tunnel, the_broker_makes_the_link_one_way_or_says_why_not, .machine = true, .keeps = true,
      .probes = "fcntl")
{
	static const char *const calls[][2] = {
		{ "socketpair", "a channel" },      { "setsid,dup2", "did not come up" },
		{ "setrlimit", "cannot prepare" },  { "prctl#4", "protect the key" },
		{ "open sockstat", "cannot open" }, { "bind#2", "the relay's sockets" },
	};
	static const char *const steps[] = { "fork", "map", "up", "confine" };
	const unsigned both = CARRIER_KERNEL | CARRIER_GO;
	struct sockaddr_in bound;
	int value;

	for (size_t i = 0; i < COUNT_OF(calls); i++)
		CHECK_PART(started(both, calls[i][0]), calls[i][1]);
	for (size_t i = 0; i < COUNT_OF(steps); i++) {
		failing = steps[i];
		CHECK(!strncmp(started(both, NULL), "no ", 3) && strstr(cause.text, steps[i]));
	}
	failing = "go";
	kernel_gives = ERR_SYS;
	CHECK_TEXT(started(both, NULL), "no kernel");
	kernel_gives = ERR_REFUSED;
	CHECK_TEXT(started(CARRIER_KERNEL, NULL), "no kernel");
	CHECK_TEXT(started(CARRIER_GO, NULL), "no go");
	CHECK_TEXT(started(both, NULL), "no kernel, and no go. " BROKER_REMEDY);
	failing = "";
	CHECK_TEXT(started(both, NULL), "fork map kernel go up confine wireguard-go");
	CHECK(!kill(*(pid_t *)(STEPS + 1024), SIGKILL) && trial_status_of(network.pid) == 0);
	CHECK(tunnel_network_socket(&network, AF_INET, SOCK_DGRAM) == -1 && errno == ENETDOWN);
	kernel_gives = ERR_NONE;
	CHECK(!FAILING("open sockstat", ENOENT,
		       tunnel_network_start(config_of(OWN PEERS), both, &cause, &network)));
	CHECK_TEXT(started(both, NULL), "fork map kernel up confine kernel");
	for (int i = 0; i < 3; i++) {
		const int end = channel_take_fd(&network.broker);

		CHECK(!getsockname(end, (struct sockaddr *)&bound, &(socklen_t){ sizeof bound }));
		CHECK(ntohs(bound.sin_port) == 20001 + i && fcntl(end, F_GETFL) & O_NONBLOCK);
	}

	const int fd = (int)WATCHED(tunnel_network_socket(&network, AF_INET, SOCK_DGRAM));

	CHECK(!getsockopt(fd, SOL_SOCKET, SO_TYPE, &value, &(socklen_t){ 4 }) &&
	      value == SOCK_DGRAM);
	CHECK(fcntl(fd, F_GETFL) & O_NONBLOCK && !tunnel_network_is_busy(&network));
	CHECK(tunnel_network_socket(&network, 255, SOCK_DGRAM) == -1 && errno == EAFNOSUPPORT);
	CHECK(FAILING("fcntl", EMFILE, tunnel_network_socket(&network, AF_INET, SOCK_DGRAM)) == -1);
	trial_stand_in = has_tables;
	for (trial_row = 0; trial_row < 3; trial_row++)
		CHECK(WATCHED(tunnel_network_is_busy(&network)) == (trial_row == 2));
	CHANNEL_SAY(&network.broker, BROKER_READY, "\2\2");
	CHECK(channel_await(&network.broker, CLOCK_NEVER, &(struct message){ 0 }) == ERR_CLOSED);
}

static const char *go_replies;

STAND_IN(pid_t, confine_start, const struct confinement *confinement, const struct child_plan *plan)
{
	const pid_t child = go_replies ? fork() : -1;

	if (child != 0) {
		note("%s %zu", plan->path, confinement->grant_count);
		return child;
	}

	AUTO_BUF struct buf settings = { 0 };
	const int client = accept(plan->channel_fd, NULL, NULL);

	CHECK(!fd_read_all(client, 2000, &settings) && dprintf(plan->streams[2], "sorry\nmore"));
	memcpy(STEPS, buf_text(&settings), settings.len + 1);
	trial_exit(dprintf(client, "%s", go_replies) < 0);
}

err_t __real_go_link_make(const struct wireguard *config, struct why *why, pid_t *child);

#define HEX(first) first "00000000000000000000000000000000000000000000000000000000000000\n"

TRIAL(tunnel, wireguard_go_is_found_and_given_the_settings, .machine = true)
{
	static const char *const places[] = { "/usr/bin/wireguard", "/usr/local/bin/wireguard-go",
					      "/usr/bin/wireguard-go" };
	static const char *const calls[] = { "memfd_create", "socket", "socket#2", "mkdir",
					     "bind",         "listen", "connect" };
	struct wireguard *config = config_of(OWN PEERS);
	pid_t child;

	REFUSES(__real_go_link_make(config, &cause, &child), ERR_REFUSED, "is not installed");
	lay_out("/var/run/ /usr/bin/wireguard");
	CHECK(!chmod(places[0], 0700));
	REFUSES(__real_go_link_make(config, &cause, &child), ERR_REFUSED,
		"cannot open /dev/net/tun");
	lay_out("/dev/net/tun");
	for (size_t i = 0; i < COUNT_OF(calls); i++)
		CHECK(FAILING(calls[i], EIO, __real_go_link_make(config, &cause, &child)) ==
			      ERR_SYS &&
		      !*noted());
	CHECK(!strcmp(flags_of("/var/run"), "rw nosuid nodev noexec"));
	for (size_t i = 0; i < COUNT_OF(places); i++) {
		lay_out(places[i]);
		go_replies = (const char *[]){ NULL, "errno=1\n\n", "errno=0\n\n" }[i];
		CHECK(!chmod(places[i], 0700));
		REFUSES(__real_go_link_make(config, &cause, &child), i < 2 ? ERR_SYS : ERR_NONE,
			((const char *[]){ "cannot start wireguard-go", "did not start (sorry)",
					   "" }[i]));
		CHECK_NOTED(text_for("%s 9", places[i]));
	}
	CHECK(!strcmp(
		STEPS, "set=1\nlisten_port=20000\nprivate_key=" HEX("10") "public_key=" HEX("14") "preshared_key=" HEX(
			       "00") "endpoint=127.0.0.1:20001\npersistent_keepalive_interval="
				     "65535\nallowed_ip=10.0.0.0/8\nallowed_ip=fd00::1/128\n"
				     "public_key=" HEX("18") "preshared_key=" HEX(
					     "1c") "endpoint=127.0.0.1:20002\npersistent_keepalive_"
						   "interval=0\n"
						   "public_key=" HEX("20") "preshared_key=" HEX(
							   "00") "endpoint=127.0.0.1:"
								 "20003\npersistent_keepalive_"
								 "interval=9\nallowed_ip=11.0.0.1/"
								 "32\n\n"));
}

TRIAL(tunnel, a_key_serves_one_run_at_each_peer, .network = true, .keeps = true)
{
	struct wireguard *config = config_of(OWN PEERS);

	CHECK(FAILING("socket", EIO, claim_key(config, &cause)) == ERR_SYS);
	CHECK(FAILING("malloc", ENOMEM, claim_key(config, &cause)) == ERR_MEMORY);
	CHECK(!WATCHED(claim_key(config, &cause)));
	config->private_key[0] ^= 7;
	config->private_key[31] ^= 0xc0;
	config->peers[0].public_key[0]++;
	REFUSES(claim_key(config, &cause), ERR_REFUSED, "another run is using this key");
	config->peers[0].public_key[0]++;
	config->peers[2].public_key[0]++;
	CHECK(!claim_key(config, &cause));
	config->private_key[0] ^= 8;
	CHECK(!claim_key(config, &cause));
}

static struct path_ops own_ops;
static jmp_buf served;
static err_t looked_up = ERR_SHORT;

STAND_IN(_Noreturn void, path_serve, const struct path_ops *own)
{
	own_ops = *own;
	longjmp(served, 1);
}

STAND_IN(err_t, resolver_new, UNUSED const struct route *route, UNUSED struct why *why,
	 UNUSED struct resolver **out)
{
	return ERR_NONE;
}

STAND_IN(struct lookup *, lookup_start, UNUSED struct resolver *resolver, const struct host *host,
	 UNUSED struct wake wake)
{
	note("seek %s ", host->text);
	return (struct lookup *)&looked_up;
}

STAND_IN(err_t, lookup_result, UNUSED const struct lookup *lookup, UNUSED struct why *why,
	 UNUSED struct addresses *out, UNUSED uint32_t *seconds)
{
	return looked_up;
}

STAND_IN(err_t, relay_start, struct relay *relay, UNUSED struct event_base *loop,
	 struct batch *batch, int inner, UNUSED const struct addresses *addresses, uint16_t port)
{
	CHECK(inner > STDERR_FILENO);
	note("relay %u ", port);
	*relay = (struct relay){ .batch = batch };
	return *failing ? ERR_SYS : ERR_NONE;
}

STAND_IN(err_t, dial_direct, UNUSED struct dial *dial, UNUSED struct why *why,
	 UNUSED struct buf *early, UNUSED struct dialled *out)
{
	return ERR_SHORT;
}

static long seconds;

/* Nine seconds pass at each look at the clock, and a connection is open throughout. */
static bool hurries(struct call *call)
{
	if (call_is(call, "pread"))
		return call_gives(call, snprintf(call_pointer(call, 1), 9, "busy"));
	if (call_is(call, "clock_gettime"))
		*(struct timespec *)call_pointer(call, 1) = (struct timespec){ seconds += 9, 0 };
	return call_is(call, "clock_gettime") && call_gives(call, 0);
}

TRIAL(tunnel, the_job_starts_once_every_endpoint_is_known_and_one_answers, .machine = true,
      .network = true, .keeps = true, .rows = 2)
{
	const struct route direct = { .resolver = (struct resolver *)&seconds };
	struct route route = { .loop = event_base_new(), .path = &policy.path, .direct = &direct };
	struct buf setup = { 0 };

	if (!setjmp(served))
		(void)run_path();
	policy.path.local_dns = trial_row;
	buf_add_u64(&setup, 30);
	buf_add(&setup, config_of(OWN PEERS), sizeof(struct wireguard));
	buf_add_u8(&setup, 0);
	for (size_t cut = 0; cut < 3; cut += 2) {
		route.setup = cursor_of(buf_text(&setup), setup.len - cut);
		REFUSES(own_ops.open(&route, &cause), ERR_SYNTAX, "all of one version");
	}
	route.setup.left++;
	CHECK(!own_ops.open(&route, &cause) && !strcmp(route.means, "kernel"));

	struct way *way = route.self;

	CHECK(!has_keys(&way->config) && !has_keys((const void *)(buf_text(&setup) + 8)));
	CHECK(trial_row ? route.resolver == direct.resolver && !route.names
			: route.names == &way->config.names);
	CHECK(own_ops.socket(&route, AF_INET, SOCK_DGRAM) > 0 &&
	      event_pending(way->broker_gone, EV_READ, NULL));
	own_ops.linger(&route);
	trial_stand_in = hurries;
	REFUSES(own_ops.check(&route, &cause), ERR_LIMIT, "cannot resolve vpn.test:8 in time");
	CHECK(!strcmp(noted(), "relay 7 seek vpn.test ") && seconds == 27);
	way->relays[0].has_shaken_hands = true;
	CHECK(WATCHED(own_ops.check(&route, &cause)) == ERR_LIMIT);
	looked_up = ERR_REFUSED;
	CHECK(own_ops.check(&route, &cause) == ERR_REFUSED);
	looked_up = ERR_NONE;
	CHECK(!own_ops.check(&route, &cause) && !strcmp(noted(), "relay 8 "));
	way->relays[0].has_shaken_hands = false;
	REFUSES(own_ops.check(&route, &cause), ERR_LIMIT,
		"no handshake with 192.0.2.1:7 in 17 seconds; check the Endpoint");
	way->relays[0].was_answered = true;
	REFUSES(own_ops.check(&route, &cause), ERR_LIMIT, "check the PresharedKey");
	way->relays[0].send_error = EPERM;
	REFUSES(own_ops.check(&route, &cause), ERR_LIMIT,
		"cannot send to 192.0.2.1:7: Operation not");
	CHECK(FAILING("event_add", EIO, own_ops.check(&route, &cause)) == ERR_SYS);
	failing = "relay";
	way->relays[0].batch = NULL;
	REFUSES(own_ops.check(&route, &cause), ERR_SYS, "cannot start the relay");
	seconds = 0;
	(void)WATCHED((own_ops.linger(&route), 0));
	CHECK(seconds == 9 + (PATH_LINGER_MS + 8999) / 9000 * 9);

	struct dial dial = { &route, .addresses = { 1, { { 4, { 12 } } } } };

	CHECK(own_ops.dial(&dial, &cause, NULL, NULL) == ERR_REFUSED);
	dial.race.started = 1;
	CHECK(own_ops.dial(&dial, &cause, NULL, NULL) == ERR_SHORT);
}
