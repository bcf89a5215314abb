/* Layers as they are applied, the unpacker's confinement, and the checks on an image's parts. */
#include "base/files.h"
#include "image/assemble.h"
#include "image/stream.h"
#include "tests/support/trial/kit.h"

#include <archive.h>
#include <archive_entry.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

err_t __real_layer_apply(int archive, enum unpack_kind kind, int root, struct unpack_budget *budget,
			 struct why *why, char *digest);

static struct unpack_budget budget;
static char digest[IMAGE_DIGEST_SIZE];
static enum unpack_kind kind = UNPACK_LAYER;

/* Of words such as "folder/", "file=text", "link>target", "hard<target" and "pipe|". */
static int archive_of(const char *words)
{
	struct archive *archive = archive_write_new();
	const int fd = memfd_create("layer", MFD_CLOEXEC);

	CHECK(!archive_write_set_format_gnutar(archive));
	CHECK(!archive_write_set_bytes_in_last_block(archive, 1) &&
	      !archive_write_open_fd(archive, fd));
	for (char *rest = (char *)text_for("%s", words), *word; (word = strsep(&rest, " "));) {
		struct archive_entry *entry = archive_entry_new();
		char *value = word + strcspn(word, "=><|");
		const char sign = *value;

		*value++ = '\0';
		archive_entry_set_pathname(entry, word);
		archive_entry_set_mtime(entry, 7, 0);
		archive_entry_set_mode(entry, 07051 | (sign == '>'   ? AE_IFLNK
						       : sign == '|' ? AE_IFIFO
						       : sign        ? AE_IFREG
								     : AE_IFDIR));
		archive_entry_set_size(entry, sign == '=' ? (long)strlen(value) : 0);
		if (sign == '>' || sign == '<')
			(sign == '>' ? archive_entry_set_symlink
				     : archive_entry_set_hardlink)(entry, value);
		CHECK(!archive_write_header(archive, entry));
		CHECK(sign != '=' || archive_write_data(archive, value, strlen(value)) >= 0);
		archive_entry_free(entry);
	}
	CHECK(!archive_write_free(archive) && lseek(fd, 0, SEEK_SET) == 0);
	return fd;
}

static int fresh_root(void)
{
	CHECK(!tree_remove(AT_FDCWD, "/r") && !mkdir("/r", 0755));
	budget = UNPACK_DEFAULT_BUDGET;
	(void)umask(0);
	return open("/r", O_RDONLY | O_CLOEXEC);
}

static err_t apply(int root, int archive)
{
	return __real_layer_apply(archive, kind, root, &budget, &cause, digest);
}

static void note_tree(const char *folder) // NOLINT(misc-no-recursion): the rows are shallow.
{
	AUTO_STRINGS struct strings names = { 0 };
	struct stat status;

	CHECK(!tree_list_names(AT_FDCWD, folder, &names));
	for (size_t i = 0; i < names.count; i++) {
		char path[256];

		(void)snprintf(path, sizeof path, "%s/%s", folder, names.items[i]);
		CHECK(lstat(path, &status) == 0);
		note("%s%s ", path + strlen("/r/"),
		     S_ISDIR(status.st_mode)   ? "/"
		     : S_ISLNK(status.st_mode) ? text_for(">%s", target_of(path))
					       : text_for("=%s", text_of(path)));
		if (S_ISDIR(status.st_mode))
			note_tree(path);
	}
}

