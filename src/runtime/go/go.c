/* Go: its code, its goroutines, and what the probes must know of both. */
#include <errno.h>
#include <sys/param.h>

#include "bpf/runtime/go_walk.h"
#include "runtime/go/code.h"
#include "runtime/go/functions.h"
#include "runtime/go/process.h"
#include "runtime/go/task_traits.h"
#include "runtime/outside.h"

static void find_globals(struct go_process *go, const struct elf_file *file)
{
	static const char *const names[] = { ".data", ".bss" };

	if (!elf_file_section_of_type(file, SHT_SYMTAB))
		return;
	vec_for_each(section, &file->sections)
		for (size_t i = 0; i < ARRAY_SIZE(names); i++)
			if (section->sh_name < file->section_names_size &&
			    !strcmp(file->section_names + section->sh_name, names[i]))
				go->names.globals[i] =
					(struct address_range){ go->bias + section->sh_addr,
								section->sh_size };
}

static struct error *understand(struct go_process *go, const struct elf_file *file)
{
	_cleanup_(go_table_destroyp) struct go_table *table = go_table_create(file);
	uint8_t byte;

	if (!table)
		return error_new("its table of functions is not of a known form");
	TRY(go_layout_read(table, &go->layout));
	if (!runtime_read(go->process->pid, go->bias + go->layout.all_goroutines, &byte, 1) &&
	    errno == EPERM)
		return error_hint(error_new("its memory may not be read"), "see `wallprof doctor`");
	go->understood = true;
	go->process->layout = (struct runtime_layout){ RUNTIME_GO, .go = go->layout.thread };
	find_globals(go, file);
	return NULL;
}

static void *attach(struct runtime_process *process, const struct module *module)
{
	const struct elf_file *file = module->object->file;

	if (!go_file_is_go(file))
		return NULL;

	struct go_process *go = xcalloc(1, sizeof(*go));

	go->process = process;
	go->bias = module->bias;
	go->stack = xmalloc(process->stack_size);
	go_file_version(file, process->name);

	_cleanup_error_ struct error *error = understand(go, file);

	if (error)
		notes_add(unwinder_notes(process->unwinder),
			  "the goroutines of %s (%s) are not shown: %s; %s", module->object->module,
			  process->name, error->message,
			  error->hint ?: "Go 1.18 to 1.26 are known to work");
	return go;
}

static void detach(void *state)
{
	struct go_process *go = state;

	vec_deinit(&go->goroutines.slots);
	go_names_deinit(&go->names);
	free(go->stack);
	free(go);
}

/* The record's own copy is of the system stack if the goroutine's follows it, and vice versa. */
static struct stack_copy system_stack(const struct runtime_sample *sample,
				      const struct go_context *context)
{
	const struct stack_record *record = sample->record;

	if (!context->pc)
		return (struct stack_copy){ sample->more_stack, context->sp, context->stack_size };
	if (record->flags & STACK_SPARSE)
		return (struct stack_copy){};
	return (struct stack_copy){ sample->more_stack - roundup(record->stack_size, 8),
				    record->stack_address, record->stack_size };
}

static void amend_stack(void *state, const struct runtime_sample *sample, struct unwound *stack,
			struct runtime_facts *facts)
{
	struct go_process *go = state;
	struct go_context context = {};
	const uint8_t *bytes = sample->more_stack;
	uint64_t time_ns = sample->record->header.time_ns;

	if (sample->context) {
		context = *(const struct go_context *)sample->context;
	} else if (sample->asleep && go->understood) {
		go_read_context(&go->layout.thread, sample->record, &context);
		context.stack_size = MIN(context.stack_size, go->process->stack_size);
		runtime_read(go->process->pid, context.sp, go->stack, context.stack_size);
		bytes = go->stack;
	}
	facts->task = context.goroutine;
	if (context.pc && context.stack_size)
		go_join_stacks(go, &context, bytes, time_ns, stack);
	if (sample->context) {
		struct stack_copy system = system_stack(sample, &context);

		go_insert_callers_in_c(go, context.callback_sp, &system, time_ns, stack);
	} else {
		go_read_callers_in_c(go, context.callback_sp, time_ns, stack);
	}
	go_expand_inlined(go, stack);
}

static const struct runtime go_runtime = {
	.code = { .open = go_code_open, .close = go_code_close, .name = go_code_name, .amend_rule = go_code_amend_rule, .lines = go_code_lines,
		  /* It is wrong wherever the runtime switches stacks; the frame pointers are not. */
		  .has_wrong_debug_frame = true, },
	.amend_functions = go_amend_functions,
	.kind = RUNTIME_GO,
	.attach = attach,
	.detach = detach,
	.amend_stack = amend_stack,
	.tasks = &go_task_traits,
	.look_at_tasks = go_look_at_goroutines,
	.end_tasks = go_end_goroutines,
};
REGISTER_RUNTIME(go_runtime);
