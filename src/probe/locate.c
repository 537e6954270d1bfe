#include "probe/locate.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>

#include "base/units.h"
#include "unwind/space.h"

#ifdef ARCH_X86_64
#define TRIPLET "x86_64-linux-gnu"
#else
#define TRIPLET "aarch64-linux-gnu"
#endif
#define LIBRARY_PATH \
	"/usr/local/lib:/usr/lib/" TRIPLET ":/lib/" TRIPLET ":/usr/lib64:/lib64:/usr/lib:/lib"

enum {
	MAX_LIBRARIES = 256
};

static struct object *open_path(struct object_store *store, const char *path)
{
	_cleanup_free_ char *real = realpath(path, NULL);
	struct stat status;

	if (!real || stat(real, &status) || !S_ISREG(status.st_mode))
		return NULL;

	const struct map_region region = { .device = status.st_dev,
					   .inode = status.st_ino,
					   .path = real };
	const struct file_owner self = { .pid = getpid(), .tid = getpid() };
	struct object *object = object_acquire(store, &self, &region, 0);

	if (object->file)
		return object;
	object_release(object);
	return NULL;
}

/* `folders` is a list with colons, and may be NULL. `pattern` is one of glob(3). */
static struct object *search(struct object_store *store, const char *folders, const char *pattern)
{
	_cleanup_free_ char *copy = xstrdup(folders ?: "");
	struct object *object = NULL;

	for (char *rest = copy, *folder; !object && (folder = strsep(&rest, ":"));) {
		_cleanup_free_ char *paths = xasprintf("%s/%s", folder, pattern);
		glob_t found;

		if (!*folder || glob(paths, 0, NULL, &found))
			continue;
		for (size_t i = 0; !object && i < found.gl_pathc; i++)
			object = open_path(store, found.gl_pathv[i]);
		globfree(&found);
	}
	return object;
}

static struct object *search_libraries(struct object_store *store, const char *pattern)
{
	return search(store, getenv("LD_LIBRARY_PATH"), pattern)
		       ?: search(store, LIBRARY_PATH, pattern);
}

struct error *locate_file(struct object_store *store, const char *name, struct object **out)
{
	const char *stem = strncmp(name, "lib", 3) ? name : name + 3;
	_cleanup_free_ char *library = xasprintf("lib%s.so*", strcmp(stem, "pthread") ? stem : "c");

	if (strchr(name, '/') && access(name, R_OK))
		return error_from_errno("cannot read %s", name);
	if (strchr(name, '/'))
		*out = open_path(store, name);
	else
		*out = search(store, getenv("PATH"), name)
			       ?: search_libraries(store, name) ?: search_libraries(store, library);
	if (*out)
		return NULL;
	return error_hint(error_new("%s is no program or library of this machine's kind", name),
			  "give the path of a 64-bit ELF file");
}

static void add_once(object_list *objects, struct object *object)
{
	vec_for_each(known, objects) {
		if (*known == object) {
			object_release(object);
			return;
		}
	}
	vec_push(objects, object);
}

static void add_needed(struct object_store *store, const struct object *object,
		       object_list *objects)
{
	const struct elf_file *file = object->file;
	const Elf64_Shdr *section = elf_file_section_of_type(file, SHT_DYNAMIC);

	if (!section || section->sh_link >= file->sections.count)
		return;

	const Elf64_Shdr *strings = &file->sections.items[section->sh_link];
	_cleanup_free_ Elf64_Dyn *entries = elf_file_load(file, section, MIB);
	_cleanup_free_ char *names = elf_file_load(file, strings, 64 * MIB);

	for (size_t i = 0; entries && names && i < section->sh_size / sizeof(*entries); i++) {
		if (entries[i].d_tag != DT_NEEDED || entries[i].d_un.d_val >= strings->sh_size ||
		    objects->count >= MAX_LIBRARIES)
			continue;

		struct object *library = search_libraries(store, names + entries[i].d_un.d_val);

		if (library)
			add_once(objects, library);
	}
}

void locate_libraries(struct object_store *store, object_list *objects)
{
	for (size_t i = 0; i < objects->count; i++)
		add_needed(store, objects->items[i], objects);
}

struct error *locate_in_process(struct object_store *store, pid_t pid, object_list *objects)
{
	const struct file_owner owner = { .pid = pid, .tid = pid };
	struct space *space = NULL;
	int code = space_read_proc(&space, pid);

	if (!space)
		return error_hint(
			error_from_code(code ?: ESRCH, "cannot look into process %d", pid),
			"give the pid of a running program, and use sudo if it is not yours");
	vec_for_each(mapping, &space->mappings) {
		if (!mapping->file || !mapping->file->region.inode)
			continue;

		struct object *object = object_acquire(store, &owner, &mapping->file->region, 0);

		if (object->file)
			add_once(objects, object);
		else
			object_release(object);
	}
	space_release(space);
	return NULL;
}

void object_list_release(object_list *objects)
{
	vec_for_each(object, objects)
		object_release(*object);
	vec_deinit(objects);
}
