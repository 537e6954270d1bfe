/* Walks one user stack, frame by frame. */
#include <sys/syscall.h>

#include "unwind/state.h"
#include "unwind/unwinder.h"

#define MARKER(text)                                                               \
	{                                                                          \
		.name = (text), .module = "", .build_id = "", .kind = FRAME_MARKER \
	}

static const struct frame truncated = MARKER("[truncated]");
static const struct frame unknown = MARKER("[unknown]");

struct walk {
	struct unwinder *unwinder;
	struct process *process;
	const struct user_snapshot *snapshot;
	struct stack_copy stack;
	struct registers registers;
	const struct mapping *mapping; /* of the last frame, which the next is likely to share */
	struct jit_code *generated;    /* the last frame of generated code */
	bool is_exact;                 /* the pc was interrupted, and is no return address */
};

static void push(struct unwound *out, const struct frame *frame, uint64_t stack_pointer)
{
	out->stack_pointers[out->depth] = stack_pointer;
	out->frames[out->depth++] = frame;
}

/* With a `frame`, the code is in the runtime's own file. */
static const struct rule *add_generated_frames(struct walk *walk, uint64_t address,
					       const struct frame *frame, struct unwound *out)
{
	const struct jit_query query = { address, walk->snapshot->time_ns, &walk->registers,
					 &walk->stack, walk->is_exact };
	struct jit_process process = jit_process_of(walk->unwinder, walk->process);

	if (frame) {
		walk->generated->count = 1;
		walk->generated->frames[0] = frame;
		walk->generated->rule = (struct rule){ .kind = RULE_FRAME_POINTER };
		jit_amend_in_file(&walk->process->jit, &process, &query, walk->generated);
	} else {
		jit_find(&walk->process->jit, &process, &query, walk->generated);
	}
	for (size_t i = 0; i < walk->generated->count && out->depth < UNWIND_MAX_DEPTH - 1; i++)
		push(out, walk->generated->frames[i], walk->registers.values[REG_SP]);
	return &walk->generated->rule;
}

/* An inferred rule is trusted only where it leads to a place that a call would return to. */
static bool leads_to_caller(const struct walk *walk, const struct rule *rule)
{
	struct registers caller = walk->registers;
	enum step_result result = rule_step(rule, &walk->stack, &caller);

	if (result != STEP_DONE)
		return result == STEP_PAST_COPY;

	const struct mapping *mapping = space_find(walk->process->space, caller.pc - 1);

	if (!mapping || !mapping->file)
		return mapping;
	return object_may_return_after(
		process_object(&walk->unwinder->processes, walk->process, mapping->file),
		mapped_file_offset(mapping->file, caller.pc - 1));
}

/* Adds what the pc stands for. Returns the way to its caller, or NULL if there is no such code. */
static const struct rule *add_frames(struct walk *walk, struct unwound *out)
{
	/* A call may be a function's last instruction, so look just before its return. */
	uint64_t address = walk->registers.pc - !walk->is_exact;
	const struct mapping *mapping = walk->mapping;

	if (!mapping || address < mapping->start || address >= mapping->end)
		mapping = walk->mapping = space_find(walk->process->space, address);
	if (!mapping)
		return NULL;

	struct mapped_file *file = mapping->file;

	if (file && file->mapped_ns > walk->snapshot->time_ns)
		return NULL;

	struct object *object =
		file ? process_object(&walk->unwinder->processes, walk->process, file) : NULL;

	/* Some JITs map a file in memory twice: to write code, and to run it. */
	if (!object || (!object->file && !strncmp(object->path, "/memfd:", 7)))
		return add_generated_frames(walk, address, NULL, out);
	if (walk->generated->has_generated_caller)
		return NULL;

	const struct site *site = object_site(object, mapped_file_offset(file, address));
	const struct rule *rule = &site->rule;

	if (site->lacks_table) {
		const struct rule *inferred = object_inferred_rule(
			object, mapped_file_offset(file, address), !walk->is_exact);

		rule = leads_to_caller(walk, inferred) ? inferred : rule;
	}
	if (rule->kind == RULE_FRAME_POINTER && jit_amends_file(object->module))
		return add_generated_frames(walk, address, &site->frame, out);
	push(out, &site->frame, walk->registers.values[REG_SP]);
	return rule;
}

static enum stack_end walk_frames(struct walk *walk, struct unwound *out)
{
	static const enum stack_end ends[] = { [STEP_ROOT] = STACK_WHOLE,
					       [STEP_PAST_COPY] = STACK_PAST_COPY,
					       [STEP_NONSENSE] = STACK_NO_RULE };
	struct registers *registers = &walk->registers;

	registers_init(registers, walk->snapshot->regs);
	while (out->depth < UNWIND_MAX_DEPTH - 1) {
		const struct rule *rule = add_frames(walk, out);
		uint64_t sp = registers->values[REG_SP];

		if (!rule || ARCH_IS_32_BIT(walk->snapshot->regs))
			return STACK_NO_RULE;
		if (rule->starts_threads && walk->is_exact && !registers->values[REG_RESULT])
			return STACK_WHOLE;

		enum step_result result = rule_step(rule, &walk->stack, registers);

		if (result != STEP_DONE)
			return ends[result];
		/* arm64 starts a program with a return address of 0, ahead of any table saying so.
		 */
		if (out->depth == 1 && !registers->pc && registers->values[REG_SP] == sp)
			return STACK_WHOLE;
		/* Only a function that has called nothing can do without stack of its own. */
		if (!walk->is_exact && registers->values[REG_SP] == sp)
			return STACK_NO_RULE;
		walk->is_exact = rule->is_signal_frame;
	}
	return STACK_TOO_DEEP;
}

static bool is_in_exec(const struct user_snapshot *snapshot)
{
	int number = ARCH_SYSCALL(snapshot->regs);

	return number == SYS_execve || number == SYS_execveat;
}

void unwind_user(struct unwinder *unwinder, const struct user_snapshot *snapshot,
		 struct unwound *out)
{
	struct process_table *table = &unwinder->processes;

	process_table_advance(table, snapshot->time_ns);

	struct process *process =
		process_watch(table, snapshot->pid, snapshot->tid, snapshot->time_ns);
	struct jit_code generated;
	struct walk walk = {
		.unwinder = unwinder,
		.process = process,
		.snapshot = snapshot,
		.stack = { snapshot->stack, snapshot->stack_address, snapshot->stack_size },
		.generated = &generated,
		.is_exact = true,
	};
	uint64_t pc = snapshot->regs[ARCH_REG_PC];

	generated.has_generated_caller = false;
	out->depth = 0;
	out->end = STACK_NO_RULE;
	if (process && !space_find(process->space, pc)) {
		if (is_in_exec(snapshot)) {
			/* The registers are still the old program's, but its stack is gone. */
			walk.process = process->earlier;
			walk.stack.size = 0;
		} else {
			/* mremap() moves code without an event. */
			process_refresh(table, process, snapshot->time_ns);
		}
	}
	if (walk.process)
		out->end = walk_frames(&walk, out);
	if (!out->depth)
		push(out, &unknown, 0);
	if (out->end != STACK_WHOLE)
		push(out, &truncated, 0);
}
