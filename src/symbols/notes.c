#include "symbols/notes.h"

enum {
	MAX_NOTES_PER_TOPIC = 3
};

void notes_add(struct notes *notes, const char *format, ...)
{
	uint32_t topic = intern_text(&notes->topics, format);

	if (topic > notes->counts.count)
		vec_push(&notes->counts, 0);
	if (notes->counts.items[topic - 1] == MAX_NOTES_PER_TOPIC)
		return;

	_cleanup_free_ char *text = FORMAT_ARGUMENTS(format);
	size_t before = intern_count(&notes->texts);

	if (intern_text(&notes->texts, text) > before)
		notes->counts.items[topic - 1]++;
}

char *notes_take(struct notes *notes)
{
	if (notes->taken == intern_count(&notes->texts))
		return NULL;
	return xstrdup(intern_get(&notes->texts, ++notes->taken));
}

void notes_deinit(struct notes *notes)
{
	intern_deinit(&notes->topics);
	intern_deinit(&notes->texts);
	vec_deinit(&notes->counts);
}
