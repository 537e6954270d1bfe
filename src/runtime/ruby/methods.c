/* Strings and arrays are as include/ruby/internal/core has them; the rest as iseq.c and symbol.c.
 */
#include "runtime/ruby/methods.h"

enum {
	STRING_IS_APART = 1 << 13,
	STRING_LENGTH_SHIFT = 14, /* in 3.1, an embedded string has its length in its flags */
	STRING_LENGTH_BITS = 0x1f,
	ARRAY_IS_EMBEDDED = 1 << 13,
	ARRAY_POINTER = 32,
	ID_SCOPE_BITS = 4,
	IDS_PER_ARRAY = 512,
	MAX_CODE_WORDS = 1 << 16, /* later instructions have no line */
};

/* The index says, for each word of code, how many entries start there or before. */
enum {
	NEAR_WORDS = 54, /* for these it has the counts, and for the rest a bit each */
	NEAR_PER_WORD = 9,
	NEAR_BITS = 7,
	BLOCK_WORDS = 512,
};

struct index_block {
	uint64_t counts[2];
	uint64_t starts[BLOCK_WORDS / 64];
};

struct line_entry {
	uint32_t line, node, events;
};

static char *read_string(const struct ruby_version *version, struct chain_memory *memory,
			 uint64_t string)
{
	uint64_t flags = chain_read_word(memory, string);

	if ((flags & RUBY_TYPE_BITS) != RUBY_TYPE_STRING)
		return NULL;

	bool apart = flags & STRING_IS_APART;
	uint64_t length = !apart && version->string_text == RUBY_STRING_LENGTH
				  ? flags >> STRING_LENGTH_SHIFT & STRING_LENGTH_BITS
				  : chain_read_word(memory, string + RUBY_STRING_LENGTH);

	return chain_read_text(memory,
			       apart ? chain_read_word(memory, string + RUBY_STRING_POINTER)
				     : string + version->string_text,
			       length);
}

/* 0 if it is no array. */
static uint64_t read_element(struct chain_memory *memory, uint64_t array, uint64_t index)
{
	uint64_t flags = array ? chain_read_word(memory, array) : 0;

	if ((flags & RUBY_TYPE_BITS) != RUBY_TYPE_ARRAY)
		return 0;
	return chain_read_word(memory, (flags & ARRAY_IS_EMBEDDED
						? array + RUBY_ARRAY_EMBEDDED
						: chain_read_word(memory, array + ARRAY_POINTER)) +
					       8 * index);
}

/* The table is an array of arrays, which have a string and a symbol for each id. */
static char *read_id(const struct ruby_version *version, struct chain_memory *memory,
		     uint64_t table, uint64_t id)
{
	uint64_t serial = id > version->last_operator ? id >> ID_SCOPE_BITS : id;
	uint64_t part = read_element(memory, table, serial / IDS_PER_ARRAY);
	uint64_t string = read_element(memory, part, serial % IDS_PER_ARRAY * 2);

	return string ? read_string(version, memory, string) : NULL;
}

bool ruby_is_name_table(const struct ruby_version *version, pid_t pid, uint64_t array)
{
	static const struct chain_copy nothing;
	_cleanup_free_ char *plus =
		read_id(version, &(struct chain_memory){ &nothing, .pid = pid }, array, '+');

	return plus && !strcmp(plus, "+");
}

/* Adds the line of the entry that starts at `word`. Line 0 stands for one that cannot be read. */
static bool add_line(struct chain_memory *memory, uint64_t entries, uint32_t entry, uint32_t word,
		     struct chain_function *out)
{
	uint32_t line;
	bool read = chain_read(memory, entries + entry * sizeof(struct line_entry), &line,
			       sizeof(line));

	if (!out->lines.count || out->lines.items[out->lines.count - 1].line != line)
		vec_push(&out->lines, ((struct chain_line){ 8 * word, line }));
	return read;
}

static void read_lines(struct chain_memory *memory, uint64_t header, uint32_t code_words,
		       struct chain_function *out)
{
	uint64_t entries = chain_read_word(memory, header), near[NEAR_WORDS / NEAR_PER_WORD];
	uint64_t index = chain_read_word(memory, header + RUBY_LINES_INDEX);
	uint32_t count = chain_read_word(memory, header + RUBY_LINES_COUNT), seen = 0, word = 0;
	struct index_block block = {};

