/* The supervisor's share: reading the file, hiding it, and naming its peers in the record. */
#include "base/fd.h"
#include "base/say.h"
#include "base/text.h"
#include "path/protocol.h"
#include "record/fields.h"
#include "wireguard/config.h"
#include "wireguard/wireguard.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(sizeof(struct path) + sizeof(uint64_t) + sizeof(struct wireguard) <=
		       PATH_MAX_MESSAGE_BYTES,
	       "the path's set-up must fit its channel");

struct part {
	struct wireguard *config;
	uint64_t wait_seconds;
	struct search_list search;
};

static err_t expand_home(const char *name, struct why *why, struct buf *out)
{
	const char *home = strncmp(name, "~/", 2) == 0 ? state_home() : NULL;

	buf_addf(out, "%s%s", home ?: "", name + (home != NULL));
	return out->failed ? FAIL_MEMORY(why) : ERR_NONE;
}

/* Those of paths that were not chosen hold keys too. */
static err_t hide_files(struct policy *policy, struct why *why)
{
	for (size_t i = 0; i < policy->wireguard_files.count; i++) {
		AUTO_BUF struct buf file = { 0 };

		TRY(expand_home(policy->wireguard_files.items[i], why, &file));
		if (access(buf_text(&file), F_OK) < 0 &&
		    (errno == ENOENT || errno == ENOTDIR || errno == EACCES))
			continue;
		if (strings_add(&policy->password_files, buf_text(&file)) != ERR_NONE)
			return FAIL_MEMORY(why);
	}
	return ERR_NONE;
}

/* The job inherits these. A pipe is empty once we have read it, but a file can be read again. */
static bool is_standard_stream(const char *path)
{
	struct stat file, stream;

	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fstat(fd, &stream) == 0 && S_ISREG(stream.st_mode) && stat(path, &file) == 0 &&
		    file.st_dev == stream.st_dev && file.st_ino == stream.st_ino)
			return true;
	return false;
}

static err_t read_file(const char *name, struct why *why, struct wireguard **out)
{
	AUTO_BUF struct buf file = { 0 };
	AUTO_BUF struct buf text = { .secret = true };

	TRY(expand_home(name, why, &file));
	if (is_standard_stream(buf_text(&file)))
		return FAIL(why, ERR_REFUSED,
			    "%s is a standard stream, from which the job could read its keys; name "
			    "the file, and do not redirect it",
			    name);

	const err_t err = fd_read_file(AT_FDCWD, buf_text(&file), WIREGUARD_MAX_FILE_BYTES, &text);

	if (err == ERR_LIMIT)
		return FAIL(why, err, "%s is over 1 MiB; is it a wg-quick file?", name);
	if (err != ERR_NONE)
		return FAIL_SYS(why, "cannot read the WireGuard file %s", name);
	return wireguard_read(name, buf_view(&text), why, out);
}

static err_t settle_dns(struct wireguard *config, const struct path *path, struct why *why)
{
	static const char or_local[] =
		"or resolve names on this machine with dns = \"local\" in a policy's [paths.NAME]";

	if (path->local_dns)
		return ERR_NONE;
	if (config->names.servers.count == 0)
		return FAIL(why, ERR_REFUSED,
			    "%s names no DNS server; add DNS = ADDRESS under [Interface], %s",
			    path->wireguard, or_local);
	if (wireguard_keep_routed(config, &config->names.servers, why) != ERR_NONE)
		return FAIL(why, ERR_REFUSED, "%s:%u: DNS: %s; name a server that it reaches, %s",
			    path->wireguard, config->dns_line, why->text, or_local);
	return ERR_NONE;
}

static void give_notices(const struct wireguard *config, const char *name)
{
	AUTO_BUF struct buf commands = { 0 };
	AUTO_BUF struct buf others = { 0 };

	wireguard_add_notice(config, true, &commands);
	wireguard_add_notice(config, false, &others);
	if (commands.len > 0)
		say("%s: the commands of %s are never run", name, buf_text(&commands));
	if (others.len > 0)
		say("%s: not used, since the tunnel has a network of its own: %s", name,
		    buf_text(&others));
}

static err_t list_search_domains(struct part *part, struct why *why)
{
	const struct name_service *names = &part->config->names;

	part->search.ndots = 1;
	for (size_t i = 0; i < names->search_count; i++)
		if (strings_add(&part->search.domains, names->search[i]) != ERR_NONE)
			return FAIL_MEMORY(why);
	return ERR_NONE;
}

static err_t read_part(struct job_context *context, struct why *why, void **self)
{
	const struct path *path = &context->policy->path;

	TRY(hide_files(context->request->policy, why));
	if (path->kind != PATH_WIREGUARD)
		return ERR_NONE;

	struct part *part = *self = calloc(1, sizeof *part);

	if (!part)
		return FAIL_MEMORY(why);
	part->wait_seconds = context->policy->limits.handshake_seconds;
	TRY(read_file(path->wireguard, why, &part->config));
	TRY(settle_dns(part->config, path, why));
	TRY(list_search_domains(part, why));
	context->search = path->local_dns ? NULL : &part->search;
	if (!context->request->json)
		give_notices(part->config, path->wireguard);
	context->path_program = "postern-wireguard";
	return ERR_NONE;
}

static void set_up_path(void *self, struct buf *setup)
{
	struct part *part = self;

	buf_add_u64(setup, part->wait_seconds);
	buf_add(setup, part->config, sizeof *part->config);
	wireguard_wipe_keys(part->config);
}

static void describe(void *self, struct buf *fields)
{
	const struct wireguard *config = ((const struct part *)self)->config;
	AUTO_STRINGS struct strings keys = { 0 };
	AUTO_STRINGS struct strings endpoints = { 0 };

	for (const struct peer *peer = config->peers; peer < config->peers + config->peer_count;
	     peer++) {
		AUTO_BUF struct buf key = { 0 };
		char endpoint[DESTINATION_TEXT_SIZE] = "";

		text_add_base64(&key, cursor_of(peer->public_key, sizeof peer->public_key));
		if (peer->endpoint.port)
			destination_format(&peer->endpoint, endpoint);
		fields->failed |= key.failed || strings_add(&keys, buf_text(&key)) != ERR_NONE ||
				  strings_add(&endpoints, endpoint) != ERR_NONE;
	}
	fields_list(fields, "peer_keys", &keys);
	fields_list(fields, "peer_endpoints", &endpoints);
}

static void free_part(void *self, UNUSED int exit_code)
{
	struct part *part = self;

	wireguard_free(part->config);
	strings_fini(&part->search.domains);
	free(self);
}

const struct job_part wireguard_part = {
	.read = read_part, .set_up_path = set_up_path, .describe = describe, .free = free_part
};