TRIAL(layer, each_entry_has_its_effect_on_what_lies_below, .machine = true)
{
	static const char *const rows[][3] = {
		{ "a/x=1 b=1 c/x=1 d=1 e>a", "./ a/ b/ /c=2 d| .//e=2", "a/ a/x=1 b/ c=2 e=2 " },
		{ "a/x=1 l>/a", "l/b/c/y=2 h</l/x", "a/ a/b/ a/b/c/ a/b/c/y=2 a/x=1 h=1 l>/a " },
		{ "a/x=1 b=1 c=1 f=1",
		  "c=2 .wh.a= .wh.b= .wh.c= .wh.no= no/.wh.x= f/.wh.x=", "c=2 f=1 " },
		{ "a/b/x=1 a/c/x=1 a/y=1 z=1", "a/b/n=2 a/.wh..wh..opq=", "a/ a/b/ a/b/n=2 z=1 " },
		{ "a/b/x=1 a/y=1 l>a/b", "l/n>x .wh.a=", "a/ a/b/ a/b/n>x l>a/b " },
		{ "a/x=1 l>a", "a/ a/ .wh.a= .wh.l=", "a/ " },
		{ "./", ".wh..wh.plnk/x=1 a/.wh.b/x=1 a.wh./x=1", "a.wh./ a.wh./x=1 " },
		{ "./", "a/../b=", "!\"a/../b\": a path in an image may not hold" },
		{ "./", "h<../x", "!may not hold" },
		{ "./", ".wh.=", "!names no entry" },
		{ "./", ".wh..=", "!names no entry" },
		{ "./", ".wh...=", "!names no entry" },
		{ "./", "h<none", "!hard link to \"none\", which is no file" },
		{ "f=", "h<f/x", "!which is no file" },
		{ "a/", "h<a", "!which is no file" },
		{ "l>none", "l/x=", "!a link to nothing" },
		{ "f=", "f/x=", "!Not a directory" },
		{ "l>l", "l/x=", "!Too many levels" },
		{ "l>l", "l/.wh.x=", "!Too many levels" },
	};

	for (trial_row = 0; trial_row < COUNT_OF(rows); trial_row++) {
		const char *const *row = rows[trial_row];
		const int root = fresh_root(), archive = archive_of(row[1]);

		CHECK(!apply(root, archive_of(row[0])));
		if (*row[2] == '!') {
			REFUSES(apply(root, archive), ERR_SYNTAX, row[2] + 1);
			continue;
		}
		CHECK(!WATCHED(apply(root, archive)));
		note_tree("/r");
		CHECK_NOTED(row[2]);
	}
	kind = UNPACK_TAR;
	CHECK(!apply(fresh_root(), archive_of(".wh.a/.wh.b=1")) &&
	      *text_of("/r/.wh.a/.wh.b") == '1');
}

TRIAL(layer, modes_and_times_are_kept_or_it_fails, .machine = true, .sweeps = true,
      .only = "openat,mkdirat,fchmodat,symlinkat,linkat,utimensat,ftruncate,write,fstat,fstatat,"
	      "unlinkat,lseek,calloc",
      .survived = "utimensat .,lseek", .unexplained = "calloc")
{
	const int root = fresh_root();
	const int archive = archive_of("old/ a/ a/b/f=x l>a h<a/b/f .wh.old= .wh.gone=");
	struct stat link;

	lay_out("/r/old/x /r/gone");
	if (!SUCCEEDS(apply(root, archive)))
		return;
	CHECK(status_of("/r/a").st_mode == 041751 && status_of("/r/old").st_mode == 041751);
	CHECK(status_of("/r/h").st_mode == 0101651 && status_of("/r/a/b").st_mode == 040755);
	CHECK(!lstat("/r/l", &link) && link.st_mtime == 7 && status_of("/r/h").st_mtime == 7);
	CHECK(trial_struck("utimensat") || status_of("/r/a").st_mtime == 7);
	CHECK(!strcmp(text_of("/r/h"), "x") && !strcmp(names_in("/r"), "a h l old"));
}

static err_t apply_within(const char *words, uint64_t bytes, uint64_t entries)
{
	const int root = fresh_root();

	lay_out("/r/old/x");
	budget = (struct unpack_budget){ bytes + 100, entries + 10, 100, 10 };
	return apply(root, archive_of(words));
}

TRIAL(layer, limits_are_exact_and_damage_is_named, .machine = true)
{
	char whole[IMAGE_DIGEST_SIZE];
	uint64_t bytes;

	CHECK(!apply_within("a/b=x", 2048, 2) && budget.bytes == 2148 && budget.entries == 12);
	CHECK(apply_within("a/b=x", 2047, 2) == ERR_LIMIT && strstr(cause.text, "2147 bytes"));
	CHECK(apply_within("a/b=x", 2048, 1) == ERR_LIMIT && strstr(cause.text, "11 entries"));
	CHECK(!apply_within("old/.wh..wh..opq=", 2048, 2));
	CHECK(apply_within("old/.wh..wh..opq=", 2048, 1) == ERR_LIMIT);
	CHECK(!apply_within(text_for("%sf=", run_of("d/", 128)), 9999, 999));
	CHECK(apply_within(text_for("%sf=", run_of("d/", 129)), 9999, 999) == ERR_LIMIT);
	CHECK_SAID("more than 128 folders deep");
	CHECK(!apply_within(text_for("%sf=", run_of("/", PATH_MAX - 2)), 9999, 999));
	CHECK(apply_within(text_for("%sf=", run_of("/", PATH_MAX - 1)), 9999, 999) == ERR_LIMIT);
	CHECK(apply_within(text_for("%s=", run_of("f", 256)), 9999, 999) == ERR_SYNTAX);
	for (int row = 0; row < 2; row++) {
		const int root = fresh_root();

		lay_out(text_for("/r/%s", run_of("d/", 128)));
		CHECK(apply(root,
			    archive_of(text_for("%s%s", run_of("d/", 127), row ? "d/e/" : "e/"))) ==
		      (row ? ERR_LIMIT : ERR_NONE));
	}

	const int archive = archive_of(text_for("f=%s", run_of("x", 600)));

	CHECK(!ftruncate(archive, 1 << 20) && !apply(fresh_root(), archive));
	CHECK(!lseek(archive, 0, SEEK_SET) && !image_digest_of_file(archive, whole, &bytes));
	CHECK(!strcmp(digest, whole) && budget.bytes == 1 << 20);
	for (int row = 0; row < 2; row++) {
		const int root = fresh_root();

		CHECK(!ftruncate(archive, row ? 100 : 1000) && !lseek(archive, 0, SEEK_SET));
		REFUSES(apply(root, archive), ERR_SYNTAX, "the archive is damaged");
		CHECK(budget.bytes == (row ? 0 : 600));
	}
}

