/* Which objects exist, and for how long. */
#include <errno.h>
#include <sys/auxv.h>

#include "base/units.h"
#include "symbols/debug_file.h"
#include "unwind/object.h"

/* Files that nothing maps stay open for the next short process, and for source lines. */
#define MAX_IDLE_OBJECTS 128
#define SWEEP_INTERVAL_NS (500 * NS_PER_MS)
#define DELETED " (deleted)"

/* The kernel gives every 64-bit process the vDSO that it gave us. */
static int open_vdso(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR); // NOLINT

	if (!header)
		return -1;
	return file_from_bytes(header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr));
}

static struct object *add_object(struct object_store *store, uint64_t identity, const char *path,
				 int fd)
{
	struct object *object = xcalloc(1, sizeof(*object));
	size_t length = strlen(path);

	if (length > strlen(DELETED) && !strcmp(path + length - strlen(DELETED), DELETED))
		length -= strlen(DELETED);
	object->store = store;
	object->identity = identity;
	object->path = xstrndup(path, length);
	object->module = basename(object->path);
	object->account.total_bytes = &store->table_bytes;
	object->file = elf_file_use_account(elf_file_create(fd), &object->account);
	object->build_id = xstrdup(object->file ? object->file->build_id : "");
	map_insert(&store->by_identity, identity)->pointer = object;
	vec_push(&store->objects, object);
	return object;
}

/* By inode and not by build ID, which one file could copy to lend its names to another. */
static uint64_t identity_of_file(const struct stat *status)
{
	uint64_t facts[] = { status->st_dev, status->st_ino, status->st_size,
			     file_modified_ns(status) };

	return hash_bytes(facts, sizeof(facts));
}

static void note_unreadable(struct object_store *store, const char *path, int code)
{
	if (code == EACCES || code == EPERM)
		notes_add(store->notes,
			  "may not read %s, so its frames have no names and may end their stacks; "
			  "run it with sudo, or add CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH and "
			  "CAP_CHECKPOINT_RESTORE",
			  path);
	else if (code == EMFILE || code == ENFILE)
		notes_add(
			store->notes,
			"too many files are open, so some frames have no names; raise `ulimit -n`");
}

struct object *object_acquire(struct object_store *store, const struct file_owner *owner,
			      const struct map_region *region, uint64_t mapped_ns)
{
	bool is_vdso = !region->inode;
	struct stat status;
	_cleanup_close_ int held =
		is_vdso ? -1 : file_hold_mapped(owner, region, mapped_ns, &status);
	int code = errno;
	uint64_t identity =
		held >= 0 ? identity_of_file(&status)
			  : hash_bytes(region->path, strlen(region->path)) + region->inode;
	struct object *object = map_pointer(&store->by_identity, identity);

	if (!object) {
		int fd = is_vdso ? open_vdso() : held >= 0 ? file_open_held(held) : -1;

		if (fd < 0)
			note_unreadable(store, region->path, held >= 0 ? errno : code);
		object = add_object(store, identity, region->path, fd);
		/* A container's root may be out of reach by the time that a name is needed. */
		if (object->file && !is_vdso && file_has_other_root(owner->tid))
			object->debug = elf_file_use_account(
				debug_file_find(object->file, object->path, owner),
				&object->account);
	} else if (!object->users) {
		store->idle_count--;
	}
	object->users++;
	object->owner = *owner;
	return object;
}

static void forget_sites(struct object *object)
{
	map_deinit(&object->sites);
	map_deinit(&object->sought);
	intern_deinit(&object->names);
	arena_deinit(&object->arena);
	object->arena = (struct arena){};
}

static bool is_idle(const struct object *object)
{
	return !object->users &&
	       map_pointer(&object->store->by_identity, object->identity) == object;
}

/* Closes an object that has no user. It is freed too, unless frames point into it. */
static void retire(struct object_store *store, size_t index)
{
	struct object *object = store->objects.items[index];

	if (is_idle(object)) {
		map_remove(&store->by_identity, object->identity);
		store->idle_count--;
	}
	object_close(object);
	if (object->sites.count)
		return;
	forget_sites(object);
	free((char *)object->path);
	free((char *)object->build_id);
	free(object);
	store->objects.items[index] = store->objects.items[--store->objects.count];
}

void object_release(struct object *object)
{
	struct object_store *store = object->store;

	if (--object->users)
		return;
	object->idle_order = ++store->next_idle_order;
	if (++store->idle_count <= MAX_IDLE_OBJECTS)
		return;

	uint64_t oldest_order = UINT64_MAX;
	size_t oldest = 0;

	for (size_t i = 0; i < store->objects.count; i++) {
		const struct object *other = store->objects.items[i];

		if (other->idle_order < oldest_order && is_idle(other)) {
			oldest_order = other->idle_order;
			oldest = i;
		}
	}
	retire(store, oldest);
}

void object_store_sweep(struct object_store *store, uint64_t now_ns)
{
	if (!store->idle_count || now_ns < store->swept_ns + SWEEP_INTERVAL_NS)
		return;
	for (size_t i = store->objects.count; i--;) {
		const struct object *object = store->objects.items[i];

		if (object->idle_order <= store->swept_idle_order && is_idle(object))
			retire(store, i);
	}
	store->swept_ns = now_ns;
	store->swept_idle_order = store->next_idle_order;
}

void object_store_trim(struct object_store *store)
{
	for (size_t i = store->objects.count; i--;) {
		forget_sites(store->objects.items[i]);
		if (!store->objects.items[i]->users)
			retire(store, i);
	}
}

void object_store_deinit(struct object_store *store)
{
	object_store_trim(store);
	vec_deinit(&store->objects);
	map_deinit(&store->by_identity);
	debuginfod_deinit(&store->servers);
}
