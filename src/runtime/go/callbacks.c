/*
 * When C calls Go, runtime.cgocallback has a frame on each stack, of the same size. The one on the
 * goroutine's leads on to the Go code that called C, and the one on the system stack to C's frames.
 */
#include "host/memory.h"
#include "runtime/go/process.h"

static bool is_callback(const struct frame *frame)
{
	return !strcmp(frame->name, "runtime.cgocallback");
}

static bool has_callback(const struct unwound *stack)
{
	for (size_t i = 0; i < stack->depth; i++)
		if (is_callback(stack->frames[i]))
			return true;
	return false;
}

/* Appends the callers of `callback`. Returns true if they reach the root of a thread of C's. */
static bool push_callers(const struct go_process *go, const struct frame *callback, uint64_t sp,
			 const struct stack_copy *system, uint64_t time_ns, struct unwound *stack)
{
	uint64_t offset = sp - system->address;
	struct unwound c = { .end = STACK_NO_RULE };

	if (offset < system->size)
		go_unwind_stopped(go,
				  &(struct go_context){ .pc = go->bias + callback->address + 1,
							.sp = sp,
							.stack_size = system->size - offset },
				  system->bytes + offset, time_ns, &c);
	/* The first is the callback again, and the last of a walk that failed is its marker. */
	for (size_t i = 1; i + (c.end != STACK_WHOLE) < c.depth; i++)
		unwound_push(stack, c.frames[i], c.stack_pointers[i]);
	if (c.end != STACK_WHOLE) {
		unwound_push(stack, &unknown_frame, 0);
		return false;
	}
	return strcmp(c.frames[c.depth - 1]->name, "runtime.asmcgocall") != 0;
}

/* Each callback keeps the place of the one before it. */
static uint64_t earlier_callback_sp(const struct stack_copy *system, uint64_t sp)
{
#ifdef ARCH_X86_64
	return stack_copy_word(system, sp);
#else
	return stack_copy_word(system, sp + 16);
#endif
}

void go_insert_callers_in_c(const struct go_process *go, uint64_t callback_sp,
			    const struct stack_copy *system, uint64_t time_ns,
			    struct unwound *stack)
{
	struct unwound in_go;

	if (!callback_sp || !has_callback(stack))
		return;
	unwound_copy(&in_go, stack);
	stack->depth = 0;
	for (size_t i = 0; i < in_go.depth; i++) {
		const struct frame *frame = in_go.frames[i];

		if (i && is_callback(in_go.frames[i - 1]) &&
		    !strcmp(frame->name, "runtime.systemstack_switch"))
			continue;
		unwound_push(stack, frame, in_go.stack_pointers[i]);
		/* On its way in and out, it runs on the system stack, and has its true callers. */
		if (!is_callback(frame) || in_go.stack_pointers[i] - system->address < system->size)
			continue;
		if (push_callers(go, frame, callback_sp, system, time_ns, stack)) {
			stack->end = STACK_WHOLE;
			return;
		}
		callback_sp = earlier_callback_sp(system, callback_sp);
	}
}

void go_read_callers_in_c(const struct go_process *go, uint64_t callback_sp, uint64_t time_ns,
			  struct unwound *stack)
{
	if (!callback_sp || !has_callback(stack))
		return;

	const struct runtime_process *process = go->process;
	_cleanup_free_ uint8_t *bytes = xmalloc(process->stack_size);
	const struct stack_copy system = { bytes, callback_sp,
					   memory_read(process->pid, callback_sp, bytes,
						       process->stack_size) };

	go_insert_callers_in_c(go, callback_sp, &system, time_ns, stack);
	explicit_bzero(bytes, system.size);
}

uint64_t go_parked_callback_sp(const struct go_process *go, uint64_t g, const struct unwound *stack)
{
	const struct go_thread_layout *at = &go->layout.thread;
	pid_t pid = go->process->pid;
	uint64_t m = has_callback(stack) ? memory_peek(pid, g + at->g_locked_m, 8) : 0;

	return m ? memory_peek(pid, memory_peek(pid, m + at->m_system_g, 8) + at->g_saved_sp, 8)
		 : 0;
}
