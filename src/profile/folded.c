#include "profile/folded.h"

#include <ctype.h>
#include <math.h>

#include "base/file/line_reader.h"

/* Far beyond any real count, and close enough that no sum or ratio of them is infinite. */
#define MIN_COUNT 1e-30
#define MAX_COUNT 1e30

#define FORM_HINT "a line is 'root;...;leaf COUNT'"

struct span {
	const char *start, *end;
};

struct parser {
	const struct folded_options *options;
	const char *file_name;
	struct folded *out;
	/* A name may end in a number, so lines are read both ways for as long as both fit. */
	struct profile_tree *single, *paired;
	uint32_t names[FOLDED_MAX_DEPTH];
};

static bool is_blank(char character)
{
	/* DOS programs end a file with 0x1a. */
	return character == ' ' || character == '\t' || character == '\f' || character == 0x1a;
}

static struct span trim(struct span span)
{
	while (span.start < span.end && is_blank(*span.start))
		span.start++;
	while (span.start < span.end && is_blank(span.end[-1]))
		span.end--;
	return span;
}

/* Takes "12", "0.5" and "1e+06". "1,234" could be two different numbers, so it is none. */
static bool parse_count(struct span field, double *count)
{
	char *end;

	if ((!isdigit((uint8_t)*field.start) && *field.start != '.') ||
	    field.start + strspn(field.start, "0123456789.eE+-") != field.end)
		return false;
	*count = strtod(field.start, &end);
	return end == field.end && *count <= MAX_COUNT;
}

/* Moves the last field of `rest` to *field, and reads it. " 5" is a sample that had no stack. */
static bool take_count(const struct line *line, struct span *rest, struct span *field,
		       double *count)
{
	*rest = trim(*rest);
	*field = (struct span){ rest->end, rest->end };
	while (field->start > rest->start && !is_blank(field->start[-1]))
		field->start--;
	rest->end = field->start;
	if (field->start == line->text || field->start == field->end || !parse_count(*field, count))
		return false;
	*count = *count < MIN_COUNT ? 0 : *count;
	return true;
}

static struct error *add_stack(struct parser *parser, struct profile_tree *tree, struct span stack,
			       size_t line, uint32_t *leaf)
{
	uint32_t node = 0;
	size_t depth = 0;

	while (stack.start < stack.end) {
		const char *end = memchr(stack.start, ';', stack.end - stack.start) ?: stack.end;
		struct span name = trim((struct span){ stack.start, end });

		stack.start = end + 1;
		if (name.start == name.end)
			continue;
		if (depth == FOLDED_MAX_DEPTH)
			return error_hint(
				error_new("%s, line %zu: deeper than the limit of %d frames",
					  parser->file_name, line, FOLDED_MAX_DEPTH),
				"cut the stacks, or collapse their recursion");
		parser->names[depth++] =
			intern_bytes(&tree->names, name.start, name.end - name.start);
	}
	for (size_t i = 0; i < depth; i++)
		node = profile_tree_child(
			tree, node, parser->names[parser->options->reverse ? depth - 1 - i : i]);
	*leaf = node;
	return NULL;
}

static struct error *bad_line(struct parser *parser, struct span field, size_t line)
{
	enum {
		QUOTED_MAX = 40
	};
	int length =
		field.end - field.start < QUOTED_MAX ? (int)(field.end - field.start) : QUOTED_MAX;

	if (parser->options->skip_bad_lines) {
		if (!parser->out->skipped_lines++)
			parser->out->first_skipped_line = line;
		return NULL;
	}
	return error_hint(error_new("%s, line %zu: no stack and count: it ends in '%.*s'",
				    parser->file_name, line, length, field.end - length),
			  FORM_HINT ", with a count such as 1234 or 0.5; "
				    "--skip-bad-lines leaves other lines out");
}

static struct error *add_count(struct parser *parser, struct span stack, double count, size_t line)
{
	uint32_t leaf = 0;

