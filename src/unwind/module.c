#include "unwind/module.h"

static bool module_of(const struct mapped_file *file, struct module *out)
{
	if (!file || !file->object || !file->object->file)
		return false;

	const struct map_region *region = &file->region;

	vec_for_each(segment, &file->object->file->segments) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
		    segment->p_offset + segment->p_filesz <= region->offset ||
		    segment->p_offset >= mapped_file_offset(file, region->end))
			continue;
		*out = (struct module){
			.object = file->object,
			.bias = region->start - region->offset + segment->p_offset -
				segment->p_vaddr,
			.mapped_ns = file->mapped_ns,
		};
		return true;
	}
	return false;
}

bool module_next(const struct space *space, size_t *position, struct module *out)
{
	while (space && *position < space->mappings.count) {
		const struct mapping *mapping = &space->mappings.items[(*position)++];
		struct module before;

		if (module_of(mapping->file, out) &&
		    (*position == 1 || !module_of(mapping[-1].file, &before) ||
		     before.object != out->object || before.bias != out->bias))
			return true;
	}
	return false;
}

bool module_find_symbol(const struct module *module, const char *name, uint64_t *address,
			uint64_t *size)
{
	uint64_t ignored;

	if (!object_find_symbol(module->object, name, address, size ?: &ignored))
		return false;
	*address += module->bias;
	return true;
}
