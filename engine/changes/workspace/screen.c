#include "changes/workspace/screen.h"

#include "base/files.h"
#include "changes/workspace/preparation.h"

#include <fcntl.h>
#include <stdlib.h>

#define SCREEN_FILE START_FOLDER "/screen"

enum { MAX_SCREEN_BYTES = 64 << 20 };

struct screen {
	struct strings places; /* the run's folder, and perhaps the state folder */
	struct strings hidden, let_in, shut_out;
	struct workspace_request request;
	struct preparation p;
};

err_t screen_save(const struct preparation *p)
{
	const struct workspace_request *request = p->request;
	AUTO_STRINGS struct strings places = { 0 }, let_in = { 0 }, shut_out = { 0 };
	AUTO_BUF struct buf text = { 0 };

	TRY(strings_add(&places, request->run_path));
	if (request->state_folder)
		TRY(strings_add(&places, request->state_folder));
	for (size_t i = 0; i < p->choice.count; i++)
		TRY(strings_add(p->choice.patterns[i].lets_in ? &let_in : &shut_out,
				p->choice.patterns[i].given));
	strings_put(&places, &text);
	strings_put(request->hidden ? request->hidden : &(struct strings){ 0 }, &text);
	strings_put(&let_in, &text);
	strings_put(&shut_out, &text);
	strings_put(&p->choice.paths, &text);
	TRY(buf_status(&text));
	return tree_write(request->run_fd, SCREEN_FILE, buf_view(&text));
}

static err_t read_screen(struct cursor text, const char *workspace, struct screen *screen)
{
	TRY(strings_get(&text, &screen->places));
	TRY(strings_get(&text, &screen->hidden));
	TRY(strings_get(&text, &screen->let_in));
	TRY(strings_get(&text, &screen->shut_out));
	TRY(strings_get(&text, &screen->p.choice.paths));
	if (screen->places.count == 0)
		return ERR_SYNTAX;
	screen->request = (struct workspace_request){ .run_path = screen->places.items[0],
						      .state_folder = screen->places.items[1],
						      .path = workspace,
						      .let_in = &screen->let_in,
						      .shut_out = &screen->shut_out,
						      .hidden = &screen->hidden };
	return choice_read(&screen->p);
}

err_t screen_new(int run_fd, const char *workspace, struct why *why, uint64_t *begun_ns,
		 struct screen **out)
{
	struct screen *screen = calloc(1, sizeof *screen);
	AUTO_BUF struct buf text = { 0 };
	struct stat status;
	AUTO_FD int fd = tree_open_regular(run_fd, SCREEN_FILE, &status);

	if (!screen)
		return FAIL_MEMORY(why);
	screen->p.request = &screen->request;
	screen->p.why = why;
	screen->p.real_fd = tree_open_folder(AT_FDCWD, workspace);
	if (fd < 0 || screen->p.real_fd < 0 || fd_read_all(fd, MAX_SCREEN_BYTES, &text) ||
	    read_screen(buf_view(&text), workspace, screen) != ERR_NONE) {
		why_format_errno(why, "cannot tell what is kept from the box");
		screen_free(screen);
		return ERR_CLOSED;
	}
	*begun_ns = start_nanoseconds(status.st_mtim);
	*out = screen;
	return ERR_NONE;
}

void screen_free(struct screen *screen)
{
	if (!screen)
		return;
	strings_fini(&screen->places);
	strings_fini(&screen->hidden);
	strings_fini(&screen->let_in);
	strings_fini(&screen->shut_out);
	choice_fini(&screen->p.choice);
	fd_drop(&screen->p.real_fd);
	free(screen);
}

static bool hides_on_the_way(struct preparation *p, struct cursor rest, bool is_folder)
{
	AUTO_FD int dir = tree_open_folder(p->real_fd, ".");
	char name[NAME_MAX + 1];
	bool hidden = false;

	while (!hidden && rest.left > 0) {
		if (cursor_to_text(cursor_field(&rest, '/'), sizeof name, name) != ERR_NONE)
			return true;

		const uint8_t type = rest.left > 0 || is_folder ? DT_DIR : DT_REG;
		AUTO_FD int above = fd_move(&dir);

		(void)path_push(&p->path, name);
		if (preparation_hides(p, above, (struct folder_entry){ type, name }, &hidden))
			return true;
		dir = rest.left > 0 ? tree_open_folder(above, name) : -1;
	}
	return hidden;
}

bool screen_hides(struct screen *screen, const char *path, bool is_folder)
{
	struct preparation *p = &screen->p;

	buf_add_text(&p->path, screen->request.path);

	const bool hidden = hides_on_the_way(p, cursor_of_text(path), is_folder);

	buf_fini(&p->path);
	strings_fini(&p->entered);
	strings_fini(&p->withheld);
	workspace_fini(&p->result);
	return hidden;
}
