/*
 * The job can read git's history, so hiding a file that HEAD holds protects nothing. The bytes
 * themselves are compared: git also calls a file unchanged that a filter has decrypted, or that it
 * was told not to look at.
 */
#include "base/files.h"
#include "changes/git.h"
#include "changes/names.h"
#include "changes/workspace/preparation.h"

#include <fcntl.h>

enum { MAX_FILE_BYTES = 16 << 20 };

void committed_fini(struct committed *committed)
{
	strings_fini(&committed->asked);
	strings_fini(&committed->paths);
}

/* git's end-of-line conversion may have put a CR before each LF. */
static bool is_same_text(struct cursor blob, struct cursor file)
{
	for (uint8_t c; cursor_u8(&blob, &c) == ERR_NONE;) {
		uint8_t theirs;

		if (c == '\n')
			(void)cursor_eat(&file, "\r");
		if (cursor_u8(&file, &theirs) != ERR_NONE || theirs != c)
			return false;
	}
	return file.left == 0;
}

static err_t list_candidates(const struct preparation *p, const char *top, struct strings *paths,
			     struct buf *questions)
{
	for (size_t i = 0; i < p->tracked.count; i++) {
		const char *path = p->tracked.items[i], *inside = path_within(path, top);
		struct stat status;

		if (!inside || !preparation_may_be_credential(path) || strpbrk(inside, "\r\n") ||
		    lstat(path, &status) < 0 || status.st_size > MAX_FILE_BYTES)
			continue;
		TRY(strings_add(paths, path));
		buf_addf(questions, "HEAD:%s\n", inside);
	}
	return buf_status(questions);
}

/* Each answer is "blob SIZE", a line of those bytes; or the question and a word such as "missing".
 */
static err_t read_answer(struct cursor *answers, const char *path, struct strings *same)
{
	AUTO_BUF struct buf file = { .secret = true };
	struct cursor line, blob;
	uint64_t size;

	TRY(cursor_until(answers, '\n', &line));

	const struct cursor type = cursor_field(&line, ' ');

	if (cursor_decimal(line, GIT_MAX_OUTPUT_BYTES, &size) != ERR_NONE)
		return ERR_NONE;
	TRY(cursor_take(answers, size, &blob));
	TRY(cursor_skip(answers, 1));
	if (cursor_is(type, "blob") &&
	    tree_read(AT_FDCWD, path, MAX_FILE_BYTES, &file) == ERR_NONE &&
	    is_same_text(blob, buf_view(&file)))
		return strings_add(same, path);
	return ERR_NONE;
}

/* Where git cannot answer, the files stay out as any other credential does. */
static err_t ask(struct preparation *p, const char *top)
{
	AUTO_REPOSITORY struct repository repository = { 0 };
	AUTO_STRINGS struct strings paths = { 0 };
	AUTO_BUF struct buf questions = { 0 }, answers = { .secret = true }, git = { 0 };
	struct why why;

	TRY(strings_add(&p->committed.asked, top));
	TRY(repository_locate(top, &repository));
	buf_addf(&git, "%s/.git", top);
	TRY(buf_status(&git));
	if (!repository.top || choice_shuts_out(&p->choice, buf_text(&git), true))
		return ERR_NONE;
	TRY(list_candidates(p, top, &paths, &questions));

	const struct git_call call = { .folder_fd = p->real_fd,
				       .git_folder = repository.git_folder,
				       .as_user = true,
				       .input = buf_view(&questions),
				       .output = &answers };
	err_t err = GIT(&call, &why, "cat-file", "--batch=%(objecttype) %(objectsize)");
	struct cursor rest = buf_view(&answers);

	for (size_t i = 0; err == ERR_NONE && i < paths.count; i++)
		err = read_answer(&rest, paths.items[i], &p->committed.paths);
	paths_sort(&p->committed.paths);
	return err == ERR_MEMORY ? err : ERR_NONE;
}

err_t committed_holds(struct preparation *p, bool is_folder, bool *held)
{
	const char *path = buf_text(&p->path);
	__typeof__(paths_have) *const have = is_folder ? paths_have_beneath : paths_have;

	*held = false;
	if (!have(&p->tracked, path))
		return ERR_NONE;
	for (size_t i = 0; i < p->tops.count; i++)
		if (path_within(path, p->tops.items[i]) &&
		    !strings_has(&p->committed.asked, p->tops.items[i]))
			TRY(ask(p, p->tops.items[i]));
	*held = have(&p->committed.paths, path);
	return ERR_NONE;
}
