/*
 * For 3.1 and 3.2 the offsets are those of the rb_mjit_min_header that each installs. Later
 * versions install no such header, so theirs are from the code of releases 3.3.6, 3.4.8 and 4.0.6:
 * of rb_nogvl, do_mutex_lock, thread_sched_wait_running_turn, rb_iseq_line_no and rb_id2str.
 */
#include "runtime/ruby/versions.h"

#include "runtime/runtime.h"

static const struct ruby_version versions[] = {
	{ 3, 1, 64, 120, 16, 0xa9, 40, 92, 248, 0, 80, 88, 120, 336, 520, false, false },
	{ 3, 2, 64, 112, 24, 0xa9, 48, 112, 200, 40, 8, 16, 32, 336, 520, false, false },
	{ 3, 3, 56, 112, 24, 0xa9, 48, 240, 328, 40, 16, 24, 40, 280, 384, true, false },
	{ 3, 4, 56, 112, 24, 0xaa, 48, 240, 328, 40, 16, 24, 40, 280, 384, true, false },
	{ 4, 0, 56, 112, 24, 0xab, 48, 256, 344, 40, 16, 24, 40, 216, 320, true, true },
};

enum {
	CONTEXT_STACK_WORDS = 8,
	CONTEXT_FRAME = 16,
	UNBLOCK_MUTEX = 16, /* locking_mutex follows the function and its argument */
	FRAME_SEQUENCE = 16,
	FRAME_ENVIRONMENT = 32,
	ENVIRONMENT_FLAGS = 16, /* from the method entry, two words before where the frame points */
	FRAME_IS_C = 0x80,
	SEQUENCE_BODY = 16,
};

enum thread_load {
	CURRENT,
	CONTEXT,
	THREAD,
	STATUS,
	UNBLOCK,
	RUNNING,
};

enum piece {
	LABEL,
	LABEL_TEXT,
	PATHS,
	PATHS_TEXT,
	PATH,
	PATH_TEXT,
	LINES_HEADER,
	LINES_INDEX,
	LINES,
};

const struct ruby_version *ruby_find_version(uint32_t major, uint32_t minor)
{
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (versions[i].major == major && versions[i].minor == minor)
			return &versions[i];
	return NULL;
}

static void describe_thread(const struct ruby_version *version, int32_t context_offset,
			    struct chain_layout *out)
{
	const uint8_t context = CHAIN_WORD(CURRENT, 0);
	const uint8_t thread = CHAIN_WORD(CONTEXT, RUBY_CONTEXT_THREAD);
	const struct chain_load loads[CHAIN_LOADS] = {
		[CURRENT] = { CHAIN_THREAD_POINTER, 8, .offset = context_offset },
		[CONTEXT] = { context, .size = RUBY_CONTEXT_THREAD + 8 },
		[THREAD] = { thread, .size = version->thread_context },
		[STATUS] = { thread, 1, .offset = version->thread_status },
		[UNBLOCK] = { thread, UNBLOCK_MUTEX + 8, .offset = version->thread_unblock },
		[RUNNING] = { CHAIN_WORD(THREAD, RUBY_THREAD_RACTOR), 8,
			      .offset = version->ractor_running },
	};

	memcpy(out->thread_loads, loads, sizeof(loads));
	out->first = CHAIN_WORD(CONTEXT, CONTEXT_FRAME);
	out->stack = CHAIN_WORD(CONTEXT, 0);
	out->stack_words = CHAIN_WORD(CONTEXT, CONTEXT_STACK_WORDS);
	out->facts[RUBY_FACT_CONTEXT] = context;
	out->facts[RUBY_FACT_THREAD] = thread;
	out->facts[RUBY_FACT_NATIVE] =
		version->thread_native ? CHAIN_WORD(THREAD, version->thread_native) : thread;
	out->facts[RUBY_FACT_RACTOR] = CHAIN_WORD(THREAD, RUBY_THREAD_RACTOR);
	out->facts[RUBY_FACT_STATUS] = CHAIN_WORD(STATUS, 0);
	out->facts[RUBY_FACT_UNBLOCK] = CHAIN_WORD(UNBLOCK, 0);
	out->facts[RUBY_FACT_MUTEX] = CHAIN_WORD(UNBLOCK, UNBLOCK_MUTEX);
	out->facts[RUBY_FACT_RUNNING] = CHAIN_WORD(RUNNING, 0);
}

