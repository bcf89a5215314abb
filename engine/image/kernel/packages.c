#include "base/say.h"
#include "image/helper.h"
#include "image/kernel/kernel.h"

enum { MAX_PACKAGES = 8 };

/* Each depends on the current kernel for virtual machines: Debian's, then Ubuntu's. */
static const char *const leaders[] = {
#ifdef __aarch64__
	"linux-image-cloud-arm64",
#else
	"linux-image-cloud-amd64",
#endif
	"linux-image-virtual",
};

/* The kernel, its modules and their lists may be one package or several: linux-PART-VERSION. */
static bool is_kernel_package(struct cursor name)
{
	struct cursor part;

	return cursor_eat(&name, "linux-") && cursor_until(&name, '-', &part) == ERR_NONE &&
	       name.left > 0 && *name.at >= '0' && *name.at <= '9';
}

static err_t add_dependencies(const char *package, struct why *why, struct strings *packages)
{
	const char *const argv[] = { "apt-cache", "depends", "--important", package, NULL };
	AUTO_BUF struct buf output = { 0 };
	struct cursor lines, line, label;

	TRY(helper_run(argv, "apt", -1, why, &output));
	for (lines = buf_view(&output); cursor_until(&lines, '\n', &line) == ERR_NONE;) {
		char name[NAME_MAX];

		/* The label is "Depends" in the user's language. */
		if (cursor_until(&line, ':', &label) == ERR_NONE &&
		    is_kernel_package(cursor_trim(line)) &&
		    cursor_to_text(cursor_trim(line), sizeof name, name) == ERR_NONE &&
		    !strings_has(packages, name) && strings_add(packages, name) != ERR_NONE)
			return FAIL_MEMORY(why);
	}
	return ERR_NONE;
}

static err_t choose(struct why *why, struct strings *packages)
{
	for (size_t i = 0; i < COUNT_OF(leaders) && packages->count == 0; i++)
		if (add_dependencies(leaders[i], why, packages) == ERR_MEMORY)
			return ERR_MEMORY;
	if (packages->count == 0)
		return FAIL(why, ERR_REFUSED,
			    "apt knows neither %s nor %s. Run `sudo apt-get update`; or, without "
			    "apt, get Debian's cloud kernel package and give it with --from",
			    leaders[0], leaders[1]);
	for (size_t i = 0; i < packages->count && i < MAX_PACKAGES; i++)
		TRY(add_dependencies(packages->items[i], why, packages));
	return ERR_NONE;
}

err_t kernel_download(int folder, struct why *why)
{
	AUTO_STRINGS struct strings packages = { 0 };

	TRY(choose(why, &packages));
	for (size_t i = 0; i < packages.count; i++) {
		const char *const argv[] = { "apt-get", "download", packages.items[i], NULL };
		AUTO_BUF struct buf output = { 0 };

		say("downloading %s", packages.items[i]);
		if (helper_run(argv, "apt", folder, why, &output) != ERR_NONE)
			return FAIL(why, ERR_CLOSED, "%s. `sudo apt-get update` may help",
				    why->text);
	}
	return ERR_NONE;
}
