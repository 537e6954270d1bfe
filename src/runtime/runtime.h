/*
 * What wallprof knows of a language. Each runtime is a folder here, with one static const struct
 * runtime and `REGISTER_RUNTIME(it);`. All that they read of a process is hostile, and may be
 * changing.
 */
#pragma once

#include "base/registry.h"
#include "bpf/events.h"
#include "runtime/frame_store.h"
#include "runtime/task_traits.h"
#include "symbols/function.h"
#include "unwind/inspect.h"
#include "unwind/jit_frames.h"

/* One program in one process. */
struct runtime_process {
	struct unwinder *unwinder;
	struct frame_store *frames;
	pid_t pid, parent_pid;
	size_t stack_size; /* the most to copy of one stack */
	/* The runtime sets these as it attaches. A look at its tasks may yet set the layout. */
	char name[24]; /* such as "go1.19" */
	struct runtime_layout layout;
	uint64_t lost_samples, lost_ns;
};

/* One record of a thread. */
struct runtime_sample {
	const struct stack_record *record;
	const void *context;       /* what the BPF side added for this runtime, or NULL */
	const uint8_t *more_stack; /* what it copied after the thread's own stack */
	bool asleep;               /* the thread has not run since, so its memory may be read now */
	uint64_t weight_ns;
};

/* What is known of the thread besides its stack. */
struct runtime_facts {
	uint64_t task; /* the id of the task that it works for */
	/* A lock of the runtime's own, for the case that the thread waits on an address in it. */
	const char *lock_name;
	uint64_t lock_address, lock_size;
	bool lock_awaited; /* it does wait for that lock, on whatever address and in whatever call
			    */
	/* A tid as the process sees it. With no `lock_name`, it holds whatever is waited for. */
	uint32_t lock_holder;
};

enum awaited_type {
	TASK_AWAITS_UNKNOWN,
	TASK_AWAITS_LOCK,
	TASK_AWAITS_CHANNEL,
	TASK_AWAITS_TCP,
	TASK_AWAITS_UDP,
	TASK_AWAITS_UNIX,
};

/* Where a task waits, and for what. A task is a runtime's own sort of thread, such as a goroutine.
 */
struct task_place {
	const struct unwound *stack;
	const char *reason;
	enum awaited_type type;
	uint64_t address;
	const char *name,
		*local_name; /* either may be NULL. Of a socket: its peer's, and its own */
	enum socket_end end;
};

/* The sink's numbers for a place. */
struct task_place_ids {
	uint32_t stack, reason, resource;
};

struct task_wait {
	uint64_t task;
	struct task_place_ids place;
	uint64_t first_seen_ns, last_seen_ns;
	uint64_t weight_ns; /* the estimate of its length, which adds the time around those looks */
	bool runnable, clipped_start, clipped_end;
};

struct task_sink {
	struct task_place_ids (*number)(const struct task_sink *sink,
					const struct task_place *place);
	void (*add)(const struct task_sink *sink, const struct task_wait *wait);
	uint64_t start_ns; /* of the time that waits are wanted for */
};

/* Gives the sink a wait that is reckoned to have lasted from since_ns to end_ns, if that is any. */
static inline void task_wait_end(const struct task_sink *sink, struct task_wait wait,
				 uint64_t since_ns, uint64_t end_ns)
{
	wait.weight_ns = end_ns - since_ns;
	if (end_ns > since_ns)
		sink->add(sink, &wait);
}

enum look_result {
	LOOK_PAUSED, /* the deadline came: the next call goes on from there */
	LOOK_DONE,
};

/* A task as a probed call's caller finds it. */
struct task_state {
	uint64_t id, stack_top;
	uint64_t parked_sp; /* 0 unless it waits */
	bool ended;
};

/* Where one file's runtime keeps a task's fields. The offsets are 0 if unknown. */
struct task_layout {
	uint16_t id, status, saved_sp;
	bool (*read)(const struct task_layout *layout, pid_t pid, uint64_t address,
		     struct task_state *out);
};

/* Every part is optional. */
struct runtime {
	struct code_source code; /* for the unwinder: its code in files */
	struct jit_source jit;   /* and the code that it generates */

	/* For the probes. If the file is this runtime's, corrects what its symbols say. */
	void (*amend_functions)(const struct elf_file *file, function_list *functions,
				struct arena *arena, struct task_layout *tasks);

	/* The rest is for the recorder. */
	enum runtime_kind kind; /* of what the BPF side reads for it */
	/*
	 * Returns its state if the module is this runtime and is ready, and NULL if not; it is
	 * asked again later. It may keep `process`. What it cannot understand, it says in a note.
	 */
	void *(*attach)(struct runtime_process *process, const struct module *module);
	void (*detach)(void *state);
	/* Its frames do not depend on being attached, so it gives way to a runtime that it embeds.
	 */
	bool gives_way;
	void (*amend_stack)(void *state, const struct runtime_sample *sample, struct unwound *stack,
			    struct runtime_facts *facts);
	/* Takes what follows the header of a RECORD_RUNTIME. */
	void (*take_record)(void *state, const void *data, size_t size);

	const struct task_traits *tasks; /* needed if it has any */
	/* Looks at each task once, and sets *count to how many there are. */
	enum look_result (*look_at_tasks)(void *state, const struct task_sink *sink,
					  uint64_t deadline_ns, size_t *count);
	/* Gives the waits that are still open, as lasting until end_ns, and starts afresh. */
	void (*end_tasks)(void *state, const struct task_sink *sink, uint64_t end_ns);
};

DECLARE_REGISTRY(runtimes, struct runtime);

/* The unwinder comes before this folder, so it has tables of its own for its parts. */
#define REGISTER_RUNTIME(runtime)                                  \
	REGISTER_AS(code_sources, runtime##_code, (runtime).code); \
	REGISTER_AS(jit_sources, runtime##_jit, (runtime).jit);    \
	REGISTER(runtimes, runtime)

/* Whether the text is in the thread's command line or environment. A '-' in it matches '_' too. */
bool runtime_has_setting(pid_t tid, const char *setting);

/* Like memory_read() for all of `size` bytes. It leaves zeros if it fails. */
bool runtime_read(pid_t pid, uint64_t address, void *out, size_t size);
/* 0 if it cannot be read. */
uint64_t runtime_read_word(pid_t pid, uint64_t address);

/* Adds a frame at the root end. A stack that is full is marked as too deep, and gives false. */
bool unwound_push(struct unwound *stack, const struct frame *frame, uint64_t stack_pointer);
/* Copies only the frames that are in use. */
void unwound_copy(struct unwound *to, const struct unwound *from);

extern const struct frame unknown_frame, truncated_frame;
