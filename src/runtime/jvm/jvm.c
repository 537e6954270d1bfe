/* HotSpot: read from its memory where that can be done, and else from a perf map. */
#include <sys/syscall.h>

#include "base/units.h"
#include "bpf/runtime/jvm_walk.h"
#include "runtime/jvm/java.h"
#include "runtime/jvm/locks.h"
#include "runtime/jvm/task_traits.h"
#include "runtime/jvm/virtual_threads.h"

#define MAX_JVM_CONSTANTS_BYTES (16 * MIB)

/* "void shop.Cart.add(int, java.lang.String)" */
static bool parse_name(char *text, struct arena *arena, struct jit_name *name)
{
	char *space = strchr(text, ' '), *open = strchr(text, '(');

	(void)arena;
	if (!space || !open || open < space || text[strlen(text) - 1] != ')' ||
	    memchr(text, ':', space - text) || memchr(space + 1, ' ', open - space - 1) ||
	    !memchr(space, '.', open - space))
		return false;
	*open = '\0';
	name->function = space + 1;
	return true;
}

/* Java has had the command since 16. It is sought in the file, as the memory may be closed to us.
 */
static bool jvm_writes_maps(const struct jit_process *process)
{
	static const char command[] = "Compiler.perfmap";
	struct module module;

	for (size_t at = 0; module_next(process->space, &at, &module);) {
		if (strcmp(module.object->module, "libjvm.so") != 0)
			continue;

		const Elf64_Shdr *section = elf_file_section(module.object->file, ".rodata");
		_cleanup_free_ char *constants =
			elf_file_load(module.object->file, section, MAX_JVM_CONSTANTS_BYTES);

		return !constants || memmem(constants, section->sh_size, command, sizeof(command));
	}
	return true;
}

static void advise(const void *state, const struct jit_process *process)
{
	pid_t pid = process->owner->pid;

	if (java_reads_compiled_code(state) ||
	    (state && runtime_has_setting(process->owner->tid, "-Xint")))
		return;
	if (state && !hotspot_version_is_known(&java_hotspot(state)->layout)) {
		notes_add(process->notes,
			  "Java process %d is version %u, whose compiled methods wallprof cannot "
			  "read; it knows 8, and 11 to %d",
			  pid, java_hotspot(state)->layout.version, HOTSPOT_NEWEST_VERSION);
		return;
	}
	if (!runtime_has_setting(process->owner->tid, "+PreserveFramePointer"))
		notes_add(process->notes,
			  "Java process %d may have stacks that stop or skip frames in compiled "
			  "code; start it with -XX:+PreserveFramePointer",
			  pid);
	if (process->has_perf_map)
		return;
	if (!jvm_writes_maps(process))
		notes_add(
			process->notes,
			"Java process %d is too old to write a perf map, so compiled methods show "
			"as [jit]; load an agent that writes one, such as perf-map-agent%s",
			pid, state ? ", or start it with -Xint, which is much slower" : "");
	else
		notes_add(process->notes,
			  "Java process %d has no perf map, so compiled methods show as [jit]; run "
			  "`jcmd %d Compiler.perfmap` just before recording",
			  pid, pid);
}

/* Java writes its map only when asked, so it lacks what was compiled since. */
static void advise_on_gap(const void *state, const struct jit_process *process)
{
	if (!java_reads_compiled_code(state))
		notes_add(process->notes,
			  "Java process %d has compiled code since it wrote its perf map, which "
			  "shows as [jit]; write the map again and record anew",
			  process->owner->pid);
}

struct jvm {
	struct hotspot hotspot;
	struct java_locks locks;
	struct virtual_threads virtual_threads;
};

static void *attach(struct runtime_process *process, const struct module *module)
{
	struct hotspot hotspot;

	if (strcmp(module->object->module, "libjvm.so") != 0 ||
	    !hotspot_init(&hotspot, module, process->pid))
		return NULL;

	struct jvm *jvm = xcalloc(1, sizeof(*jvm));

	jvm->hotspot = hotspot;
	jvm->locks.layout = &jvm->hotspot.layout;
	jvm->virtual_threads.process = process;
	jvm->virtual_threads.hotspot = &jvm->hotspot;
	snprintf(process->name, sizeof(process->name), "java%u", hotspot.layout.version);
	return jvm;
}

static void detach(void *state)
{
	struct jvm *jvm = state;

	java_locks_deinit(&jvm->locks);
	virtual_threads_deinit(&jvm->virtual_threads);
	free(jvm);
}

static __u64 read_word(__u32 tid, __u64 address)
{
	return memory_peek((pid_t)tid, address, 8);
}

static uint64_t carried_thread(const struct jvm *jvm, const struct runtime_sample *sample)
{
	const struct runtime_layout *layout = &jvm->virtual_threads.process->layout;

	if (sample->context)
		return ((const struct jvm_context *)sample->context)->virtual_thread;
	if (!sample->asleep || layout->kind != RUNTIME_JVM)
		return 0;
	return jvm_virtual_thread(&layout->jvm, read_word, sample->record->header.thread.tid,
				  sample->record->thread_pointer);
}

/* Once a wait has ended, the holder is the thread that ended it. */
static void amend_stack(void *state, const struct runtime_sample *sample, struct unwound *stack,
			struct runtime_facts *facts)
{
	struct jvm *jvm = state;
	const struct record_header *header = &sample->record->header;

	(void)stack;
	facts->task = carried_thread(jvm, sample);
	if (sample->asleep && ARCH_SYSCALL(sample->record->regs) == SYS_futex &&
	    hotspot_version_is_known(&jvm->hotspot.layout))
		facts->lock_holder = java_locks_holder(&jvm->locks, (pid_t)header->thread.tid,
						       header->thread.inner_tid, header->time_ns);
}

static enum look_result look_at_tasks(void *state, const struct task_sink *sink,
				      uint64_t deadline_ns, size_t *count)
{
	return virtual_threads_look(&((struct jvm *)state)->virtual_threads, sink, deadline_ns,
				    count);
}

static void end_tasks(void *state, const struct task_sink *sink, uint64_t end_ns)
{
	virtual_threads_end(&((struct jvm *)state)->virtual_threads, sink, end_ns);
}

static const struct runtime jvm_runtime = {
	.jit = { .modules = "libjvm.so*", .parse_name = parse_name, .open = java_open, .close = java_close, .find = java_find, .forget = java_forget, .advise = advise, .advise_on_gap = advise_on_gap, },
	.kind = RUNTIME_JVM,
	.attach = attach,
	.detach = detach,
	.gives_way = true,
	.amend_stack = amend_stack,
	.tasks = &jvm_task_traits,
	.look_at_tasks = look_at_tasks,
	.end_tasks = end_tasks,
};
REGISTER_RUNTIME(jvm_runtime);
