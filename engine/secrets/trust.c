#include "secrets/trust.h"

#include "base/fd.h"
#include "secrets/pem.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_PEM_BYTES = 4 << 20 };

const char *variables_value(const struct strings *variables, const char *name)
{
	for (size_t i = 0; i < variables->count; i++) {
		struct cursor entry = cursor_of_text(variables->items[i]);

		if (cursor_eat(&entry, name) && cursor_eat(&entry, "="))
			return (const char *)entry.at;
	}
	return NULL;
}

err_t variables_set(struct strings *variables, const char *name, const char *value)
{
	for (size_t i = variables->count; i-- > 0;) {
		struct cursor entry = cursor_of_text(variables->items[i]);

		if (cursor_eat(&entry, name) && cursor_eat(&entry, "="))
			strings_remove(variables, i);
	}
	return strings_addf(variables, "%s=%s", name, value);
}

static MUST_USE err_t read_certificates(const char *path, struct why *why, struct buf *list)
{
	AUTO_BUF struct buf text = { .secret = true }; /* such files often hold a key too */
	const size_t before = list->len;
	const err_t err = fd_read_file(AT_FDCWD, path, MAX_PEM_BYTES, &text);

	if (err == ERR_SYS)
		return FAIL_SYS(why, "cannot read the certificates in %s", path);
	if (err != ERR_NONE || list->len + text.len > MAX_PEM_BYTES)
		return FAIL(why, ERR_LIMIT, "%s brings the certificates to over 4 MiB", path);
	if (pem_read_certificates(buf_view(&text), list) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "a certificate in %s is damaged", path);
	if (list->len == before)
		return FAIL(why, ERR_SYNTAX,
			    "%s holds no PEM certificate; `openssl x509 -inform der` converts DER",
			    path);
	return ERR_NONE;
}

err_t trust_read(struct trust *trust, const struct strings *ca_files, struct why *why)
{
	static const char *const bundles[] = {
		"/etc/ssl/certs/ca-certificates.crt",
		"/etc/pki/tls/certs/ca-bundle.crt",
		"/etc/ssl/ca-bundle.pem",
		"/etc/ssl/cert.pem",
	};

	for (size_t i = 0; i < ca_files->count; i++)
		TRY(read_certificates(ca_files->items[i], why, &trust->added));
	for (size_t i = 0; i < COUNT_OF(bundles); i++)
		if (realpath(bundles[i], trust->system_path))
			return read_certificates(trust->system_path, why, &trust->system);
	trust->system_path[0] = '\0';
	return ERR_NONE;
}

static struct trust_file *add_file(struct trust *trust, const char *folder, const char *name)
{
	struct trust_file *file = &trust->files[trust->file_count++];
	const int len = snprintf(file->path, sizeof file->path, "%s%s", folder, name);

	file->content.failed = len < 0 || (size_t)len >= sizeof file->path;
	return file;
}

/* Java reads no variable of its own for this, and no PEM. */
static MUST_USE err_t point_java_at(const char *store, struct strings *variables)
{
	AUTO_BUF struct buf options = { 0 };
	const char *earlier = variables_value(variables, "JAVA_TOOL_OPTIONS");

	if (earlier)
		buf_addf(&options, "%s ", earlier);
	buf_addf(&options, strchr(store, ' ') ? "\"%s%s\"" : "%s%s",
		 "-Djavax.net.ssl.trustStore=", store);
	TRY(buf_status(&options));
	return variables_set(variables, "JAVA_TOOL_OPTIONS", buf_text(&options));
}

static MUST_USE err_t point_clients_at(const char *added, const char *all,
				       struct strings *variables)
{
	/* The first add to a client's own roots; the rest replace them, and so need every root. */
	static const char *const adding[] = { "NODE_EXTRA_CA_CERTS", "DENO_CERT" };
	static const char *const replacing[] = {
		"SSL_CERT_FILE",      "CURL_CA_BUNDLE",
		"REQUESTS_CA_BUNDLE", "PIP_CERT",
		"GIT_SSL_CAINFO",     "CARGO_HTTP_CAINFO",
		"AWS_CA_BUNDLE",      "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
		"npm_config_cafile",
	};

	for (size_t i = 0; i < COUNT_OF(adding); i++)
		TRY(variables_set(variables, adding[i], added));
	for (size_t i = 0; i < COUNT_OF(replacing); i++)
		TRY(variables_set(variables, replacing[i], all));
	return ERR_NONE;
}

err_t trust_equip(struct trust *trust, struct cursor authority, const char *folder,
		  struct strings *variables)
{
	AUTO_BUF struct buf every = { 0 };
	struct trust_file *added = add_file(trust, folder, "/ca.pem");
	struct trust_file *all = add_file(trust, folder, "/bundle.pem");
	struct trust_file *java = add_file(trust, folder, "/java.p12");

	buf_add_cursor(&every, authority);
	buf_add_cursor(&every, buf_view(&trust->added));
	pem_write_certificates(buf_view(&every), &added->content);
	buf_add_cursor(&every, buf_view(&trust->system));
	TRY(buf_status(&every));
	pem_write_certificates(buf_view(&every), &all->content);
	trust_write_java_store(buf_view(&every), &java->content);
	if (trust->system_path[0]) {
		struct trust_file *cover = add_file(trust, trust->system_path, "");

		buf_add_cursor(&cover->content, buf_view(&all->content));
	}
	for (size_t i = 0; i < trust->file_count; i++)
		TRY(buf_status(&trust->files[i].content));
	TRY(point_clients_at(added->path, all->path, variables));
	return point_java_at(java->path, variables);
}

void trust_fini(struct trust *trust)
{
	buf_fini(&trust->system);
	buf_fini(&trust->added);
	for (size_t i = 0; i < trust->file_count; i++)
		buf_fini(&trust->files[i].content);
}
