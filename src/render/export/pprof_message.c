#include "render/export/pprof_message.h"

#include "base/escape.h"
#include "profile/source.h"
#include "render/export/pprof.pb-c.h"

/* Parca demands that an id be the row's position, so each table numbers its rows as they come. */
struct builder {
	const struct profile *profile;
	const struct capture *capture;
	const struct pprof_options *options;
	struct source_index sources;
	struct arena arena;    /* owns the messages */
	struct intern strings; /* number N is string N - 1 */
	struct map function_ids, mapping_ids, frame_locations, marker_locations;
	VEC(Pprof__Function *) functions;
	VEC(Pprof__Mapping *) mappings;
	VEC(Pprof__Location *) locations;
	VEC(Pprof__Sample *) samples;
	VEC(int64_t) comments;
	uint64_t sum_ns, sum_of_values;
};

static void *keep(struct builder *builder, const void *bytes, size_t size)
{
	return arena_copy(&builder->arena, bytes, size);
}

static uint32_t string_index(struct builder *builder, const char *raw)
{
	_cleanup_free_ char *text = escape_copy(raw, ESCAPE_TEXT);

	return intern_text(&builder->strings, text) - 1;
}

static Pprof__Line *line_of(struct builder *builder, const char *name, const char *file,
			    uint32_t line_number)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;
	Pprof__Line line = PPROF__LINE__INIT;

	function.name = string_index(builder, *name ? name : "[unknown]");
	function.filename = string_index(builder, file);

	struct map_entry *known =
		map_insert(&builder->function_ids, map_pair(function.name, function.filename));

	if (!known->value) {
		function.id = known->value = builder->functions.count + 1;
		vec_push(&builder->functions, keep(builder, &function, sizeof(function)));
	}
	line.function_id = known->value;
	line.line = line_number;
	return keep(builder, &line, sizeof(line));
}

static Pprof__Mapping *mapping_of(struct builder *builder, const char *module, const char *build_id)
{
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;

	mapping.filename = string_index(builder, module);
	mapping.build_id = string_index(builder, build_id);
	/* Without this, a reader looks for the binary and names the frames again. */
	mapping.has_functions = true;

	struct map_entry *known =
		map_insert(&builder->mapping_ids, map_pair(mapping.filename, mapping.build_id));

	if (!known->value) {
		mapping.id = known->value = builder->mappings.count + 1;
		vec_push(&builder->mappings, keep(builder, &mapping, sizeof(mapping)));
	}
	return builder->mappings.items[known->value - 1];
}

static uint64_t add_location(struct builder *builder, Pprof__Mapping *mapping, uint64_t address,
			     Pprof__Line **lines, size_t line_count)
{
	Pprof__Location location = PPROF__LOCATION__INIT;

	if (address >= mapping->memory_limit)
		mapping->memory_limit = address + 1;
	location.id = builder->locations.count + 1;
	location.mapping_id = mapping->id;
	location.address = address;
	location.n_line = line_count;
	location.line = keep(builder, lines, line_count * sizeof(Pprof__Line *));
	vec_push(&builder->locations, keep(builder, &location, sizeof(location)));
	return location.id;
}

static uint64_t frame_location(struct builder *builder, uint32_t id)
{
	struct map_entry *known = map_insert(&builder->frame_locations, id);

	if (known->value)
		return known->value;

	const struct capture_frame *frame = &builder->capture->frames.items[id];
	Pprof__Mapping *mapping =
		mapping_of(builder, *frame->module ? frame->module : "[none]", frame->build_id);
	_cleanup_vec_ VEC(Pprof__Line *) lines = {};

	for (uint32_t at = builder->sources.first[id]; at; at = builder->sources.next[at]) {
		const struct capture_line *line = &builder->capture->lines.items[at];
		/* The outermost function keeps the name that it has in every other format. */
		const char *name = builder->sources.next[at] ? line->function : frame->name;

		vec_push(&lines, line_of(builder, name, line->file, line->line));
		mapping->has_filenames = mapping->has_line_numbers = true;
		mapping->has_inline_frames = true;
	}
	if (!lines.count)
		vec_push(&lines, line_of(builder, frame->name, "", 0));
	known->value = add_location(builder, mapping, frame->address, lines.items, lines.count);
	return known->value;
}

static uint64_t marker_location(struct builder *builder, const char *name)
{
	struct map_entry *known =
		map_insert(&builder->marker_locations, string_index(builder, name));

	if (!known->value) {
		Pprof__Line *line = line_of(builder, name, "", 0);

		known->value =
			add_location(builder, mapping_of(builder, "[none]", ""), 0, &line, 1);
	}
	return known->value;
}

static Pprof__Label *label_of(struct builder *builder, const char *key, const char *text)
{
	Pprof__Label label = PPROF__LABEL__INIT;

	label.key = string_index(builder, key);
	label.str = string_index(builder, text);
	return keep(builder, &label, sizeof(label));
}

static const char *kind_label(const struct profile_sample *sample)
{
	return sample->idle ? "idle" : kind_name(sample->kind);
}

static void set_labels(struct builder *builder, const struct profile_sample *from,
		       Pprof__Sample *sample)
{
	Pprof__Label *labels[2] = {};

	labels[sample->n_label++] = label_of(builder, "kind", kind_label(from));
	if (from->comm && builder->options->thread_labels)
		labels[sample->n_label++] = label_of(builder, "thread", from->comm);
	sample->label = keep(builder, labels, sizeof(labels));
}