static enum { BEHAVES, REFUSES_IT, DIES, RAMBLES, HAS_LAYER } unpacker;

STAND_IN(err_t, layer_apply, int archive, UNUSED enum unpack_kind given, int root,
	 struct unpack_budget *left, struct why *why, char *out)
{
	int dies;

	if (unpacker == HAS_LAYER)
		return __real_layer_apply(archive, given, root, left, why, out);
	CHECK(archive == 0 && root == 2 && fcntl(3, F_GETFD) < 0 && is_open_at(root, "/root"));
	CHECK(umask(0) == 0 && !own_capabilities().permitted && prctl(PR_GET_SECCOMP) == 2);
	CHECK(!prctl(PR_GET_PDEATHSIG, &dies) && dies == SIGKILL);
	CHECK(!*(bool *)trial_shared() || (mkfifo("/root/p", 0600) < 0 && mkdir("/x", 0700) < 0));
	if (unpacker == DIES)
		trial_exit(0);
	*left = (struct unpack_budget){ 0, 0, 5, 6 };
	memset(out, 'd', IMAGE_DIGEST_SIZE);
	memset(why, 'w', sizeof *why);
	return (err_t[]){ ERR_NONE, ERR_CLOSED, ERR_NONE, (err_t)(ERR_CLOSED + 1) }[unpacker];
}

/* The unpacker uses that number for a folder. */
static void lend_standard_error(void)
{
	trial_vacate(STDERR_FILENO);
	CHECK(open("/dev/null", O_WRONLY) == STDERR_FILENO);
}

TRIAL(layer, the_unpacker_is_confined_and_not_trusted, .machine = true, .probes = "fcntl")
{
	static const char *const calls[] = { "fchmodat", "pipe2",       "clone",
					     "chroot",   "close_range", "fchdir",
					     "dup2",     "dup2#2",      "open /root" };
	const int jail = fresh_root(), archive = archive_of("./");

	lend_standard_error();
	*(bool *)trial_shared() = syscall(SYS_landlock_create_ruleset, NULL, 0, 1) > 0;
	CHECK(FAILING("mkdirat", EIO, unpack(archive, kind, jail, &budget, &cause, digest)));
	for (size_t i = 0; i < COUNT_OF(calls); i++) {
		CHECK(FAILING(calls[i], EIO, unpack(archive, kind, jail, &budget, &cause, digest)));
		CHECK(*cause.text && budget.bytes == 0 && !rmdir("/r/root"));
	}
	for (unpacker = BEHAVES; unpacker <= RAMBLES; unpacker++) {
		CHECK(WATCHED(unpack(archive, kind, jail, &budget, &cause, digest)) ==
		      ((err_t[]){ ERR_NONE, ERR_CLOSED, ERR_SYS, ERR_SYS }[unpacker]));
		CHECK(unpacker == DIES ? !!strstr(cause.text, "died")
				       : strlen(cause.text) == (unpacker ? sizeof cause - 1 : 0));
	}
	CHECK(budget.bytes == 5 && budget.entries == 6 && budget.max_entries == 2000000);
	CHECK(strlen(digest) == IMAGE_DIGEST_SIZE - 1 && status_of("/r/root").st_mode == 040755);
}

static struct descriptor objects[16];
static size_t object_count;

/* Stores it, and gives the JSON that names it. */
static const char *stored(const char *type, struct cursor bytes)
{
	struct descriptor *object = &objects[object_count++ % COUNT_OF(objects)];

	image_digest_format(digest_of(bytes), object->digest);
	(void)unlink(object->digest);
	CHECK(!tree_write(AT_FDCWD, object->digest, bytes));
	return text_for("{\"mediaType\":\"%s\",\"digest\":\"%s\",\"size\":%zu}", type,
			object->digest, bytes.left);
}

