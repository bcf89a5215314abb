#include "changes/commits/store.h"

#include "base/files.h"
#include "base/replace.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define ABOUT_USER "about-user"
#define EMPTY_TREE_SHA1 "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
#define EMPTY_TREE_SHA256 "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321"

enum { MAX_ALTERNATE_DEPTH = 5, MAX_ALTERNATES_BYTES = 1 << 16 };

/* Nothing but the objects themselves may say what a commit is, or what it leads to. */
static const char fixed_settings[] =
	"[core]\nrepositoryFormatVersion = 1\nuseReplaceRefs = false\ncommitGraph = false\n"
	"multiPackIndex = false\nsafecrlf = false\n[pack]\nuseBitmaps = false\nthreads = 1\n";

static const char wanted_settings[] =
	"^(user\\.(name|email)|extensions\\.objectformat|"
	"core\\.(autocrlf|filemode|symlinks)|filter\\..*\\.(clean|process))$";

struct number_name {
	char text[24];
};

static struct number_name name_of(size_t number)
{
	struct number_name name;

	(void)snprintf(name.text, sizeof name.text, "%zu", number);
	return name;
}

void store_close(struct store *store)
{
	fd_drop(&store->fd);
	strings_fini(&store->reads);
	strings_fini(&store->filters);
	buf_fini(&store->known);
	buf_fini(&store->identity);
}

static err_t add_reads(const char *base, const char *objects, unsigned depth, struct strings *out)
{
	AUTO_FREE char *real = repository_resolve(base, objects);
	AUTO_FD int dir = real ? tree_open_folder(AT_FDCWD, real) : -1;
	AUTO_BUF struct buf text = { 0 };
	char line[PATH_MAX];

	if (dir < 0 || depth > MAX_ALTERNATE_DEPTH || strings_has(out, real))
		return real ? ERR_NONE : ERR_MEMORY;
	TRY(strings_add(out, real));
	if (tree_read(dir, "info/alternates", MAX_ALTERNATES_BYTES, &text) != ERR_NONE)
		return ERR_NONE;
	for (struct cursor rest = buf_view(&text); rest.left > 0;)
		if (cursor_to_text(cursor_field(&rest, '\n'), sizeof line, line) == ERR_NONE)
			TRY(add_reads(real, line, depth + 1, out));
	return ERR_NONE;
}

static void add_identity_part(struct buf *out, struct cursor text)
{
	for (size_t i = 0; i < text.left; i++)
		if (!strchr("<>\n", text.at[i]))
			buf_add_u8(out, text.at[i]);
}

/* The settings of "core" decide how a file becomes a blob. */
static err_t take_settings(struct cursor answer, struct store *store, struct buf *config)
{
	struct cursor name = cursor_of_text("Postern");
	struct cursor address = cursor_of_text("postern@localhost");

	while (answer.left > 0) {
		struct cursor value = cursor_field(&answer, '\0'), key = cursor_field(&value, '\n');

		if (cursor_is(key, "user.name") && value.left > 0)
			name = value;
		else if (cursor_is(key, "user.email"))
			address = value;
		else if (cursor_is(key, "extensions.objectformat"))
			store->sha256 = cursor_is(value, "sha256");
		else if (cursor_eat(&key, "core.") && text_is_word(value, ""))
			buf_addf(config, "[core]\n%.*s = %.*s\n", CURSOR_ARGS(key),
				 CURSOR_ARGS(value));
		else if (cursor_eat(&key, "filter.") && value.left > 0)
			TRY(strings_add_cursor(&store->filters, cursor_field(&key, '.')));
	}
	add_identity_part(&store->identity, name);
	buf_add_text(&store->identity, " <");
	add_identity_part(&store->identity, address);
	buf_add_u8(&store->identity, '>');
	if (store->sha256)
		buf_add_text(config, "[extensions]\nobjectFormat = sha256\n");
	return buf_status(config);
}

static err_t ask_user(const struct repository *user, enum store_knowledge knowledge,
		      struct store *store, struct buf *settings)
{
	AUTO_BUF struct buf ids = { 0 };

	TRY(USER_GIT(user, ((struct git_call){ .may_say_no = true, .output = settings }),
		     store->why, "config", "-z", "--get-regexp", wanted_settings));
	TRY(USER_GIT(user, ((struct git_call){ .output = &ids }), store->why, "rev-list",
		     "--no-walk=unsorted", "--ignore-missing", "--all",
		     knowledge == KNOW_REFLOGS ? "--reflog" : "--all"));
	for (struct cursor rest = buf_view(&ids); rest.left > 0;) {
		const struct cursor id = cursor_field(&rest, '\n');

		buf_addf(&store->known, "^%.*s\n", CURSOR_ARGS(id));
	}
	return add_reads(user->common_folder, "objects", 0, &store->reads);
}