/* Whether a string is embedded is not looked at: the text is copied from both places. */
static void describe_copy(const struct ruby_version *version, struct chain_piece *out)
{
	out[LABEL].from = CHAIN_WORD(RUBY_BODY, RUBY_BODY_LABEL);
	out[LABEL_TEXT].from = CHAIN_PIECE_WORD(LABEL, RUBY_STRING_POINTER);
	out[PATHS].from = CHAIN_WORD(RUBY_BODY, RUBY_BODY_PATH);
	out[PATHS_TEXT].from = CHAIN_PIECE_WORD(PATHS, RUBY_STRING_POINTER);
	out[PATH].from = CHAIN_PIECE_WORD(PATHS, RUBY_ARRAY_EMBEDDED);
	out[PATH_TEXT].from = CHAIN_PIECE_WORD(PATH, RUBY_STRING_POINTER);
	out[LINES_HEADER] =
		(struct chain_piece){ CHAIN_WORD(RUBY_SEQUENCE, 0), version->body_lines };
	out[LINES_INDEX].from = CHAIN_PIECE_WORD(LINES_HEADER, RUBY_LINES_INDEX);
	for (int i = LINES; i < CHAIN_PIECES; i++)
		out[i] = (struct chain_piece){ CHAIN_PIECE_WORD(LINES_HEADER, 0),
					       (i - LINES) * CHAIN_PIECE_WORDS * 8 };
}

/* A frame runs an instruction sequence; one that has none runs a method that is written in C. */
struct chain_layout ruby_make_layout(const struct ruby_version *version, int32_t context_offset)
{
	const uint8_t sequence = CHAIN_WORD(RUBY_FRAME, FRAME_SEQUENCE);
	const uint8_t method = CHAIN_WORD(RUBY_ENVIRONMENT, 0);
	const uint8_t flags = CHAIN_WORD(RUBY_ENVIRONMENT, ENVIRONMENT_FLAGS);
	const uint8_t label = CHAIN_WORD(RUBY_BODY, RUBY_BODY_LABEL);
	const uint8_t path = CHAIN_WORD(RUBY_BODY, RUBY_BODY_PATH);
	struct chain_layout layout = {
		.frame_loads = {
			[RUBY_FRAME] = { CHAIN_FRAME, .size = FRAME_ENVIRONMENT + 8 },
			[RUBY_ENVIRONMENT] = { CHAIN_WORD(RUBY_FRAME, FRAME_ENVIRONMENT),
					       ENVIRONMENT_FLAGS + 8, .offset = -ENVIRONMENT_FLAGS },
			[RUBY_SEQUENCE] = { sequence, 8, flags, SEQUENCE_BODY, .mask = FRAME_IS_C },
			[RUBY_BODY] = { CHAIN_WORD(RUBY_SEQUENCE, 0), .size = RUBY_BODY_FIRST_LINE + 8 },
			[RUBY_LABEL] = { label, 16, .offset = RUBY_STRING_LENGTH },
			[RUBY_PATHS] = { path, .size = 40 },
			[RUBY_PATH] = { CHAIN_WORD(RUBY_PATHS, RUBY_ARRAY_EMBEDDED), 24,
					CHAIN_WORD(RUBY_PATHS, 0), RUBY_STRING_LENGTH,
					RUBY_TYPE_BITS, RUBY_TYPE_ARRAY },
			[RUBY_METHOD] = { method, 8, sequence, RUBY_METHOD_ID, .mask = UINT32_MAX },
		},
		.next = CHAIN_FRAME,
		.stride = version->frame_bytes,
		.position = CHAIN_WORD(RUBY_FRAME, 0),
		.function = { sequence, method },
		.function_load = RUBY_SEQUENCE,
		/* New code may get every address of freed code, so the texts count too. */
		.key = { CHAIN_WORD(RUBY_BODY, 0), CHAIN_WORD(RUBY_BODY, RUBY_BODY_CODE),
			 CHAIN_WORD(RUBY_BODY, RUBY_BODY_FIRST_LINE), label,
			 CHAIN_WORD(RUBY_LABEL, 0), CHAIN_WORD(RUBY_LABEL, 8), path,
			 CHAIN_WORD(RUBY_PATHS, 16), CHAIN_WORD(RUBY_PATHS, 24), CHAIN_WORD(RUBY_PATHS, 32),
			 CHAIN_WORD(RUBY_PATH, 0), CHAIN_WORD(RUBY_PATH, 8),
			 CHAIN_WORD(RUBY_PATH, 16), CHAIN_WORD(RUBY_METHOD, 0) },
	};

	describe_thread(version, context_offset, &layout);
	describe_copy(version, layout.pieces);
	return layout;
}
