/*
 * The numbers are offsetof() over each version's own headers, Include/cpython and Include/internal,
 * for a 64-bit build with the GIL. The state of a future is from Modules/_asynciomodule.c.
 */
#include "runtime/python/versions.h"

#include "base/cleanup.h"

enum {
	OLDEST_MINOR = 8,
	OWNED_BY_INTERPRETER = 3,
};

static void set_3_8(struct python_version *version)
{
	*version = (struct python_version){
		.runtime_interpreters = 32,
		.runtime_gil = 1152,
		.layout = { .interpreter_threads = 8,
			    .gil_holder = 8,
			    .thread_id = 176,
			    .thread_frame = 24,
			    .frame_size = 112,
			    .frame_previous = 24,
			    .frame_code = 32,
			    .frame_globals = 48,
			    .frame_instruction = 104,
			    .instruction_size = 1,
			    .code_instructions =
				    176, /* they lie elsewhere: this is just its size */
			    .code_flags = 36,
			    .code_first_line = 40,
			    .code_file = 104,
			    .code_short_name = 112,
			    .code_name = 112,
			    .code_lines = 120,
			    .ascii_size = 48,
			    .compact_size = 72 },
		.objects = { .interpreter_modules = 56,
			     .function_code = 16,
			     .function_name = 104,
			     .function_dict = 72,
			     .generator_frame = 16,
			     .frame_values = 64,
			     .frame_values_end = 72,
			     .frame_locals = 360,
			     .future_state = 72,
			     .tuple_items = 24 },
	};
}

static void change_in_3_9(struct python_version *version)
{
	version->runtime_gil = 352;
	version->objects.interpreter_modules = 856;
	version->objects.future_state = 80;
}

static void change_in_3_10(struct python_version *version)
{
	struct python_objects *objects = &version->objects;

	version->layout.thread_cframe = 48;
	version->layout.frame_instruction = 96;
	version->layout.instruction_size = 2;
	objects->function_code = 48;
	objects->function_name = 40;
	objects->function_dict = 88;
	objects->generator_state = 108;
	objects->state_created = -2;
	objects->frame_values_end = 80;
	objects->stack_end = STACK_END_DEPTH;
	objects->frame_locals = 352;
	objects->future_state = 88;
	objects->line_format = LINES_BY_LENGTH;
}

static void set_3_11(struct python_version *version)
{
	*version = (struct python_version){
		.runtime_interpreters = 40,
		.runtime_gil = 360,
		.layout = { .interpreter_threads = 16,
			    .gil_holder = 8,
			    .thread_id = 152,
			    .thread_tid = 160,
			    .thread_cframe = 56,
			    .cframe_frame = 8,
			    .cframe_previous = 16,
			    .frame_size = 72,
			    .frame_code = 32,
			    .frame_previous = 48,
			    .frame_instruction = 56,
			    .frame_mark = 68,
			    .entry_mark = 1,
			    .entry_style = PYTHON_ENTERS_BY_CFRAME,
			    .code_instructions = 184,
			    .code_flags = 48,
			    .code_first_line = 72,
			    .code_file = 112,
			    .code_short_name = 120,
			    .code_name = 128,
			    .code_lines = 136,
			    .ascii_size = 48,
			    .compact_size = 72 },
		.objects = { .interpreter_modules = 888,
			     .generator_frame = 80,
			     .generator_state = 75,
			     .state_created = -2,
			     .frame_values_end = 64,
			     .stack_end = STACK_END_INDEX,
			     .frame_locals = 72,
			     .future_state = 88,
			     .tuple_items = 24,
			     .type_keys = 872,
			     .attributes = ATTRIBUTES_BEFORE,
			     .line_format = LINES_WITH_COLUMNS },
	};
}

static void change_in_3_12(struct python_version *version)
{
	struct python_layout *layout = &version->layout;

	version->runtime_gil = 0;
	layout->interpreter_threads = 72;
	layout->interpreter_gil = 384;
	layout->thread_id = 136;
	layout->thread_tid = 144;
	layout->cframe_frame = 0;
	layout->frame_code = 0;
	layout->frame_previous = 8;
	layout->frame_mark = 70;
	layout->entry_mark = OWNED_BY_INTERPRETER;
	layout->entry_style = PYTHON_ENTERS_BY_SHIM;
	layout->code_instructions = 192;
	layout->code_first_line = 68;
	layout->ascii_size = 40;
	layout->compact_size = 56;
	version->objects.interpreter_modules = 944;
	version->objects.generator_frame = 72;
	version->objects.generator_state = 67;
	version->objects.type_keys = 880;
	version->objects.attributes = ATTRIBUTES_TAGGED;
}

static void change_in_3_13(struct python_version *version)
{
	version->runtime_interpreters = 0;
	version->layout.thread_cframe = 0;
	version->objects.state_created = -3;
	version->objects.future_state = 96;
	version->objects.attributes = ATTRIBUTES_FOLLOWING;
	version->debug = (struct python_debug_words){ 11, 14, 23, 24, 25, 33, 0, 0, 43 };
}

static void change_in_3_14(struct python_version *version)
{
	version->layout.frame_size = 80;
	version->objects.stack_end = STACK_END_POINTER;
	version->objects.frame_locals = 80;
	version->objects.future_state = 104;
	version->objects.tuple_items = 32;
	version->debug = (struct python_debug_words){ 12, 15, 26, 27, 28, 36, 38, 49, 48 };
}

static void change_in_3_15(struct python_version *version)
{
	version->objects.state_created = 0;
	version->objects.state_running = 4;
	version->objects.type_keys = 888;
	version->debug = (struct python_debug_words){ 12, 15, 26, 30, 31, 44, 46, 57, 56 };
}

/* Each version is the one before it, with its changes. */
static void (*const changes[])(struct python_version *version) = {
	set_3_8,        change_in_3_9,  change_in_3_10, set_3_11,
	change_in_3_12, change_in_3_13, change_in_3_14, change_in_3_15,
};

bool python_find_version(int minor, struct python_version *out)
{
	if (minor < OLDEST_MINOR || minor >= OLDEST_MINOR + (int)ARRAY_SIZE(changes))
		return false;
	for (int i = OLDEST_MINOR; i <= minor; i++)
		changes[i - OLDEST_MINOR](out);
	out->objects.minor = minor;
	return true;
}
