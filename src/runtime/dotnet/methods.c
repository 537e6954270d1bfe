#include "runtime/dotnet/methods.h"

#include "base/units.h"
#include "runtime/dotnet/compiled.h"
#include "runtime/dotnet/frame_size.h"
#include "runtime/dotnet/metadata.h"
#include "runtime/dotnet/ready_to_run.h"
#include "unwind/idioms.h"
#include "unwind/jit_frames.h"

/* Assemblies can be unloaded, and their memory used again. */
#define NAMES_KEPT_NS NS_PER_S
#define MAX_NAMES 50000
#define MAX_IMAGES 1000
#define MAX_FUNCTIONS 4000000 /* of all images together */

struct dotnet {
	struct clr_layout layout;
	bool reads_compiled_code;
	struct map
		names; /* by code address: a pair of the frame's size and the function's number */
	struct map precompiled; /* struct precompiled, by an image's base */
	size_t function_count;
	uint64_t names_until_ns;
};

struct precompiled {
	uint64_t file_identity;
	struct ready_to_run code;
};

void *dotnet_open(const struct jit_process *process)
{
	pid_t tid = process->owner->tid;
	struct module module;

	for (size_t at = 0; module_next(process->space, &at, &module);) {
		if (strcmp(module.object->module, "libcoreclr.so") != 0)
			continue;

		struct dotnet *dotnet = xcalloc(1, sizeof(*dotnet));

		dotnet->reads_compiled_code = clr_layout_read(&module, tid, &dotnet->layout);
		return dotnet;
	}
	return NULL;
}

bool dotnet_reads_compiled_code(const void *state)
{
	return state && ((const struct dotnet *)state)->reads_compiled_code;
}

void dotnet_forget(void *state)
{
	map_deinit(&((struct dotnet *)state)->names);
}

static void forget_images(struct dotnet *dotnet)
{
	map_for_each(entry, &dotnet->precompiled) {
		ready_to_run_deinit(&((struct precompiled *)entry->pointer)->code);
		free(entry->pointer);
	}
	map_deinit(&dotnet->precompiled);
	dotnet->function_count = 0;
}

void dotnet_close(void *state)
{
	dotnet_forget(state);
	forget_images(state);
	free(state);
}

/* Returns the function's number, or 0. */
static uint32_t name_method(const struct jit_process *process, const struct pe_image *image,
			    uint32_t row)
{
	struct metadata metadata;

	if (!row || !metadata_init(&metadata, image->tid, image->metadata))
		return 0;

	_cleanup_free_ char *name = metadata_method_name(&metadata, row);
	_cleanup_free_ char *module = metadata_module_name(&metadata);

	if (!name || !module)
		return 0;
	return jit_frames_add_line(process->frames, &(struct jit_name){ .function = name }, module);
}

static uint64_t name_compiled(struct dotnet *dotnet, const struct jit_process *process,
			      uint64_t address)
{
	pid_t tid = process->owner->tid;
	struct clr_method method;
	struct pe_image image;

	if (!dotnet->reads_compiled_code ||
	    !clr_find_method(&dotnet->layout, tid, address, &method))
		return 0;
	return map_pair(clr_frame_bytes(tid, method.unwind_info),
			pe_image_init(&image, tid, method.image)
				? name_method(process, &image, method.row)
				: 0);
}

static const struct ready_to_run *code_of(struct dotnet *dotnet, const struct pe_image *image,
					  uint64_t file_identity)
{
	struct precompiled *known = map_pointer(&dotnet->precompiled, image->base);

	if (known && known->file_identity == file_identity)
		return &known->code;
	if (known || dotnet->precompiled.count == MAX_IMAGES ||
	    dotnet->function_count > MAX_FUNCTIONS)
		forget_images(dotnet);
	known = map_insert(&dotnet->precompiled, image->base)->pointer = xmalloc(sizeof(*known));
	known->file_identity = file_identity;
	ready_to_run_init(&known->code, image);
	dotnet->function_count += known->code.count;
	return &known->code;
}

static uint64_t name_precompiled(struct dotnet *dotnet, const struct jit_process *process,
				 uint64_t address)
{
	const struct mapped_file *file = space_find(process->space, address)->file;
	pid_t tid = process->owner->tid;
	uint64_t base = pe_base_of_code(tid, file->region.start - file->region.offset);
	struct pe_image image;
	uint32_t row, unwind_info;

	if (!base || !pe_image_init(&image, tid, base) ||
	    !ready_to_run_find(code_of(dotnet, &image, file->region.inode), address - base, &row,
			       &unwind_info))
		return 0;
	return map_pair(clr_frame_bytes(tid, base + unwind_info),
			name_method(process, &image, row));
}

/* Gives a value for `names`. */
typedef uint64_t code_namer(struct dotnet *dotnet, const struct jit_process *process,
			    uint64_t address);

static bool name_frame(struct dotnet *dotnet, const struct jit_process *process,
		       const struct jit_query *query, code_namer *namer, struct jit_code *out)
{
	if (query->time_ns > dotnet->names_until_ns || dotnet->names.count == MAX_NAMES) {
		dotnet->names_until_ns = query->time_ns + NAMES_KEPT_NS;
		dotnet_forget(dotnet);
	}
	if (!map_find(&dotnet->names, query->address))
		map_insert(&dotnet->names, query->address)->value =
			namer(dotnet, process, query->address);

	uint64_t known = map_value(&dotnet->names, query->address);
	uint32_t function = (uint32_t)known, frame_bytes = known >> 32;

	if (function)
		out->frames[0] = jit_frames_get(process->frames, function);
	out->rule = (struct rule){ .kind = RULE_FRAME_POINTER };
	if (frame_bytes && !query->is_exact) {
		out->rule = rule_for_frameless();
		out->rule.cfa.offset = (int32_t)frame_bytes;
	}
	return function;
}

bool dotnet_find(void *state, const struct jit_process *process, const struct jit_query *query,
		 struct jit_code *out)
{
	out->count = 1;
	out->has_generated_caller = false;
	return name_frame(state, process, query, name_compiled, out);
}

void dotnet_amend_in_file(void *state, const struct jit_process *process,
			  const struct jit_query *query, struct jit_code *out)
{
	name_frame(state, process, query, name_precompiled, out);
}
