#include "render/json/json.h"

#include "bcc/tool.h"
#include "triage/output.h"

/* An array of `make(item)` for each item of a VEC. */
#define JSON_ARRAY_OF(vec, make)                                    \
	({                                                          \
		json_t *array_ = json_array();                      \
		vec_for_each(item_, vec)                            \
			json_array_append_new(array_, make(item_)); \
		array_;                                             \
	})

static json_t *line_string(const char *const *line)
{
	return json_text(*line);
}

static json_t *gap_string(const struct gap *gap)
{
	return json_text(gap->text);
}

static json_t *core_object(const struct core_figures *core)
{
	const double *share = core->share;

	return json_pack("{si sf sf sf sf sf sf}", "cpu", core->cpu, "user", share[CPU_USER],
			 "system", share[CPU_SYSTEM], "interrupt", share[CPU_INTERRUPT], "iowait",
			 share[CPU_IOWAIT], "steal", share[CPU_STEAL], "idle", share[CPU_IDLE]);
}

static json_t *process_object(const struct process_figures *process, bool traced)
{
	json_t *object = json_pack("{sf sf sf sf sf sf sf}", "cpu", process_load(process), "user",
				   process->user, "system", process->system, "short_lived",
				   process->short_lived, "queued", process->queued,
				   "uninterruptible", process->stuck, "on_mutex", process->locked);

	if (process->comm)
		json_object_update_new(object, json_pack("{si so}", "pid", process->pid, "comm",
							 json_text(process->comm)));
	if (traced)
		json_object_update_new(object, json_pack("{sf sf sf sf}", "syscalls_per_s",
							 process->syscall_rate, "short_lived_per_s",
							 process->short_lived_rate, "threads_per_s",
							 process->thread_rate, "signals_per_s",
							 process->signal_rate));
	if (process->short_lived_comm)
		json_object_set_new(object, "short_lived_comm",
				    json_text(process->short_lived_comm));
	return object;
}

static json_t *processes_array(const struct figures *figures)
{
	json_t *array = json_array();

	vec_for_each(process, &figures->processes)
		if (process_is_active(process))
			json_array_append_new(array, process_object(process, figures->traced));
	return array;
}

static json_t *syscall_object(const struct named_rate *call)
{
	return json_pack("{so sf}", "name", json_text(call->name), "per_s", call->rate);
}

static json_t *interrupt_object(const struct named_rate *source)
{
	json_t *object = syscall_object(source);

	json_object_set_new(object, "cpu", json_real(source->load));
	return object;
}

static json_t *stack_object(const struct hot_stack *stack)
{
	json_t *frames = json_array();

	for (size_t i = 0; i < stack->depth; i++)
		json_array_append_new(frames, json_text(stack->frames[i]));
	return json_pack("{si so sf so}", "pid", stack->pid, "comm", json_text(stack->comm),
			 "share", stack->share, "stack", frames);
}

static json_t *cgroup_object(const struct throttled_cgroup *cgroup)
{
	return json_pack("{so sf sf sf}", "cgroup", json_text(cgroup->path), "quota", cgroup->quota,
			 "throttled", cgroup->throttled, "throttled_periods", cgroup->periods);
}

static json_t *queue_object(const struct figures *figures)
{
	json_t *object = json_pack("{sf sI}", "mean_length", figures->total.queued, "mean_ns",
				   (json_int_t)figures->mean_latency_ns);

	if (figures->traced)
		json_object_update_new(object,
				       json_pack("{si sI sI}", "longest", figures->longest_queue,
						 "p50_ns", (json_int_t)figures->p50_latency_ns,
						 "p99_ns", (json_int_t)figures->p99_latency_ns));
	return object;
}

static json_t *diagnosis_object(const struct diagnosis *diagnosis)
{
	return json_pack("{ss so so}", "verdict", situation_key(diagnosis->situation), "evidence",
			 JSON_ARRAY_OF(&diagnosis->evidence, line_string), "next",
			 json_text(diagnosis->next));
}

void triage_print_json(const struct figures *figures, const struct triage_verdict *verdict)
{
	json_t *report = diagnosis_object(verdict->all.items);
	json_t *others = JSON_ARRAY_OF(&verdict->all, diagnosis_object);
	const double *load = figures->load_average;

	json_array_remove(others, 0);

	const struct {
		const char *key;
		json_t *value;
	} members[] = {
		{ "also", others },
		{ "schema", json_integer(1) },
		{ "window_ns", json_integer((json_int_t)figures->window_ns) },
		{ "scope", json_text(figures->scope ?: "this machine") },
		{ "missing", JSON_ARRAY_OF(&figures->missing, gap_string) },
		{ "load_average", json_pack("[fff]", load[0], load[1], load[2]) },
		{ "cores", JSON_ARRAY_OF(&figures->cores, core_object) },
		{ "run_queue", queue_object(figures) },
		{ "total", process_object(&figures->total, figures->traced) },
		{ "processes", processes_array(figures) },
		{ "syscalls", JSON_ARRAY_OF(&figures->syscalls, syscall_object) },
		{ "interrupts", JSON_ARRAY_OF(&figures->interrupts, interrupt_object) },
		{ "stacks", JSON_ARRAY_OF(&figures->stacks, stack_object) },
		{ "throttled", JSON_ARRAY_OF(&figures->cgroups, cgroup_object) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		json_object_set_new(report, members[i].key, members[i].value);
	tool_print_json(report);
}