	if (!parser->single || count == 0)
		return NULL;
	TRY(add_stack(parser, parser->single, stack, line, &leaf));
	parser->single->nodes.items[leaf].self += count;
	return NULL;
}

static struct error *add_change(struct parser *parser, struct span stack,
				struct folded_change change, size_t line)
{
	folded_changes *changes = &parser->out->changes;
	uint32_t leaf = 0;

	if (!parser->paired || change.before + change.after == 0)
		return NULL;
	TRY(add_stack(parser, parser->paired, stack, line, &leaf));
	while (changes->count < parser->paired->nodes.count)
		vec_push(changes, {});
	changes->items[leaf].before += change.before;
	changes->items[leaf].after += change.after;
	return NULL;
}

static struct error *parse_line(struct parser *parser, const struct line *line)
{
	const struct span whole = trim((struct span){ line->text, line->text + line->length });
	struct span stack = whole, field;
	struct folded_change change = {};

	if (whole.start == whole.end)
		return NULL;

	bool counted = take_count(line, &stack, &field, &change.after);

	/* A thread may be called "#1", so only what cannot be a stack is a comment. */
	if (*whole.start == '#' && (!counted || !strchr(whole.start, ';')))
		return NULL;
	if (!counted)
		return bad_line(parser, field, line->number);
	TRY(add_count(parser, stack, change.after, line->number));
	if (take_count(line, &stack, &field, &change.before)) {
		parser->out->paired_lines++;
		return add_change(parser, stack, change, line->number);
	}
	if (!parser->single)
		return bad_line(parser, whole, line->number);
	if (!parser->out->single_lines++)
		parser->out->first_single_line = line->number;
	if (parser->paired)
		profile_tree_destroy(take_ptr(&parser->paired));
	vec_deinit(&parser->out->changes);
	return NULL;
}

static void sum_changes(struct profile_tree *tree, folded_changes *changes)
{
	struct folded_change *totals = changes->items;

	for (size_t node = 0; node < changes->count; node++)
		tree->nodes.items[node].self = fmax(totals[node].before, totals[node].after);
	for (size_t node = changes->count; node-- > 1;) {
		totals[tree->nodes.items[node].parent].before += totals[node].before;
		totals[tree->nodes.items[node].parent].after += totals[node].after;
	}
}

static void parser_deinit(struct parser *parser)
{
	profile_tree_destroyp(&parser->single);
	profile_tree_destroyp(&parser->paired);
}

struct error *folded_read(const char *path, const struct folded_options *options,
			  struct folded *out)
{
	_cleanup_(line_reader_destroyp) struct line_reader *reader = NULL;
	_cleanup_(parser_deinit) struct parser parser = {
		.options = options,
		.out = out,
		.single = options->counts == 2 ? NULL : profile_tree_create(),
		.paired = options->counts == 1 ? NULL : profile_tree_create(),
	};

	TRY(line_reader_open(path, FOLDED_MAX_LINE_BYTES, &reader));
	parser.file_name = line_reader_name(reader);
	for (;;) {
		struct line line;
		struct error *error = line_reader_next(reader, &line);

		if (error && !error->hint)
			return error_hint(error, "give folded stacks, in which " FORM_HINT "; "
						 "`wallprof report --format svg` draws a capture");
		TRY(error);
		if (!line.text)
			break;
		TRY(parse_line(&parser, &line));
	}
	out->tree = parser.paired ? take_ptr(&parser.paired) : take_ptr(&parser.single);
	sum_changes(out->tree, &out->changes);
	profile_tree_sum(out->tree);
	if (out->tree->nodes.items[0].total == 0)
		return error_hint(
			error_new("%s holds no stack with a count above zero", parser.file_name),
			FORM_HINT);
	return NULL;
}

void folded_deinit(struct folded *folded)
{
	profile_tree_destroyp(&folded->tree);
	vec_deinit(&folded->changes);
}
