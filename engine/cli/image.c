#include "base/say.h"
#include "base/text.h"
#include "base/tree.h"
#include "cli/image_pull.h"
#include "image/cache.h"
#include "image/import.h"
#include "image/kernel/kernel.h"
#include "job/state.h"
#include "policy/settings/setting.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_SIZE_BYTES = 32 };

struct request {
	const struct arguments *arguments;
	const char *operand;
	int cache;
	struct why *why;
};

static err_t read_budget(const struct request *request, struct unpack_budget *out)
{
	const char *bytes = arguments_value(request->arguments, "max-bytes");
	const char *entries = arguments_value(request->arguments, "max-entries");

	*out = UNPACK_DEFAULT_BUDGET;
	if (bytes && size_parse(cursor_of_text(bytes), request->why, &out->max_bytes) != ERR_NONE)
		return FAIL(request->why, ERR_SYNTAX, "--max-bytes: %s", request->why->text);
	if (entries && cursor_decimal(cursor_of_text(entries), UINT32_MAX, &out->max_entries))
		return FAIL(request->why, ERR_SYNTAX, "--max-entries takes a whole number");
	return ERR_NONE;
}

static err_t print(const struct request *request, const struct buf *text)
{
	if (buf_status(text) != ERR_NONE || fd_write_all(STDOUT_FILENO, buf_view(text)) != ERR_NONE)
		return FAIL_SYS(request->why, "cannot print");
	return ERR_NONE;
}

static err_t name_and_print(const struct request *request, const struct reference *name,
			    const char *digest)
{
	AUTO_BUF struct buf line = { 0 };

	TRY(image_cache_name(request->cache, name, digest, request->why));
	buf_addf(&line, "%s\n", digest);
	return print(request, &line);
}

static err_t pull(const struct request *request)
{
	struct unpack_budget budget;
	struct reference name;
	char digest[IMAGE_DIGEST_SIZE];

	if (image_digest_is_valid(request->operand))
		return FAIL(request->why, ERR_SYNTAX, "say where to pull it from, as NAME@%s",
			    request->operand);
	TRY(reference_parse(request->operand, request->why, &name));
	TRY(read_budget(request, &budget));
	TRY(image_pull_by_flags(request->arguments, request->cache, &name, budget, request->why,
				digest));
	return name_and_print(request, &name, digest);
}

static err_t import(const struct request *request)
{
	const char *given = arguments_value(request->arguments, "name");
	struct unpack_budget budget;
	struct reference name;
	char digest[IMAGE_DIGEST_SIZE];

	if (!given)
		return FAIL(request->why, ERR_SYNTAX, "the image needs a name; add --name REF");
	TRY(reference_parse(given, request->why, &name));
	if (*name.digest)
		return FAIL(request->why, ERR_SYNTAX,
			    "an image's digest cannot be chosen; give --name a tag instead");
	TRY(read_budget(request, &budget));
	TRY(image_import(request->cache, request->operand, &name, budget, request->why, digest));
	return name_and_print(request, &name, digest);
}

static uint64_t size_of(int cache, const char *digest)
{
	AUTO_BUF struct buf text = { 0 };
	char path[PATH_MAX];
	uint64_t bytes;

	(void)snprintf(path, sizeof path, "%s/" IMAGE_CACHE_SIZE, IMAGE_CACHE_FOLDER_OF(digest));
	if (fd_read_file(cache, path, MAX_SIZE_BYTES, &text) != ERR_NONE ||
	    cursor_decimal(buf_view(&text), UINT64_MAX, &bytes) != ERR_NONE)
		return 0;
	return bytes;
}

static void add_row(const struct request *request, const char *digest, const char *name,
		    struct buf *out)
{
	const uint64_t bytes = size_of(request->cache, digest);
	AUTO_BUF struct buf size = { 0 };

	if (arguments_has(request->arguments, "json")) {
		buf_add_text(out, "{\"name\":");
		text_add_json(out, name);
		buf_addf(out, ",\"digest\":\"%s\",\"bytes\":%" PRIu64 "}\n", digest, bytes);
		return;
	}
	text_add_size(&size, bytes);
	buf_addf(out, "%s %10s  ", digest, buf_text(&size));
	text_add_safe(out, cursor_of_text(*name ? reference_shorten(name) : "(no name)"));
	buf_add_u8(out, '\n');
}

static err_t list(const struct request *request)
{
	AUTO_STRINGS struct strings rows = { 0 };
	AUTO_BUF struct buf text = { 0 };

	TRY(image_cache_list(request->cache, request->why, &rows));
	if (!arguments_has(request->arguments, "json")) {
		if (rows.count == 0)
			say("there are no images; `postern image pull` or `import` adds one");
		else
			buf_addf(&text, "%-*s %10s  NAME\n", IMAGE_DIGEST_SIZE - 1, "DIGEST",
				 "SIZE");
	}
	for (size_t i = 0; i < rows.count; i++) {
		rows.items[i][IMAGE_DIGEST_SIZE - 1] = '\0';
		add_row(request, rows.items[i], rows.items[i] + IMAGE_DIGEST_SIZE, &text);
	}
	return print(request, &text);
}

static err_t remove_image(const struct request *request)
{
	return image_cache_remove(request->cache, request->operand, request->why);
}

