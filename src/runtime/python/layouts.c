#include "runtime/python/layouts.h"

#include <errno.h>

#include "bpf/runtime/python_walk.h"
#include "host/memory.h"
#include "host/proc.h"
#include "runtime/outside.h"

#define CODE_AS_NUMBER 0x65646f63 /* "code" */

enum {
	TYPE_NAME = 24,
	TYPE_BASIC_SIZE = 32,
	FREE_THREADED_EXTRA = 16,
	PTHREAD_BYTES = 1024, /* glibc and musl have the tid within these */
	MAX_THREADS = 1 << 15,
};

/* The words of _Py_DebugOffsets that have not moved. */
enum debug_word {
	DEBUG_FREE_THREADED = 2,
	DEBUG_INTERPRETERS = 5,
	DEBUG_INTERPRETER_NEXT = 8,
	DEBUG_INTERPRETER_THREADS = 9,
	DEBUG_WORDS = 64,
};

/* Py_Version came with 3.11. Before, each version has a function that the one before it lacks. */
static int version_by_functions(struct object *object)
{
	static const struct {
		const char *function;
		int minor;
	} marks[] = { { "PyIter_Send", 10 },
		      { "PyCMethod_New", 9 },
		      { "PyCode_NewWithPosOnlyArgs", 8 } };
	uint64_t address, size;

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (object_find_symbol(object, marks[i].function, &address, &size))
			return marks[i].minor;
	return 0;
}

int python_minor_version(const struct module *module)
{
	struct object *object = module->object;
	uint64_t address, size;
	uint32_t version;

	/* Looking up a symbol is slow, and every file of every process comes here. */
	if (!elf_file_section(object->file, ".PyRuntime")) {
		bool named = !strncmp(object->module, "python", 6) ||
			     !strncmp(object->module, "libpython", 9);

		if (!named || !elf_file_section(object->file, ".text") ||
		    !object_find_symbol(object, "PyEval_EvalFrameEx", &address, &size))
			return -1;
	}
	if (!object_find_symbol(object, "Py_Version", &address, &size))
		return version_by_functions(object);
	if (!elf_file_read_at(object->file, address, &version, sizeof(version)) ||
	    version >> 24 != 3)
		return 0;
	return (int)(version >> 16 & 0xff);
}

static struct error *read_debug_offsets(pid_t pid, uint64_t runtime, struct python_version *version)
{
	const struct python_debug_words *at = &version->debug;
	struct python_layout *layout = &version->layout;
	uint64_t words[DEBUG_WORDS];

	runtime_read(pid, runtime, words, sizeof(words));
	if (memcmp(words, "xdebugpy", 8) != 0 ||
	    !words[DEBUG_FREE_THREADED] != !layout->header_extra)
		return error_new("it does not describe its own layout");
	version->runtime_interpreters = words[DEBUG_INTERPRETERS];
	version->objects.interpreter_modules = words[at->interpreter_modules];
	layout->interpreter_next = words[DEBUG_INTERPRETER_NEXT];
	layout->interpreter_threads = words[DEBUG_INTERPRETER_THREADS];
	layout->interpreter_gil = words[at->interpreter_gil];
	layout->thread_frame = words[at->thread_frame];
	layout->thread_id = words[at->thread_id];
	layout->thread_tid = words[at->thread_tid];
	layout->frame_mark = words[at->frame_mark];
	layout->code_instructions = words[at->code_instructions];
	if (!layout->header_extra)
		return NULL;
	layout->gil_holder += 8;
	/* The version that gave threads their own bytecode also gave `interned` a whole byte. */
	if (at->frame_copy) {
		layout->frame_copy = words[at->frame_copy];
		layout->code_copies = words[at->code_copies];
		layout->string_state_shift = 6;
	}
	return NULL;
}