static err_t fetch(struct image_source *self, const struct descriptor *object, bool is_manifest,
		   struct why *why, int *out)
{
	note("%s[%s] ", is_manifest ? "manifest" : "blob", self->label);
	*out = open(object->digest, O_RDONLY | O_CLOEXEC);
	return *out < 0 ? FAIL_SYS(why, "no object") : ERR_NONE;
}

static err_t assemble(const char *top, uint64_t max_bytes)
{
	AUTO_STAGING struct staging staging = NO_STAGING;
	AUTO_FD int cache = -1;

	CHECK(!image_cache_open("/", &cause, &cache));
	CHECK(!staging_begin(cache, (struct unpack_budget){ max_bytes, 9 }, &cause, &staging));
	return (err_t)WATCHED(image_assemble(&(struct image_source){ fetch }, cursor_of_text(top),
					     NULL, &staging, &cause, digest));
}

static const char *manifest_of(const char *layer, const char *unpacked, const char *more)
{
	const char *config = text_for("{\"os\":\"linux\",\"architecture\":\"" IMAGE_ARCHITECTURE
				      "\",\"rootfs\":{\"diff_ids\":[\"%s\"%s]}}",
				      unpacked, more);

	return text_for("{\"schemaVersion\":2,\"config\":%s,\"layers\":[%s]}",
			stored("application/vnd.oci.image.config.v1+json", cursor_of_text(config)),
			layer);
}

TRIAL(layer, each_part_must_be_what_its_digest_says, .machine = true)
{
	AUTO_BUF struct buf tar = { 0 };
	char layer[256], top[1024], twice[128];

	lend_standard_error();
	unpacker = HAS_LAYER;
	CHECK(!fd_read_all(archive_of("f=x"), 9999, &tar));
	(void)snprintf(layer, sizeof layer, "%s",
		       stored("application/vnd.oci.image.layer.v1.tar", buf_view(&tar)));
	(void)snprintf(twice, sizeof twice, ",\"%s\"", objects[0].digest);
	CHECK(assemble(manifest_of(layer, objects[0].digest, twice), 9999) == ERR_SYNTAX);
	CHECK_SAID("the manifest has 1 layers, the configuration 2");
	CHECK(assemble(manifest_of(layer, objects[1].digest, ""), 9999) == ERR_SYNTAX);
	CHECK_SAID("layer 1 unpacks to");
	(void)snprintf(top, sizeof top, "%s", manifest_of(layer, objects[0].digest, ""));
	CHECK(assemble(top, tar.len - 1) == ERR_LIMIT && strstr(cause.text, "its layers take"));
	CHECK(put_text(objects[0].digest, "x") && assemble(top, 9999) == ERR_SYNTAX);
	CHECK_SAID("should have 2048 bytes, but has 1");
	CHECK(!truncate(objects[0].digest, 2048) && assemble(top, 9999) == ERR_SYNTAX);
	CHECK_SAID("was damaged or replaced");
	CHECK(!unlink(objects[0].digest) && assemble(top, 9999) == ERR_SYS && *noted());
	CHECK(!tree_write(AT_FDCWD, objects[0].digest, buf_view(&tar)) && !assemble(top, tar.len));
	CHECK_NOTED("blob[] blob[layer 1 of 1] ");
	CHECK_TEXT(text_of(text_for("/images/%s/root/f", IMAGE_CACHE_FOLDER_OF(digest))), "x");
	for (size_t depth = 1; depth <= 5; depth++) {
		(void)snprintf(top, sizeof top, "{\"schemaVersion\":2,\"manifests\":[%s]}",
			       stored(TYPE_OCI_INDEX, cursor_of_text(top)));
		CHECK(assemble(top, 9999) == (depth < 5 ? ERR_NONE : ERR_LIMIT));
		CHECK(depth == 5 || !strcmp(digest, objects[4].digest));
		CHECK_NOTED(run_of("manifest[] ", MIN(depth, 4)));
	}
	for (int over = 0; over < 2; over++)
		CHECK(assemble(text_for("{\"schemaVersion\":2,\"manifests\":[{\"mediaType\":\"%s\","
					"\"digest\":\"%s\",\"size\":%d}]}",
					TYPE_OCI_INDEX, digest, (4 << 20) + over),
			       9999) == (over ? ERR_LIMIT : ERR_SYNTAX));
}
