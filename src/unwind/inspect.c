#include "unwind/inspect.h"

#include <inttypes.h>

#include "unwind/state.h"

static struct process *find_process(struct unwinder *unwinder, pid_t pid)
{
	return map_pointer(&unwinder->processes.by_pid, pid);
}

uint64_t unwinder_program_serial(struct unwinder *unwinder, pid_t pid)
{
	const struct process *process = find_process(unwinder, pid);

	return process ? process->serial : 0;
}

const char *unwinder_executable(struct unwinder *unwinder, pid_t pid)
{
	const struct process *process = find_process(unwinder, pid);

	return process ? process->executable : NULL;
}

bool unwinder_next_module(struct unwinder *unwinder, pid_t pid, size_t *position,
			  struct module *out)
{
	const struct process *process = find_process(unwinder, pid);

	return process && module_next(process->space, position, out);
}

char *unwinder_name_data(struct unwinder *unwinder, pid_t pid, uint64_t address)
{
	struct module module, holder = {};
	uint64_t start;

	/* Unmapping is not reported, so of two files that claim the address the later has it. */
	for (size_t position = 0; unwinder_next_module(unwinder, pid, &position, &module);)
		if (elf_file_segment_at(module.object->file, address - module.bias) &&
		    module.mapped_ns >= holder.mapped_ns)
			holder = module;
	if (!holder.object)
		return NULL;
	address -= holder.bias;

	_cleanup_free_ char *name = object_symbol_name(holder.object, SYMBOL_DATA, address, &start);

	if (!name || start == address)
		return take_ptr(&name);
	return xasprintf("%s+0x%" PRIx64, name, address - start);
}

const struct frame *unwinder_frame_at(struct unwinder *unwinder, pid_t pid, uint64_t address)
{
	const struct process *process = find_process(unwinder, pid);
	const struct mapping *mapping = process ? space_find(process->space, address) : NULL;

	if (!mapping || !mapping->file)
		return NULL;

	struct object *object = process_object(&unwinder->processes, process, mapping->file);

	return &object_site(object, mapped_file_offset(mapping->file, address))->frame;
}

bool unwinder_find_generated(struct unwinder *unwinder, pid_t pid, const struct jit_query *query,
			     struct jit_code *out)
{
	struct process *process = find_process(unwinder, pid);

	if (!process)
		return false;

	struct jit_process described = jit_process_of(unwinder, process);

	return jit_find_in_source(&process->jit, &described, query, out);
}

struct notes *unwinder_notes(struct unwinder *unwinder)
{
	return &unwinder->notes;
}