/* Before 3.11 a state has only pthread_self(). The oldest state is the first thread's. */
static uint16_t find_pthread_tid(pid_t pid, const struct python_layout *layout, uint64_t thread)
{
	uint32_t fields[PTHREAD_BYTES / 4];
	struct proc_status status;
	uint64_t next;

	if (!proc_read_status(pid, &status))
		return 0;
	for (int i = 0;
	     i < MAX_THREADS && (next = runtime_read_word(pid, thread + PYTHON_THREAD_NEXT)); i++)
		thread = next;
	memory_read(pid, runtime_read_word(pid, thread + layout->thread_id),
		    memset(fields, 0, sizeof(fields)), sizeof(fields));
	for (size_t i = 1; i < ARRAY_SIZE(fields); i++)
		if (fields[i] == (uint32_t)status.inner_id)
			return 4 * i;
	return 0;
}

/* A thread that comes or goes can spoil one look, so the GIL's last holder is a second witness. */
static bool is_sound(pid_t pid, const struct python_layout *layout, uint64_t interpreter,
		     uint64_t thread)
{
	uint64_t holder = runtime_read_word(pid, layout->gil + layout->gil_holder);
	uint32_t locked = runtime_read_word(pid, layout->gil + layout->gil_holder + 8);

	return locked <= 1 &&
	       (runtime_read_word(pid, thread + PYTHON_THREAD_INTERPRETER) == interpreter ||
		runtime_read_word(pid, holder + PYTHON_THREAD_INTERPRETER) == interpreter);
}

static struct error *find_gil(pid_t pid, uint64_t runtime, const struct python_version *version,
			      struct python_layout *layout)
{
	/* The main interpreter's pointer follows the first's. */
	uint64_t interpreter = runtime_read_word(pid, layout->interpreters + 8);
	uint64_t thread = runtime_read_word(pid, interpreter + layout->interpreter_threads);
	uint64_t gil = version->runtime_gil
			       ? runtime + version->runtime_gil
			       : runtime_read_word(pid, interpreter + layout->interpreter_gil);

	/* A free-threaded build may never take its GIL. */
	if (!thread || !gil ||
	    (!layout->header_extra && !runtime_read_word(pid, gil + layout->gil_holder)))
		return NULL;
	layout->gil = gil;
	if (!layout->thread_tid)
		layout->pthread_tid = find_pthread_tid(pid, layout, thread);
	return is_sound(pid, layout, interpreter, thread)
		       ? NULL
		       : error_new("its threads are not laid out as expected");
}

static bool is_code_type(pid_t pid, uint64_t start)
{
	return (uint32_t)runtime_read_word(pid, runtime_read_word(pid, start + TYPE_NAME)) ==
	       CODE_AS_NUMBER;
}

struct error *python_read_layout(pid_t pid, const struct module *module, int minor,
				 struct python_layout *layout, struct python_objects *objects)
{
	struct python_version version;
	uint64_t runtime, code_type, word;

	if (!python_find_version(minor, &version))
		return error_new("its version is not known");
	if (!module_find_symbol(module, "_PyRuntime", &runtime, NULL) ||
	    !module_find_symbol(module, "PyCode_Type", &code_type, NULL))
		return error_new("it does not export _PyRuntime and PyCode_Type");
	errno = 0;
	if (!runtime_read(pid, code_type, &word, sizeof(word)))
		return errno == EPERM ? error_hint(error_new("its memory may not be read"),
						   "see `wallprof doctor`")
				      : NULL;
	if (!version.runtime_interpreters && is_code_type(pid, code_type + FREE_THREADED_EXTRA))
		version.layout.header_extra = FREE_THREADED_EXTRA;

	uint64_t start = object_start(&version.layout, code_type);

	/* Until the library is mapped and relocated, the type's name is not where it points. */
	if (!is_code_type(pid, start))
		return NULL;
	if (!version.runtime_interpreters)
		TRY(read_debug_offsets(pid, runtime, &version));
	if (runtime_read_word(pid, start + TYPE_BASIC_SIZE) != version.layout.code_instructions)
		return error_new("its code objects are not of the usual size");
	*objects = version.objects;
	objects->code_type = code_type;
	*layout = version.layout;
	layout->interpreters = runtime + version.runtime_interpreters;
	return find_gil(pid, runtime, &version, layout);
}