err_t store_furnish(int dir, struct cursor config, const char *alternate)
{
	const char *name;
	AUTO_FD int info = tree_open_parent(dir, "objects/info/alternates", true, &name);
	AUTO_FD int pack = tree_open_parent(dir, "objects/pack/", true, &name);
	AUTO_FD int refs = tree_make_private(dir, "refs");

	if (info < 0 || pack < 0 || refs < 0)
		return ERR_SYS;
	TRY(replacement_write(dir, "HEAD", cursor_of_text("ref: refs/heads/none\n"), false));
	TRY(replacement_write(dir, "config", config, false));
	return replacement_write(info, "alternates", cursor_of_text(alternate), false);
}

static err_t copy_shallow(const struct repository *user, int dir)
{
	AUTO_FD int common = user->top ? tree_open_folder(AT_FDCWD, user->common_folder) : -1;

	TRY(tree_remove(dir, "shallow"));
	return common >= 0 && tree_has(common, "shallow") ? tree_copy(common, "shallow", dir)
							  : ERR_NONE;
}

static err_t save(const struct store *store, const struct repository *user, struct cursor config)
{
	AUTO_BUF struct buf about = { 0 };

	strings_put(&store->reads, &about);
	strings_put(&store->filters, &about);
	buf_add_string(&about, buf_text(&store->known));
	buf_add_string(&about, buf_text(&store->identity));
	buf_add_u8(&about, store->sha256);
	TRY(buf_status(&store->known));
	TRY(buf_status(&store->identity));
	TRY(buf_status(&about));
	TRY(store_furnish(store->fd, config, store->reads.count ? store->reads.items[0] : ""));
	TRY(copy_shallow(user, store->fd));
	return replacement_write(store->fd, ABOUT_USER, buf_view(&about), false);
}

err_t store_prepare(int dir, size_t number, const struct repository *user,
		    enum store_knowledge knowledge, struct why *why)
{
	AUTO_STORE struct store store = { .fd = tree_make_private(dir, name_of(number).text),
					  .why = why };
	AUTO_BUF struct buf settings = { 0 };
	AUTO_BUF struct buf config = { 0 };

	if (store.fd >= 0 && user->top)
		TRY(ask_user(user, knowledge, &store, &settings));
	buf_add_text(&config, fixed_settings);
	if (store.fd < 0 || take_settings(buf_view(&settings), &store, &config) != ERR_NONE ||
	    save(&store, user, buf_view(&config)) != ERR_NONE)
		return FAIL_SYS(why, "cannot make a repository in the run's folder");
	return ERR_NONE;
}

static err_t load(struct store *store)
{
	AUTO_BUF struct buf about = { 0 };
	const char *known, *identity;
	uint8_t sha256;

	TRY(tree_read(store->fd, ABOUT_USER, GIT_MAX_OUTPUT_BYTES, &about));

	struct cursor rest = buf_view(&about);

	TRY(strings_get(&rest, &store->reads));
	TRY(strings_get(&rest, &store->filters));
	TRY(cursor_string(&rest, &known));
	TRY(cursor_string(&rest, &identity));
	TRY(cursor_u8(&rest, &sha256));
	store->sha256 = sha256;
	buf_add_text(&store->known, known);
	buf_add_text(&store->identity, identity);
	TRY(buf_status(&store->known));
	return buf_status(&store->identity);
}

err_t store_load(int dir, size_t number, struct why *why, struct store *out)
{
	out->why = why;
	out->fd = tree_open_folder(dir, name_of(number).text);
	return out->fd < 0 || load(out) != ERR_NONE
		       ? FAIL_SYS(why, "cannot open the box's store of commits")
		       : ERR_NONE;
}

struct git_call store_call(const struct store *store, struct cursor input, struct buf *output)
{
	return (struct git_call){ .folder_fd = store->fd,
				  .git_folder = ".",
				  .reads = (const char *const *)store->reads.items,
				  .input = input,
				  .output = output };
}

err_t store_git(const struct store *store, struct cursor input, struct buf *output,
		const char *const *words)
{
	const struct git_call call = store_call(store, input, output);

	return git_run(&call, words, store->why);
}

const char *store_tree(const struct store *store, const struct id *id)
{
	return *id->text ? id->text : store->sha256 ? EMPTY_TREE_SHA256 : EMPTY_TREE_SHA1;
}

err_t store_compare(const struct store *store, const struct id *from, const struct id *to,
		    struct buf *out)
{
	if (id_equal(from, to))
		return ERR_NONE;
	return STORE_GIT(store, NO_INPUT, out, "diff-tree", "-r", "-z", "--no-renames",
			 "--ignore-submodules=none", store_tree(store, from), store_tree(store, to),
			 "--");
}