static err_t download_kernel(const struct request *request, const char *path)
{
	if (arguments_has(request->arguments, "from"))
		return FAIL(request->why, ERR_SYNTAX, "give --from or --download, not both");

	AUTO_FD int folder = tree_make(AT_FDCWD, path, ACCESSPERMS) == ERR_NONE
				     ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
				     : -1;

	if (folder < 0)
		return FAIL_SYS(request->why, "cannot open the folder %s", path);
	return kernel_download(folder, request->why);
}

static err_t prepare_kernel(const struct request *request)
{
	const struct arguments *arguments = request->arguments;
	AUTO_STRINGS struct strings from = { 0 };
	char version[NAME_MAX + 1];

	if (arguments_has(arguments, "download"))
		return download_kernel(request, arguments_value(arguments, "download"));
	for (size_t i = 0; i < arguments->flag_count; i++)
		if (strings_add(&from, arguments->flags[i].value) != ERR_NONE)
			return FAIL_MEMORY(request->why);
	TRY(kernel_prepare(request->cache, &from, request->why, version));
	say("the guest kernel is now %s", version);
	return ERR_NONE;
}

static const struct action {
	const char *name, *operand;
	const char *flags[9];
	err_t (*run)(const struct request *request);
} actions[] = {
	{ "pull",
	  "REF",
	  { "policy", "no-config", "proxy", "via", "ca", "allow-private", "max-bytes",
	    "max-entries" },
	  pull },
	{ "import", "PATH", { "name", "max-bytes", "max-entries" }, import },
	{ "ls", NULL, { "json" }, list },
	{ "rm", "REF", { NULL }, remove_image },
	{ "kernel", NULL, { "from", "download" }, prepare_kernel },
};

static bool takes(const struct action *action, const char *flag)
{
	for (const char *const *name = action->flags; *name; name++)
		if (!strcmp(*name, flag))
			return true;
	return false;
}

static err_t choose(const struct arguments *arguments, struct why *why, const struct action **out)
{
	const struct action *action = actions;

	while (strcmp(action->name, arguments->operands[0]) != 0)
		if (++action == actions + COUNT_OF(actions))
			return FAIL(why, ERR_SYNTAX,
				    "there is no `image %s`; choose pull, import, ls, rm or kernel",
				    arguments->operands[0]);
	if (action->operand && arguments->operand_count < 2)
		return FAIL(why, ERR_SYNTAX, "`image %s` needs its %s", action->name,
			    action->operand);
	if (!action->operand && arguments->operand_count > 1)
		return FAIL(why, ERR_SYNTAX, "\"%s\" is one argument too many",
			    arguments->operands[1]);
	for (size_t i = 0; i < arguments->flag_count; i++)
		if (!takes(action, arguments->flags[i].name))
			return FAIL(why, ERR_SYNTAX, "`image %s` takes no --%s", action->name,
				    arguments->flags[i].name);
	*out = action;
	return ERR_NONE;
}

static err_t act(const struct arguments *arguments, struct why *why)
{
	const struct action *action;
	AUTO_FD int cache = -1;
	char state[PATH_MAX];

	TRY(choose(arguments, why, &action));
	TRY(state_folder(why, state));
	TRY(image_cache_open(state, why, &cache));
	return action->run(&(struct request){ arguments, arguments->operands[1], cache, why });
}

static int run(const struct arguments *arguments)
{
	struct why why;
	const err_t err = act(arguments, &why);

	return err == ERR_NONE ? 0 : say_why(&why, image_exit_code(err));
}

const struct command command_image = {
	.usage = "pull REF | import PATH | ls | rm REF | kernel [options]",
	.description =
		"Keeps the images that `postern box --image` starts from. `pull` fetches\n"
		"one; `import` takes an OCI layout, a `docker save` archive or a root folder.\n"
		"`kernel` prepares the distribution's kernel for --wall vm, and installs "
		"nothing.\n",
	.examples = "  postern image pull python:3.12-slim\n"
		    "  postern image import tools.tar --name tools:1\n"
		    "  postern image kernel\n",
	.flags = OWN_FLAGS(
		{ "policy", "FILE", "pull: obey its path, deny rules and allow_private", 0 },
		{ "no-config", NULL, "pull: read neither config.toml nor postern.toml", 0 },
		{ "proxy", "URL", "pull: go through a socks5://, socks5h:// or http:// proxy", 0 },
		{ "via", "NAME", "pull: go through a path of the policy file", 0 },
		{ "ca", "FILE", "pull: trust these roots too", 0 },
		{ "allow-private", "RULE", "pull: let the registry send us to these private hosts",
		  0 },
		{ "name", "REF", "import: what to call the image", 0 },
		{ "max-bytes", "SIZE", "pull, import: unpack at most this much (32GiB)", 0 },
		{ "max-entries", "N", "pull, import: and this many entries (2000000)", 0 },
		{ "json", NULL, "ls: print an object a line", 0 },
		{ "from", "PATH", "kernel: use this .deb file, or a folder of them", 0 },
		{ "download", "DIR", "kernel: only download the packages, for --from", 0 }),
	.min_operands = 1,
	.max_operands = 2,
	.run = run,
};
