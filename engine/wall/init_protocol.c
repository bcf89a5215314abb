#include "wall/init_protocol.h"

#include "base/fd.h"

void init_spawn_put(struct channel *ch, const struct init_spawn *spawn)
{
	struct buf *out = channel_begin(ch, INIT_SPAWN);

	buf_add_u32(out, spawn->id);
	buf_add_u8(out, (uint8_t)spawn->session);
	buf_add_u64(out, spawn->ignored_signals);
	buf_add_u8(out, spawn->own_streams);
	buf_add_string(out, spawn->folder);
	strings_put(&spawn->argv, out);
	strings_put(&spawn->environment, out);
	channel_end(ch);
}

err_t init_spawn_get(struct cursor body, struct init_spawn *out)
{
	uint8_t session;

	TRY(cursor_u32(&body, &out->id));
	TRY(cursor_u8(&body, &session));
	TRY(cursor_u64(&body, &out->ignored_signals));
	TRY(cursor_u8(&body, &out->own_streams));
	TRY(cursor_string(&body, &out->folder));
	TRY(strings_get(&body, &out->argv));
	TRY(strings_get(&body, &out->environment));
	out->session = session;
	return body.left || session > INIT_OWN_SESSION || !out->argv.count ? ERR_SYNTAX : ERR_NONE;
}

err_t init_spawn_take(struct channel *ch, struct cursor body, struct init_spawn *out,
		      int streams[INIT_STREAMS])
{
	for (size_t i = 0; i < INIT_STREAMS; i++)
		streams[i] = channel_take_fd(ch);
	return streams[INIT_STREAMS - 1] < 0 ? ERR_SYNTAX : init_spawn_get(body, out);
}

void init_spawn_release(struct init_spawn *spawn, int streams[INIT_STREAMS])
{
	for (size_t i = 0; i < INIT_STREAMS; i++)
		fd_drop(&streams[i]);
	strings_fini(&spawn->argv);
	strings_fini(&spawn->environment);
}

void init_note_put(struct channel *ch, enum init_message type, struct init_note note)
{
	struct buf *out = channel_begin(ch, (uint8_t)type);

	buf_add_u32(out, note.id);
	buf_add_u32(out, note.value);
	buf_add_u32(out, note.error);
	channel_end(ch);
}

err_t init_note_get(struct cursor body, struct init_note *out)
{
	TRY(cursor_u32(&body, &out->id));
	TRY(cursor_u32(&body, &out->value));
	TRY(cursor_u32(&body, &out->error));
	return body.left ? ERR_SYNTAX : ERR_NONE;
}