err_t store_resolve(const struct store *store, const char *name, struct id *out)
{
	AUTO_BUF struct buf question = { 0 };
	AUTO_BUF struct buf answer = { 0 };

	buf_addf(&question, "%s^{commit}\n", name);
	TRY(buf_status(&question));
	TRY(STORE_GIT(store, buf_view(&question), &answer, "cat-file",
		      "--batch-check=%(objectname)"));
	if (id_read(cursor_trim(buf_view(&answer)), out) != ERR_NONE)
		*out = (struct id){ "" };
	return ERR_NONE;
}

err_t store_descends(const struct store *store, const struct id *child, const struct id *ancestor,
		     bool *yes)
{
	AUTO_BUF struct buf beyond = { 0 };

	TRY(STORE_GIT(store, NO_INPUT, &beyond, "rev-list", "--max-count=1", ancestor->text,
		      "--not", child->text, "--"));
	*yes = beyond.len == 0;
	return ERR_NONE;
}

err_t store_write_tree(const struct store *store, struct id *out)
{
	AUTO_BUF struct buf answer = { 0 };

	TRY(STORE_GIT(store, NO_INPUT, &answer, "write-tree"));
	TRY(tree_remove(store->fd, "index"));
	return id_read(cursor_trim(buf_view(&answer)), out);
}

err_t store_read_objects(const struct store *store, struct cursor ids, struct mapping *out)
{
	AUTO_FD int fd = store_temporary(store);
	struct git_call call = store_call(store, ids, NULL);

	if (fd < 0)
		return FAIL_SYS(store->why, "cannot write to the run's folder");
	call.output_fd = fd;
	TRY(GIT(&call, store->why, "cat-file", "--batch", "--buffer"));
	return mapping_open(fd, out);
}

err_t store_commit(const struct store *store, const struct id *tree, const struct id parents[2],
		   const char *message, struct id *out)
{
	AUTO_BUF struct buf text = { 0 };
	AUTO_BUF struct buf answer = { 0 };
	const long long now = time(NULL);

	buf_addf(&text, "tree %s\n", tree->text);
	for (size_t i = 0; i < 2; i++)
		if (*parents[i].text)
			buf_addf(&text, "parent %s\n", parents[i].text);
	buf_addf(&text, "author %s %lld +0000\n", buf_text(&store->identity), now);
	buf_addf(&text, "committer %s %lld +0000\n\n%s\n", buf_text(&store->identity), now,
		 message);
	TRY(buf_status(&text));
	TRY(STORE_GIT(store, buf_view(&text), &answer, "hash-object", "-t", "commit", "-w",
		      "--stdin"));
	return id_read(cursor_trim(buf_view(&answer)), out);
}

static err_t list_range(const struct store *store, struct cursor tips, struct buf *out)
{
	buf_add_cursor(out, cursor_trim(tips));
	buf_add_text(out, tips.left > 0 ? "\n" : "");
	buf_add_cursor(out, buf_view(&store->known));
	return buf_status(out);
}

err_t store_graph(const struct store *store, struct cursor tips, struct graph *out)
{
	AUTO_BUF struct buf range = { 0 };
	AUTO_BUF struct buf lines = { 0 };

	if (tips.left == 0)
		return ERR_NONE;
	TRY(list_range(store, tips, &range));
	TRY(STORE_GIT(store, buf_view(&range), &lines, "rev-list", "--topo-order",
		      "--no-commit-header", GRAPH_FORMAT, "--stdin"));

	const err_t err = graph_read(buf_view(&lines), out);

	if (err == ERR_LIMIT)
		return FAIL(store->why, err, "there are over %d new commits", MAX_COMMITS);
	return err ? FAIL(store->why, err, "cannot read git's list of commits") : ERR_NONE;
}

err_t store_pack(const struct store *store, const char *git_folder, struct cursor tips, int fd)
{
	AUTO_BUF struct buf range = { 0 };

	TRY(list_range(store, tips, &range));

	struct git_call call = store_call(store, buf_view(&range), NULL);

	call.git_folder = git_folder;
	call.output_fd = fd;
	return fd < 0 ? FAIL_SYS(store->why, "cannot write to the run's folder")
		      : GIT(&call, store->why, "pack-objects", "--revs", "--stdout", "--quiet",
			    "--delta-base-offset");
}

int store_temporary(const struct store *store)
{
	(void)unlinkat(store->fd, "temporary", 0);

	const int fd = tree_create(store->fd, "temporary", 0600);

	(void)unlinkat(store->fd, "temporary", 0);
	return fd;
}
