/* Ruby (CRuby), as a runtime of the recorder. */
#include <errno.h>
#include <sys/param.h>

#include "base/units.h"
#include "host/memory.h"
#include "runtime/chain/chain.h"
#include "runtime/ruby/locks.h"
#include "runtime/ruby/methods.h"

enum {
	MAX_DATA_BYTES = 256 * KIB,
	MAX_THREAD_LOCAL_BYTES = 64 * KIB,
	LOWEST_ADDRESS = 1 << 16,
};

typedef bool value_test(const struct ruby_version *version, pid_t pid, uint64_t value);

/* Ruby does not export all that is needed. Returns the address of a variable that passes, or 0. */
static uint64_t find_variable(const struct ruby_version *version, pid_t pid,
			      const struct module *module, value_test *test)
{
	const struct elf_file *file = module->object->file;
	const Elf64_Shdr *data = elf_file_section(file, ".data");
	const Elf64_Phdr *segment = data ? elf_file_segment_at(file, data->sh_addr) : NULL;

	if (!segment)
		return 0;

	/* .bss follows, to the end of the segment. */
	uint64_t start = module->bias + data->sh_addr;
	uint64_t size = segment->p_vaddr + segment->p_memsz - data->sh_addr;
	_cleanup_free_ uint64_t *words = xmalloc(MAX_DATA_BYTES);
	size_t count = memory_read(pid, start, words, MIN(size, MAX_DATA_BYTES)) / 8;

	for (size_t i = 0; i < count; i++)
		if (words[i] >= LOWEST_ADDRESS && words[i] % 8 == 0 && !(words[i] >> 48) &&
		    test(version, pid, words[i]))
			return start + 8 * i;
	return 0;
}

static bool is_vm(const struct ruby_version *version, pid_t pid, uint64_t vm)
{
	uint64_t thread = runtime_read_word(pid, vm + RUBY_VM_MAIN_THREAD);

	return thread && runtime_read_word(pid, thread + RUBY_THREAD_VM) == vm &&
	       runtime_read_word(pid, runtime_read_word(pid, thread + version->thread_context) +
					      RUBY_CONTEXT_THREAD) == thread;
}

/* ruby_current_ec lies just below the thread pointer, which pthread_self() is. 0 if it does not. */
static int32_t find_context_offset(const struct ruby_version *version, pid_t pid, uint64_t thread)
{
	uint64_t native = version->thread_native
				  ? runtime_read_word(pid, thread + version->thread_native)
				  : thread;
	uint64_t pointer = runtime_read_word(pid, native + version->native_id), words[64];
	uint64_t context = runtime_read_word(pid, thread + version->thread_context);

	for (uint64_t top = pointer; pointer - top < MAX_THREAD_LOCAL_BYTES;) {
		uint64_t start = (top - 1) & -sizeof(words);

		if (!context || !runtime_read(pid, start, words, sizeof(words)))
			return 0;
		for (size_t i = (top - start) / 8; i--;)
			if (words[i] == context)
				return (int32_t)(start + 8 * i - pointer);
		top = start;
	}
	return 0;
}

static bool has_running_context(const struct ruby_version *version, pid_t pid, uint64_t thread)
{
	uint64_t ractor = runtime_read_word(pid, thread + RUBY_THREAD_RACTOR);
	uint64_t context = runtime_read_word(pid, ractor + version->ractor_running);

	return runtime_read_word(pid, runtime_read_word(pid, context + RUBY_CONTEXT_THREAD) +
					      RUBY_THREAD_RACTOR) == ractor;
}

/* Ruby puts a string there once its VM is whole. While the library is being mapped, it is junk. */
static bool has_started(pid_t pid, uint64_t argv0)
{
	return (runtime_read_word(pid, runtime_read_word(pid, argv0)) & RUBY_TYPE_BITS) ==
	       RUBY_TYPE_STRING;
}

