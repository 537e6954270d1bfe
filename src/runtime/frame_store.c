#include "runtime/frame_store.h"

/* Its bytes are its key. */
struct stored_frame {
	struct frame frame;
	const char *file;
	uint64_t line;
};

static const char *keep_text(struct frame_store *store, const char *text)
{
	return intern_get(&store->text, intern_text(&store->text, text));
}

const struct frame *frame_store_get(struct frame_store *store, const struct frame *like,
				    const char *file, uint32_t line)
{
	struct stored_frame key;

	memset(&key, 0, sizeof(key));
	key.frame.name = keep_text(store, like->name);
	key.frame.module = keep_text(store, like->module);
	key.frame.build_id = keep_text(store, like->build_id);
	key.frame.address = like->address;
	key.frame.function_offset = like->function_offset;
	key.frame.kind = like->kind;
	key.file = keep_text(store, file);
	key.line = line;

	const void *stored =
		intern_get(&store->frames, intern_bytes(&store->frames, &key, sizeof(key)));

	map_insert(&store->own, (uintptr_t)stored);
	return stored;
}

const struct frame *frame_store_interpreted(struct frame_store *store, const char *name,
					    const char *module, const char *file, uint32_t line)
{
	const struct frame like = {
		.name = name,
		.module = module,
		.build_id = "",
		/* This tells apart one function's lines, and files of one name in two folders. */
		.address = map_pair(hash_bytes(file, strlen(file)) & 0xffff, line),
		.kind = FRAME_INTERPRETED,
	};

	return frame_store_get(store, &like, file, line);
}

bool frame_store_line(const struct frame_store *store, const struct frame *frame,
		      struct source_line *out)
{
	const struct stored_frame *stored = (const void *)frame;

	if (!map_find(&store->own, (uintptr_t)frame))
		return false;
	*out = (struct source_line){ frame->name, stored->file, stored->line };
	return true;
}

void frame_store_deinit(struct frame_store *store)
{
	intern_deinit(&store->text);
	intern_deinit(&store->frames);
	map_deinit(&store->own);
	map_deinit(&store->memos);
	arena_deinit(&store->arena);
}
