#include "render/format.h"

DECLARE_REGISTRY(formats, struct format);

const struct format *format_of_path(const char *path)
{
	const struct format *chosen = NULL;
	size_t length = path ? strlen(path) : 0, longest = 0;

	registry_for_each(format, formats) {
		const char *const *endings = (*format)->endings;

		for (size_t i = 0; path && i < ARRAY_SIZE((*format)->endings) && endings[i]; i++) {
			size_t size = strlen(endings[i]);

			if (size > longest && size <= length &&
			    strcasecmp(path + length - size, endings[i]) == 0) {
				longest = size;
				chosen = *format;
			}
		}
	}
	return chosen;
}

static bool is_of_kind(const struct view *view, uint32_t id, const void *context)
{
	enum profile_kind kind = *(const enum profile_kind *)context;

	/* A graph has one unit, but one diagnosis has room for threads and tasks. */
	return kind == PROFILE_WALL || profile_kind_covers(kind, &view->capture->events.items[id]);
}

struct findings *render_findings(const struct render_input *input)
{
	return diagnosis_create(input->view, is_of_kind, &input->kind, input->kind == PROFILE_WALL);
}
