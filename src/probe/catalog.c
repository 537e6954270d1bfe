#include "probe/catalog.h"

#include "probe/locate.h"

void catalog_init(struct catalog *catalog, const struct spec *spec, struct attach_log *log)
{
	*catalog = (struct catalog){ .spec = spec, .log = log };
	catalog->store.notes = &catalog->unused_notes;
}

void catalog_deinit(struct catalog *catalog)
{
	vec_for_each(file, &catalog->files) {
		object_release((*file)->object);
		vec_deinit(&(*file)->sites);
		free(*file);
	}
	vec_deinit(&catalog->files);
	map_deinit(&catalog->by_inode);
	map_deinit(&catalog->by_object);
	object_store_deinit(&catalog->store);
	notes_deinit(&catalog->unused_notes);
	error_destroy(catalog->refusal);
}

static bool is_candidate(const struct catalog *catalog, const struct object *object)
{
	/* A server's functions are in its program. */
	bool is_server = catalog->spec->kind == SPEC_POSTGRES || catalog->spec->kind == SPEC_MYSQL;

	return object->file && spec_matches_file(catalog->spec, object) &&
	       !(is_server && strstr(object->module, ".so"));
}

/* Takes over the caller's use of the object. */
static struct planned_file *enter(struct catalog *catalog, struct object *object)
{
	struct map_entry *known = map_insert(&catalog->by_object, (uintptr_t)object);

	if (known->pointer) {
		object_release(object);
		return known->pointer;
	}

	struct planned_file *file = known->pointer = xcalloc(1, sizeof(*file));

	file->object = object;
	vec_push(&catalog->files, file);
	if (!is_candidate(catalog, object))
		return file;

	_cleanup_(binary_deinit) struct binary binary;

	binary_init_filtered(&binary, object, plan_filter(catalog->spec));

	struct error *refusal = plan_sites(catalog->spec, &binary, catalog->log, &file->sites);

	if (catalog->checked || catalog->refusal)
		attach_log_post(catalog->log, refusal);
	else
		catalog->refusal = refusal;
	return file;
}

struct planned_file *catalog_mapped(struct catalog *catalog, pid_t pid,
				    const struct map_region *region)
{
	/* The file is kept open, so no other can get its inode. */
	uint64_t inode = hash_number(region->device) ^ region->inode;
	struct planned_file *file = map_pointer(&catalog->by_inode, inode);
	const struct file_owner owner = { .pid = pid, .tid = pid };

	if (file)
		return file;
	file = enter(catalog, object_acquire(&catalog->store, &owner, region, 0));
	if (file->object->file)
		map_insert(&catalog->by_inode, inode)->pointer = file;
	return file;
}

struct error *catalog_named(struct catalog *catalog, const char *name, struct planned_file **out)
{
	struct object *object;

	TRY(locate_file(&catalog->store, name, &object));
	*out = enter(catalog, object);
	return NULL;
}

void catalog_add_libraries(struct catalog *catalog)
{
	_cleanup_vec_ object_list objects = {};

	vec_for_each(file, &catalog->files)
		vec_push(&objects, (*file)->object);

	size_t known = objects.count;

	locate_libraries(&catalog->store, &objects);
	for (size_t i = known; i < objects.count; i++)
		enter(catalog, objects.items[i]);
}

static struct error *no_server(enum spec_kind kind)
{
	if (kind == SPEC_POSTGRES)
		return error_hint(
			error_new("the target has no function pgstat_report_activity, so it is no "
				  "PostgreSQL server, or one without symbols"),
			"give the pid in the first line of postmaster.pid");
	return error_hint(error_new("the target has no function dispatch_command, so it is no "
				    "MariaDB or MySQL server, or one without symbols"),
			  "give the pid of mariadbd or mysqld, or install its debug symbols");
}

static struct error *not_found(struct catalog *catalog)
{
	const struct spec *spec = catalog->spec;
	_cleanup_(near_names_deinit) struct near_names near = {};
	_cleanup_free_ char *unreadable = notes_take(&catalog->unused_notes);
	size_t candidates = 0;

	if (unreadable)
		return error_hint(error_new("cannot read the target's files"), "run it with sudo");
	if (spec->kind == SPEC_POSTGRES || spec->kind == SPEC_MYSQL)
		return no_server(spec->kind);
	if (spec->kind == SPEC_LOCKS)
		return error_hint(error_new("the target has no pthread lock functions"),
				  "leave out --hold");
	vec_for_each(file, &catalog->files) {
		if (!is_candidate(catalog, (*file)->object))
			continue;

		_cleanup_(binary_deinit) struct binary binary;

		binary_init_filtered(&binary, (*file)->object, near_names_filter(spec));
		near_names_consider(&near, spec, &binary);
		candidates++;
	}
	if (!candidates && spec->file)
		return error_hint(error_new("the target has not loaded %s", spec->file),
				  "give the file's path; `wallprof probes PID` lists what it has");

	_cleanup_free_ char *names = near_names_text(&near);
	struct error *error =
		error_new("found no %s %s", spec->kind == SPEC_USDT ? "pair of probes" : "function",
			  spec->text);

	if (names)
		return error_hint(error, "did you mean %s?", names);
	return error_hint(error,
			  "it may be inlined or stripped; `wallprof probes PID` lists what "
			  "can be timed, and FILE:FUNCTION names a file that is loaded later");
}

struct error *catalog_check(struct catalog *catalog)
{
	catalog->checked = true;
	if (catalog->refusal)
		return take_ptr(&catalog->refusal);
	vec_for_each(file, &catalog->files)
		if ((*file)->sites.count)
			return NULL;
	return catalog->files.count ? not_found(catalog) : NULL;
}
