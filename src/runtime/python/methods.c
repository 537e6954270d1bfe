#include "runtime/python/methods.h"

#include "bpf/runtime/python_walk.h"
#include "runtime/outside.h"

enum {
	TYPE_DICT = 264,
	MAX_DEPTH = 4, /* of classes in classes, and of decorators */
	MAX_OBJECTS_A_MODULE = 1 << 14,
	MAX_KEPT = 1 << 17,
};

struct search {
	struct methods *methods;
	struct python_heap *heap;
	struct map dicts; /* that it has been through */
};

/* Notes the value if it is a function, and returns a dict of its that may lead to more, or 0. */
static uint64_t visit(struct search *search, uint64_t value)
{
	struct python_heap *heap = search->heap;
	enum object_kind kind = object_kind(heap, value);

	if (kind == OBJECT_METHOD_WRAPPER) {
		value = object_field(heap, value, PYTHON_OBJECT_BODY);
		kind = object_kind(heap, value);
	}
	if (kind == OBJECT_CLASS)
		return object_field(heap, value, TYPE_DICT);
	if (kind != OBJECT_FUNCTION)
		return 0;
	map_insert(&search->methods->functions,
		   object_field(heap, value, heap->offsets.function_code))
		->value = value;
	/* A decorator leaves the function that it wraps in __wrapped__. */
	return object_field(heap, value, heap->offsets.function_dict);
}

static void search_module(struct methods *methods, struct python_heap *heap, uint64_t globals)
{
	struct search search = { methods, .heap = heap };
	_cleanup_vec_ dict_items items = {};
	size_t next = 0;

	dict_read(heap, globals, &items);
	for (int depth = 0; depth < MAX_DEPTH; depth++) {
		for (size_t end = items.count; next < end && next < MAX_OBJECTS_A_MODULE; next++) {
			uint64_t dict = visit(&search, items.items[next].value);

			if (dict && items.count < MAX_OBJECTS_A_MODULE &&
			    !map_insert(&search.dicts, dict)->value++)
				dict_read(heap, dict, &items);
		}
	}
	map_deinit(&search.dicts);
}

char *methods_qualified_name(struct methods *methods, struct python_heap *heap, uint64_t globals,
			     uint64_t code, const char *name)
{
	uint64_t count = object_field(heap, globals, PYTHON_OBJECT_BODY);

	if (methods->functions.count + methods->searched.count > MAX_KEPT)
		methods_deinit(methods);
	if (!map_find(&methods->functions, code) &&
	    map_value(&methods->searched, globals) != count) {
		map_insert(&methods->searched, globals)->value = count;
		search_module(methods, heap, globals);
	}

	uint64_t function = map_value(&methods->functions, code);

	if (object_field(heap, function, heap->offsets.function_code) != code)
		return NULL;

	_cleanup_free_ char *qualified =
		string_read(&heap->process->layout.python, heap->process->pid,
			    object_field(heap, function, heap->offsets.function_name));
	const char *dot = qualified ? strrchr(qualified, '.') : NULL;

	/* A wrapper takes on the name of what it wraps, though its code is shared. */
	return dot && !strcmp(dot + 1, name) ? take_ptr(&qualified) : NULL;
}

void methods_deinit(struct methods *methods)
{
	map_deinit(&methods->functions);
	map_deinit(&methods->searched);
}