	if (count == 1)
		add_line(memory, entries, 0, 0, out);
	if (count <= 1 || !chain_read(memory, index, near, sizeof(near)))
		return;
	for (; word < code_words && word < MAX_CODE_WORDS; word++) {
		uint32_t far = word - NEAR_WORDS, bit = far % BLOCK_WORDS;

		if (word >= NEAR_WORDS && !bit &&
		    !chain_read(memory, index + sizeof(near) + far / BLOCK_WORDS * sizeof(block),
				&block, sizeof(block)))
			break;

		bool starts =
			word >= NEAR_WORDS
				? block.starts[bit / 64] >> bit % 64 & 1
				: (near[word / NEAR_PER_WORD] >> word % NEAR_PER_WORD * NEAR_BITS &
				   ((1 << NEAR_BITS) - 1)) > seen;

		if (starts && (seen == count || !add_line(memory, entries, seen++, word, out)))
			break;
	}
	vec_push(&out->lines, ((struct chain_line){ 8 * word, 0 }));
}

/* Ruby's own methods get a dot, so that none is taken for one of the program's. */
static void name_built_in(const char *name, struct chain_function *out)
{
	out->name = xasprintf(".%s", name);
	out->file = xstrdup(CHAIN_BUILT_IN);
}

/* So that a preset can tell a library's server.rb from the program's. */
static const char *group_of(const char *file)
{
	if (strstr(file, "/gems/"))
		return "gems/";
	return strstr(file, "/lib/ruby/") || !strncmp(file, "<internal:", 10) ? "ruby/" : NULL;
}

static void describe_sequence(const struct ruby_version *version, struct chain_memory *memory,
			      const __u64 *words, struct chain_function *out)
{
	uint64_t paths = words[CHAIN_WORD(RUBY_BODY, RUBY_BODY_PATH)];
	_cleanup_free_ char *label =
		read_string(version, memory, words[CHAIN_WORD(RUBY_BODY, RUBY_BODY_LABEL)]);
	_cleanup_free_ char *file =
		read_string(version, memory, read_element(memory, paths, 0) ?: paths);

	if (!label || !file)
		return;
	if (!strncmp(file, "<internal:", 10) && !strchr(file, '/')) {
		name_built_in(label, out);
		return;
	}
	out->group = group_of(file);
	out->name = take_ptr(&label);
	out->file = take_ptr(&file);
	out->origin = words[CHAIN_WORD(RUBY_BODY, RUBY_BODY_CODE)];
	read_lines(memory, words[CHAIN_WORD(RUBY_SEQUENCE, 0)] + version->body_lines,
		   words[CHAIN_WORD(RUBY_BODY, RUBY_BODY_SIZE)] >> 32, out);
}

static void describe(const void *of, struct chain_memory *memory, const __u64 *words,
		     struct chain_function *out)
{
	const struct ruby_image *image = of;
	uint64_t id = words[CHAIN_WORD(RUBY_METHOD, 0)];

	if (words[CHAIN_WORD(RUBY_BODY, RUBY_BODY_CODE)]) {
		describe_sequence(image->version, memory, words, out);
		return;
	}

	_cleanup_free_ char *name =
		id && image->names
			? read_id(image->version, memory, chain_read_word(memory, image->names), id)
			: NULL;

	/* A sequence with no code only marks a file that is being compiled. */
	out->hidden = !name;
	if (name)
		name_built_in(name, out);
}

/* A frame points past the instruction that it is in. */
static uint32_t line_of(const struct chain_function *function, uint32_t position)
{
	uint32_t offset = position - function->origin, line = 0;

	offset -= !!offset;
	vec_for_each(step, &function->lines) {
		if (step->position > offset)
			break;
		line = step->line;
	}
	return line;
}

const struct chain_language ruby_language = {
	.loop = "rb_vm_exec",
	.plumbing = "vm_exec* vm_call* vm_sendish* vm_invoke* ractor_safe_call_cfunc* call_cfunc* "
		    "builtin_invoker* builtin_inline* invoke_bf*",
	.describe = describe,
	.line = line_of,
};
