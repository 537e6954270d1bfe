#include "profile/source.h"

void source_index_init(struct source_index *index, const struct capture *capture)
{
	index->first = xcalloc(capture->frames.count, sizeof(*index->first));
	index->next = xcalloc(capture->lines.count, sizeof(*index->next));
	for (uint32_t line = capture->lines.count - 1; line; line--) {
		uint32_t frame = capture->lines.items[line].frame;

		if (!frame)
			continue;
		index->next[line] = index->first[frame];
		index->first[frame] = line;
	}
}

void source_index_deinit(struct source_index *index)
{
	free(index->first);
	free(index->next);
}
