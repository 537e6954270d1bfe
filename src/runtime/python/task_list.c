#include "runtime/python/task_list.h"

#include "base/units.h"
#include "bpf/runtime/python_walk.h"
#include "runtime/outside.h"

/* A program that starts imports one module after another. */
#define SEARCH_PAUSE_NS (200 * NS_PER_MS)

enum {
	FIRST_WITH_LISTS = 14,
	MAX_TASKS = 1 << 18,
	MAX_RETRIES = 4,
	MAX_THREADS = 1 << 12,
};

/* The words of Py_AsyncioModuleDebugOffsets, in Modules/_asynciomodule.c. */
enum {
	DEBUG_TASK_LINK = 6,
	DEBUG_INTERPRETER_HEAD = 8,
	DEBUG_THREAD_HEAD = 12,
	DEBUG_WORDS,
};

static void find_lists(struct task_list *list, const struct runtime_process *process)
{
	struct module module;
	uint64_t words[DEBUG_WORDS];

	for (size_t position = 0;
	     unwinder_next_module(process->unwinder, process->pid, &position, &module);) {
		const struct elf_file *file = module.object->file;
		const Elf64_Shdr *section = elf_file_section(file, ".AsyncioDebug");

		if (section && elf_file_read_at(file, section->sh_addr, words, sizeof(words))) {
			list->task_link = words[DEBUG_TASK_LINK];
			list->interpreter_head = words[DEBUG_INTERPRETER_HEAD];
			list->thread_head = words[DEBUG_THREAD_HEAD];
			return;
		}
	}
}

static void find_set(struct task_list *list, struct python_heap *heap, uint64_t modules)
{
	uint64_t module = dict_find(heap, modules, "asyncio.tasks");
	uint64_t globals = object_field(heap, module, PYTHON_OBJECT_BODY);
	uint64_t weak_set = dict_find(heap, globals, "_scheduled_tasks")
				    ?: dict_find(heap, globals, "_all_tasks");
	uint64_t set = instance_attribute(heap, weak_set, "data");

	if (object_kind(heap, set) == OBJECT_SET)
		list->set = set;
	else if (module) /* It is still being imported. */
		list->module_count = 0;
}

static void search(struct task_list *list, struct python_heap *heap, uint64_t interpreter)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (now_ns - list->searched_ns < SEARCH_PAUSE_NS)
		return;
	list->searched_ns = now_ns;

	uint64_t modules = runtime_read_word(heap->process->pid,
					     interpreter + heap->offsets.interpreter_modules);
	uint64_t count = object_field(heap, modules, PYTHON_OBJECT_BODY);

	/* The unwinder may learn of a new file only later. */
	if (heap->offsets.minor >= FIRST_WITH_LISTS) {
		find_lists(list, heap->process);
	} else if (count != list->module_count) {
		list->module_count = count;
		find_set(list, heap, modules);
	}
}

/* A list is a circle with links both ways. Returns false where they disagree. */
static bool walk_list(const struct task_list *list, pid_t pid, uint64_t head, object_list *out)
{
	uint64_t at = runtime_read_word(pid, head);

	for (uint64_t from = head; at != head && out->count < MAX_TASKS;) {
		struct {
			uint64_t next, previous;
		} links;

		if (!runtime_read(pid, at, &links, sizeof(links)) || links.previous != from)
			return false;
		vec_push(out, at - list->task_link);
		from = at;
		at = links.next;
	}
	return true;
}

/* A task that ends during the walk may cut it short. */
static void read_list(const struct task_list *list, pid_t pid, uint64_t head, size_t *retries,
		      object_list *out)
{
	size_t before = out->count;

	while (!walk_list(list, pid, head, out) && ++*retries <= MAX_RETRIES)
		out->count = before;
}

static void read_lists(const struct task_list *list, const struct runtime_process *process,
		       uint64_t interpreter, object_list *out)
{
	pid_t pid = process->pid;
	uint64_t thread =
		runtime_read_word(pid, interpreter + process->layout.python.interpreter_threads);
	size_t retries = 0;

	read_list(list, pid, interpreter + list->interpreter_head, &retries, out);
	for (int i = 0; thread && i < MAX_THREADS; i++) {
		read_list(list, pid, thread + list->thread_head, &retries, out);
		thread = runtime_read_word(pid, thread + PYTHON_THREAD_NEXT);
	}
}

void task_list_read(struct task_list *list, struct python_heap *heap, object_list *out)
{
	const struct runtime_process *process = heap->process;
	uint64_t interpreter =
		runtime_read_word(process->pid, process->layout.python.interpreters + 8);
	size_t before = out->count;

	if (!interpreter)
		return;
	if (!list->set && !list->task_link)
		search(list, heap, interpreter);
	if (list->task_link) {
		read_lists(list, process, interpreter, out);
	} else if (list->set) {
		set_read(heap, list->set, out);
		/* Each is a weak reference. */
		for (size_t i = before; i < out->count; i++)
			out->items[i] = object_field(heap, out->items[i], PYTHON_OBJECT_BODY);
	}
}
