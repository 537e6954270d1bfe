#include "model/redact.h"

#include <ctype.h>

struct redactor {
	struct redacted_capture *out;
	const regex_t *patterns;
	size_t count;
};

/* Gives the copy a table of its own, to write to. */
#define OWN_TABLE(redacted, table)                                    \
	((redacted)->capture.table.items = (void *)arena_copy(        \
		 &(redacted)->arena, (redacted)->capture.table.items, \
		 (redacted)->capture.table.count * vec_item_size(&(redacted)->capture.table)))

/* Returns whether it hid the name. */
static bool redact_name(const struct redactor *redactor, const char **name)
{
	if (!**name)
		return false;

	struct map_entry *known = map_insert(&redactor->out->replacements, (uintptr_t)*name);

	for (size_t i = 0; !known->pointer && i < redactor->count; i++)
		if (regexec(&redactor->patterns[i], *name, 0, NULL, 0) == 0)
			known->pointer = arena_strdup(&redactor->out->arena, REDACTED_NAME);
	known->pointer = known->pointer ?: (void *)*name;

	bool hidden = known->pointer != *name;

	*name = known->pointer;
	return hidden;
}

/* A source position or an offset in a known build would give a hidden function away. */
static void redact_frames(const struct redactor *redactor)
{
	struct capture *capture = &redactor->out->capture;
	_cleanup_free_ bool *hidden = xcalloc(capture->frames.count, sizeof(*hidden));
	size_t kept = 1;

	for (size_t id = 1; id < capture->frames.count; id++) {
		struct capture_frame *frame = &capture->frames.items[id];

		hidden[id] = redact_name(redactor, &frame->name);
		redact_name(redactor, &frame->module);
		if (hidden[id])
			frame->address = frame->function_offset = 0;
	}
	for (size_t id = 1; id < capture->lines.count; id++) {
		struct capture_line line = capture->lines.items[id];

		if (redact_name(redactor, &line.function)) {
			line.file = capture->lines.items[0].file;
			line.line = 0;
		}
		redact_name(redactor, &line.file);
		if (!hidden[line.frame])
			capture->lines.items[kept++] = line;
	}
	capture->lines.count = kept;
}

static bool is_name_byte(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_';
}

/* Hides `name` wherever it stands as a whole word of a sentence. */
static void redact_mentions(struct arena *arena, const char **text, const char *name)
{
	size_t size = strlen(name), from = 0;

	for (const char *at; (at = strstr(*text + from, name));) {
		size_t offset = at - *text;

		from = offset + 1;
		if ((offset && is_name_byte(at[-1])) || is_name_byte(at[size]))
			continue;
		*text = arena_printf(arena, "%.*s" REDACTED_NAME "%s", (int)offset, *text,
				     at + size);
		from = offset + strlen(REDACTED_NAME);
	}
}

/* The recorder's own sentences speak of processes and timed functions by name. */
static void redact_mentioned_name(const struct redactor *redactor, const char **name)
{
	struct capture *capture = &redactor->out->capture;
	struct arena *arena = &redactor->out->arena;
	const char *original = *name;

	if (!redact_name(redactor, name))
		return;
	redact_mentions(arena, &capture->info.target, original);
	redact_mentions(arena, &capture->info.request, original);
	vec_for_each(note, &capture->notes)
		redact_mentions(arena, &note->text, original);
}

void redacted_capture_init(struct redacted_capture *redacted, const struct capture *original,
			   const regex_t *patterns, size_t count)
{
	const struct redactor redactor = { redacted, patterns, count };
	struct capture *capture = &redacted->capture;

	*redacted = (struct redacted_capture){ .capture = *original };
	OWN_TABLE(redacted, frames);
	OWN_TABLE(redacted, lines);
	OWN_TABLE(redacted, processes);
	OWN_TABLE(redacted, threads);
	OWN_TABLE(redacted, resources);
	OWN_TABLE(redacted, labels);
	OWN_TABLE(redacted, notes);
	OWN_TABLE(redacted, services);

	redact_frames(&redactor);
	vec_for_each(process, &capture->processes) {
		const char *comm = process->comm;

		redact_mentioned_name(&redactor, &process->comm);
		if (redact_name(&redactor, &process->command_line) || process->comm != comm)
			process->command_line = "";
		redact_mentioned_name(&redactor, &process->container);
		redact_mentioned_name(&redactor, &process->pod);
		redact_mentioned_name(&redactor, &process->namespace);
	}
	vec_for_each(label, &capture->labels)
		redact_mentioned_name(&redactor, &label->text);
	vec_for_each(thread, &capture->threads)
		redact_name(&redactor, &thread->comm);
	vec_for_each(resource, &capture->resources) {
		redact_name(&redactor, &resource->name);
		redact_name(&redactor, &resource->detail);
	}
	vec_for_each(service, &capture->services)
		redact_name(&redactor, &service->listen);
	redact_name(&redactor, &capture->info.request);
}

void redacted_capture_deinit(struct redacted_capture *redacted)
{
	map_deinit(&redacted->replacements);
	arena_deinit(&redacted->arena);
}
