#include "changes/commits/tips.h"

#include "base/files.h"
#include "base/text.h"

enum { MAX_TIPS_BYTES = 256 << 20 };

void tips_fini(struct tips *tips)
{
	arena_fini(&tips->memory);
	free(tips->items);
	strings_fini(&tips->left_out);
	buf_fini(&tips->brought);
	*tips = (struct tips){ 0 };
}

err_t tips_add(struct tips *tips, struct tip tip)
{
	const char **const texts[] = { &tip.name, &tip.branch, &tip.folder, &tip.log };

	if (tips->count == MAX_TIPS)
		return ERR_LIMIT;
	if (!tips->items && !(tips->items = calloc(MAX_TIPS, sizeof *tips->items)))
		return ERR_MEMORY;
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		*texts[i] = arena_copy(&tips->memory, cursor_of_text(*texts[i] ? *texts[i] : ""));
		if (!*texts[i])
			return ERR_MEMORY;
	}
	tips->items[tips->count++] = tip;
	return ERR_NONE;
}

void tips_put(const struct tips *tips, struct buf *out)
{
	strings_put(&tips->left_out, out);
	for (size_t i = 0; i < tips->count; i++) {
		const struct tip *tip = &tips->items[i];
		const char *const texts[] = { tip->name, tip->branch,  tip->folder,
					      tip->log,  tip->id.text, tip->whole.text };

		buf_add_u8(out, (uint8_t)tip->kind);
		buf_add_u8(out, tip->uncommitted);
		buf_add_u8(out, tip->beyond_patch);
		buf_add_u8(out, tip->incomplete);
		buf_add_u16(out, (uint16_t)tip->source);
		buf_add_u64(out, tip->commits);
		for (size_t j = 0; j < COUNT_OF(texts); j++)
			buf_add_string(out, texts[j]);
	}
}

static err_t get_id(struct cursor *in, struct id *out)
{
	struct cursor text;

	TRY(cursor_until(in, '\0', &text));
	return text.left > 0 ? id_read(text, out) : ERR_NONE;
}

static bool is_ref(const char *name)
{
	return strncmp(name, "refs/", strlen("refs/")) == 0 && !strstr(name, "..") &&
	       !strchr(name, '\n');
}

/* These names become paths and refs in the next box. */
static bool is_sound(const struct tip *tip)
{
	return (!*tip->branch || is_ref(tip->branch)) &&
	       ((tip->kind != TIP_REF && tip->kind != TIP_DRAFT) || is_ref(tip->name)) &&
	       (tip->kind != TIP_WORKTREE || tip_is_worktree_name(tip->name));
}

static err_t get_tip(struct cursor *in, struct tips *out)
{
	struct tip tip = { 0 };
	const char **const texts[] = { &tip.name, &tip.branch, &tip.folder, &tip.log };
	uint8_t flags[4];
	uint16_t source;

	TRY(cursor_copy(in, sizeof flags, flags));
	TRY(cursor_u16(in, &source));
	TRY(cursor_u64(in, &tip.commits));
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		TRY(cursor_string(in, texts[i]));
	TRY(get_id(in, &tip.id));
	TRY(get_id(in, &tip.whole));
	if (flags[0] >= TIP_KINDS || (flags[1] | flags[2] | flags[3]) > 1)
		return ERR_SYNTAX;
	tip.kind = flags[0];
	tip.uncommitted = flags[1];
	tip.beyond_patch = flags[2];
	tip.incomplete = flags[3];
	tip.source = source;
	return is_sound(&tip) ? tips_add(out, tip) : ERR_SYNTAX;
}

err_t tips_get(struct cursor in, struct tips *out)
{
	TRY(strings_get(&in, &out->left_out));
	while (in.left > 0)
		TRY(get_tip(&in, out));
	return ERR_NONE;
}

err_t tips_load(int dir, struct why *why, struct tips *out)
{
	AUTO_BUF struct buf text = { 0 };

	if (dir < 0 || tree_read(dir, TIPS_FILE, MAX_TIPS_BYTES, &text) != ERR_NONE ||
	    (tree_has(dir, TIPS_BROUGHT) &&
	     tree_read(dir, TIPS_BROUGHT, MAX_TIPS_BYTES, &out->brought) != ERR_NONE))
		return FAIL_SYS(why, "cannot read the box's list of commits");
	return tips_get(buf_view(&text), out) != ERR_NONE
		       ? FAIL(why, ERR_SYNTAX, "the box's list of commits is damaged")
		       : ERR_NONE;
}

const struct tip *tips_head(const struct tips *tips, size_t source)
{
	for (size_t i = 0; i < tips->count; i++)
		if (tips->items[i].source == source && tips->items[i].kind == TIP_HEAD)
			return &tips->items[i];
	return NULL;
}

bool tips_were_brought(const struct tips *tips, const struct id *commit)
{
	return *commit->text && strstr(buf_text(&tips->brought), commit->text);
}

bool tip_is_worktree_name(const char *name)
{
	return *name && *name != '.' && strlen(name) <= NAME_MAX && !strpbrk(name, "/ \t\r\n:^~");
}

const char *tip_short_name(const char *name)
{
	struct cursor rest = cursor_of_text(name);

	(void)(cursor_eat(&rest, "refs/heads/") || cursor_eat(&rest, "refs/tags/"));
	return (const char *)rest.at;
}