/* Leaves the layout as it is if Ruby has yet to start. */
static struct error *read_layout(struct runtime_process *process, const struct module *module,
				 struct ruby_image *image)
{
	const struct ruby_version *version = image->version;
	pid_t pid = process->pid;
	uint64_t started;

#ifndef ARCH_X86_64
	return error_new("Ruby is read only on x86-64");
#endif
	if (!version)
		return error_new("its version is not known; Ruby 3.1 to 4.0 are known to work");
	if (!module_find_symbol(module, "rb_argv0", &started, NULL))
		return error_new("it does not export rb_argv0");
	errno = 0;
	if (!has_started(pid, started))
		return errno == EPERM
			       ? error_new("its memory may not be read; see `wallprof doctor`")
			       : NULL;
	image->names = find_variable(version, pid, module, ruby_is_name_table);

	uint64_t vm = runtime_read_word(pid, find_variable(version, pid, module, is_vm));
	uint64_t thread = runtime_read_word(pid, vm + RUBY_VM_MAIN_THREAD);
	int32_t offset = 0;

	/* A switch of fibers or threads can spoil a look. */
	for (int tries = 0; tries < 8 && !offset; tries++)
		if (has_running_context(version, pid, thread))
			offset = find_context_offset(version, pid, thread);
	/* A process that has just ended is no cause for a note. */
	if (!offset)
		return has_started(pid, started)
			       ? error_new("its threads are not laid out as expected")
			       : NULL;
	process->layout =
		(struct runtime_layout){ RUNTIME_RUBY, .chain = ruby_make_layout(version, offset) };
	return NULL;
}

static void *attach(struct runtime_process *process, const struct module *module)
{
	struct object *object = module->object;
	uint64_t api, size;
	uint32_t numbers[2];

	/* Looking up a symbol is slow, and every file of every process comes here. */
	if (!strstr(object->module, "ruby") ||
	    !object_find_symbol(object, "ruby_api_version", &api, &size) ||
	    !elf_file_read_at(object->file, api, numbers, sizeof(numbers)))
		return NULL;

	struct ruby_image image = { .version = ruby_find_version(numbers[0], numbers[1]) };
	_cleanup_error_ struct error *error = read_layout(process, module, &image);

	if (!error && process->layout.kind != RUNTIME_RUBY)
		return NULL;

	struct ruby_process *ruby = xcalloc(1, sizeof(*ruby));

	ruby->image = image;
	chain_process_init(&ruby->chain, process, module, &ruby_language, &ruby->image);
	snprintf(process->name, sizeof(process->name), "ruby%u.%u", (uint8_t)numbers[0],
		 (uint8_t)numbers[1]);
	if (error)
		notes_add(unwinder_notes(process->unwinder),
			  "the Ruby methods of %s are not shown: %s", object->module,
			  error->message);
	return ruby;
}

static void amend_stack(void *state, const struct runtime_sample *sample, struct unwound *stack,
			struct runtime_facts *facts)
{
	struct ruby_process *ruby = state;
	struct chain_context outside;
	const struct chain_context *context = chain_context_of(&ruby->chain, sample, &outside);

	if (!context)
		return;

	/* Mutex#synchronize and Monitor call this without a frame, and also run their blocks. */
	const struct frame *locking =
		context->facts[RUBY_FACT_MUTEX]
			? frame_store_interpreted(ruby->chain.functions.process->frames, ".lock",
						  CHAIN_BUILT_IN, CHAIN_BUILT_IN, 0)
			: NULL;
	const struct frame *innermost =
		chain_weave(&ruby->chain, context, locking, sample->weight_ns, stack);

	ruby_find_lock(ruby->image.version, sample, context, innermost, facts);
}

static const struct runtime ruby_runtime = {
	.kind = RUNTIME_RUBY,
	.attach = attach,
	.detach = chain_detach,
	.amend_stack = amend_stack,
	.take_record = chain_take_record,
};
REGISTER_RUNTIME(ruby_runtime);
