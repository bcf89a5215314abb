#include "cli/image_pull.h"

#include "base/say.h"
#include "image/cache.h"
#include "image/pull.h"
#include "job/variables.h"
#include "secrets/pem.h"
#include "secrets/trust.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* libcurl's file replaces the system's roots, and --ca adds to them. */
static err_t write_roots(const struct strings *ca_files, struct why *why, int *out)
{
	__attribute__((cleanup(trust_fini))) struct trust trust = { 0 };
	AUTO_BUF struct buf text = { 0 };

	TRY(trust_read(&trust, ca_files, why));
	pem_write_certificates(buf_view(&trust.added), &text);
	pem_write_certificates(buf_view(&trust.system), &text);
	*out = memfd_create("roots", MFD_CLOEXEC);
	if (*out < 0 || buf_status(&text) || fd_write_all(*out, buf_view(&text)))
		return FAIL_SYS(why, "cannot gather the certificates of --ca");
	return ERR_NONE;
}

static err_t pull(struct https_route route, int cache, const struct reference *name,
		  struct unpack_budget budget, struct why *why, char digest[IMAGE_DIGEST_SIZE])
{
	AUTO_FD int roots = -1;
	char roots_file[32];

	if (route.policy->ca_files.count > 0) {
		TRY(write_roots(&route.policy->ca_files, why, &roots));
		(void)snprintf(roots_file, sizeof roots_file, "/proc/self/fd/%d", roots);
		route.roots_file = roots_file;
	}
	say("pulling %s", name->text);
	return image_pull(cache, name, &route, budget, why, digest);
}

/* The command lists only the few policy flags that a pull obeys, as its own. */
static err_t read_policy(const struct arguments *arguments, struct why *why, struct policy **out)
{
	const struct policy_flag *flag;

	for (size_t i = 0; (flag = policy_flag_at(i)); i++)
		for (size_t j = 0; j < arguments->flag_count; j++)
			if (!strcmp(arguments->flags[j].name, flag->name))
				arguments->flags[j].policy_flag = flag;
	TRY(arguments_policy(arguments, POLICY_GUARDED, WALL_FILES, why, out));
	return variables_take_password(*out, why);
}

err_t image_pull_by_flags(const struct arguments *arguments, int cache,
			  const struct reference *name, struct unpack_budget budget,
			  struct why *why, char digest[IMAGE_DIGEST_SIZE])
{
	AUTO_POLICY struct policy *policy = NULL;
	const char *proxy = variables_find_proxy();

	if (read_policy(arguments, why, &policy) != ERR_NONE)
		return ERR_SYNTAX;
	if (proxy && policy->path.kind == PATH_DIRECT)
		say("%.*s is set, but no path was chosen, so the pull goes direct; to use that "
		    "proxy, pass --proxy",
		    (int)strcspn(proxy, "="), proxy);
	return pull((struct https_route){ policy, policy->path.user, policy->path.password, NULL,
					  NULL },
		    cache, name, budget, why, digest);
}

static err_t serve_box(struct why *why, struct buf *requests)
{
	AUTO_BUF struct buf order = { .secret = true };
	AUTO_POLICY struct policy *policy = NULL;
	AUTO_FD int cache = -1;
	const char *state, *given, *user, *password;
	struct reference name;
	char digest[IMAGE_DIGEST_SIZE];

	if (fd_read_all(STDIN_FILENO, 2 * (size_t)POLICY_MAX_FILE_BYTES, &order) != ERR_NONE)
		return FAIL_SYS(why, "cannot read what to pull");

	struct cursor in = buf_view(&order);

	if (cursor_string(&in, &state) || cursor_string(&in, &given) || cursor_string(&in, &user) ||
	    cursor_string(&in, &password))
		return FAIL(why, ERR_SYNTAX, "this is for boxes; run `postern image pull` instead");
	TRY(policy_load_effective(in, why, &policy));
	TRY(reference_parse(given, why, &name));
	TRY(image_cache_open(state, why, &cache));
	TRY(pull((struct https_route){ policy, user, password, NULL, requests }, cache, &name,
		 UNPACK_DEFAULT_BUDGET, why, digest));
	if (requests->failed)
		return FAIL_MEMORY(why);
	return image_cache_name(cache, &name, digest, why);
}

int image_pull_for_box(void)
{
	AUTO_BUF struct buf requests = { 0 }, answer = { 0 };
	struct why why;
	const err_t err = serve_box(&why, &requests);

	buf_add_string(&answer, err == ERR_NONE ? "" : why.text);
	if (!requests.failed)
		buf_add_cursor(&answer, buf_view(&requests));
	if (buf_status(&answer) || fd_write_all(STDOUT_FILENO, buf_view(&answer)))
		return EXIT_BROKEN;
	return image_exit_code(err);
}

int image_exit_code(err_t err)
{
	if (err == ERR_NONE)
		return 0;
	if (err == ERR_SYS || err == ERR_MEMORY)
		return EXIT_BROKEN;
	return err == ERR_CLOSED ? EXIT_NO_PATH : EXIT_USAGE;
}