static uint64_t label_location(struct builder *builder, const char *key, const char *text)
{
	_cleanup_free_ char *name = xasprintf("[%s %s]", key, text);

	return marker_location(builder, name);
}

static void set_locations(struct builder *builder, const struct profile_sample *from,
			  Pprof__Sample *sample)
{
	uint32_t frames[PROFILE_MAX_DEPTH];
	size_t depth =
		profile_frames(builder->capture, from->user_stack, from->kernel_stack, frames);
	uint64_t *ids = arena_alloc(&builder->arena, (depth + 4) * sizeof(*ids));

	sample->location_id = ids;
	if (from->marker)
		*ids++ = marker_location(builder, from->marker);
	while (depth)
		*ids++ = frame_location(builder, frames[--depth]);
	/* Who did the waking is the point of this profile, and an interrupt may have no stack. */
	if (from->comm && builder->profile->kind == PROFILE_WAKEUP)
		*ids++ = marker_location(builder, from->comm);
	if (builder->options->label_frames) {
		if (from->comm && builder->options->thread_labels)
			*ids++ = label_location(builder, "thread", from->comm);
		*ids++ = label_location(builder, "kind", kind_label(from));
	}
	sample->n_location_id = ids - sample->location_id;
}

static void add_sample(struct builder *builder, const struct profile_sample *from)
{
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	uint64_t value_ns = builder->options->value_ns ?: 1;

	/* Rounding the running sum, not each sample, keeps the total. */
	builder->sum_ns += from->weight_ns;

	uint64_t value = (builder->sum_ns + value_ns / 2) / value_ns - builder->sum_of_values;

	if (!value)
		return;
	builder->sum_of_values += value;
	sample.n_value = 1;
	sample.value = keep(builder, &value, sizeof(value));
	set_locations(builder, from, &sample);
	set_labels(builder, from, &sample);
	vec_push(&builder->samples, keep(builder, &sample, sizeof(sample)));
}

/* Readers take the first mapping for the program. */
static void add_main_mapping(struct builder *builder)
{
	const struct capture *capture = builder->capture;
	const char *program = NULL;

	for (uint32_t thread = 1; thread < capture->threads.count && !program; thread++)
		if (capture->threads.items[thread].role == THREAD_TARGET)
			program = basename(capture_thread_process(capture, thread)->executable);
	if (!program || !*program)
		return;
	vec_for_each(frame, &capture->frames) {
		if (strcmp(frame->module, program) == 0) {
			mapping_of(builder, frame->module, frame->build_id);
			return;
		}
	}
}

static void add_loss_comment(struct builder *builder)
{
	_cleanup_free_ char *comment = profile_loss_note(builder->capture);

	if (comment)
		vec_push(&builder->comments, string_index(builder, comment));
}

static Pprof__ValueType *value_type_of(struct builder *builder, struct pprof_type from)
{
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

	type.type = string_index(builder, from.name);
	type.unit = string_index(builder, from.unit);
	return keep(builder, &type, sizeof(type));
}

static uint8_t *pack(struct builder *builder, size_t *size)
{
	const struct pprof_options *options = builder->options;
	Pprof__Profile message = PPROF__PROFILE__INIT;
	Pprof__ValueType *sample_type = value_type_of(builder, options->sample_type);
	_cleanup_vec_ VEC(char *) strings = {};

	message.n_sample_type = 1;
	message.sample_type = &sample_type;
	message.period_type = value_type_of(builder, options->period_type);
	message.period = (int64_t)options->period ?: 1;
	message.time_nanos = (int64_t)options->start_unix_ns;
	message.duration_nanos = (int64_t)options->duration_ns ?: 1;
	vec_for_each(string, &builder->strings.strings)
		vec_push(&strings, (char *)string->bytes);

#define SET_REPEATED(field, vec) (message.n_##field = (vec).count, message.field = (vec).items)
	SET_REPEATED(sample, builder->samples);
	SET_REPEATED(mapping, builder->mappings);
	SET_REPEATED(location, builder->locations);
	SET_REPEATED(function, builder->functions);
	SET_REPEATED(comment, builder->comments);
	SET_REPEATED(string_table, strings);
#undef SET_REPEATED

	uint8_t *bytes = xmalloc(pprof__profile__get_packed_size(&message));

	*size = pprof__profile__pack(&message, bytes);
	return bytes;
}

static void builder_deinit(struct builder *builder)
{
	source_index_deinit(&builder->sources);
	arena_deinit(&builder->arena);
	intern_deinit(&builder->strings);
	map_deinit(&builder->function_ids);
	map_deinit(&builder->mapping_ids);
	map_deinit(&builder->frame_locations);
	map_deinit(&builder->marker_locations);
	vec_deinit(&builder->functions);
	vec_deinit(&builder->mappings);
	vec_deinit(&builder->locations);
	vec_deinit(&builder->samples);
	vec_deinit(&builder->comments);
}

uint8_t *pprof_pack(const struct profile *profile, const struct profile_sample *samples,
		    size_t sample_count, const struct pprof_options *options, size_t *size)
{
	_cleanup_(builder_deinit) struct builder builder = {
		.profile = profile,
		.capture = profile->capture,
		.options = options,
	};

	source_index_init(&builder.sources, profile->capture);
	intern_text(&builder.strings, "");
	add_main_mapping(&builder);
	add_loss_comment(&builder);
	for (size_t i = 0; i < sample_count; i++)
		add_sample(&builder, &samples[i]);
	return pack(&builder, size);
}
