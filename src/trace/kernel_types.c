#include "trace/kernel_types.h"

#include <bpf/btf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/intern.h"
#include "host/host.h"

/* Newer kernels let the file be mapped, which saves some 1,500 reads and a copy. */
static struct btf *read_btf(void)
{
	_cleanup_close_ int fd = open(HOST_BTF_PATH, O_RDONLY | O_CLOEXEC);
	struct stat status = {};
	void *bytes = fd < 0 || fstat(fd, &status)
			      ? MAP_FAILED
			      : mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes == MAP_FAILED)
		return btf__parse_raw(HOST_BTF_PATH);

	struct btf *btf = btf__new(bytes, status.st_size);

	munmap(bytes, status.st_size);
	return btf;
}

struct error *kernel_types_init(struct kernel_types *types)
{
	types->btf = read_btf();
	if (!types->btf)
		return error_hint(
			error_from_errno("cannot read the kernel's BTF at " HOST_BTF_PATH),
			"build wallprof with a newer libbpf");
	types->subset_fd = memfd_create("btf", MFD_CLOEXEC);
	if (types->subset_fd < 0)
		return error_from_errno("cannot make a file in memory");
	snprintf(types->subset_path, sizeof(types->subset_path), "/proc/self/fd/%d",
		 types->subset_fd);
	types->open_options = (struct bpf_object_open_opts){
		.sz = sizeof(types->open_options),
		.btf_custom_path = types->subset_path,
	};
	return NULL;
}

void kernel_types_deinit(struct kernel_types *types)
{
	if (!types->btf)
		return;
	closep(&types->subset_fd);
	btf__free(take_ptr(&types->btf));
}

struct subset {
	const struct btf *kernel;
	struct btf *btf;
	struct map ids; /* the kernel's -> ours */
	bool failed;
};

/* Returns the type's id in the subset. To CO-RE all pointers are alike, so they lead nowhere. */
static __u32 copy_type(struct subset *subset, __u32 kernel_id)
{
	const struct btf_type *original = btf__type_by_id(subset->kernel, kernel_id);

	if (!kernel_id || btf_is_func_proto(original))
		return 0;
	if (map_find(&subset->ids, kernel_id))
		return map_value(&subset->ids, kernel_id);

	int id = btf__add_type(subset->btf, subset->kernel, original);

	subset->failed |= id < 0;
	if (id < 0)
		return 0;
	map_insert(&subset->ids, kernel_id)->value = id;

/* Adding a type moves the others, so ours is looked up again after each. */
#define REFER(field, kernel_target)                                                          \
	do {                                                                                 \
		__u32 target = copy_type(subset, kernel_target);                             \
		struct btf_type *copy = (struct btf_type *)btf__type_by_id(subset->btf, id); \
		(field) = target;                                                            \
	} while (0)

	if (btf_is_composite(original)) {
		for (int i = 0; i < btf_vlen(original); i++)
			REFER(btf_members(copy)[i].type, btf_members(original)[i].type);
	} else if (btf_is_array(original)) {
		REFER(btf_array(copy)->type, btf_array(original)->type);
		REFER(btf_array(copy)->index_type, btf_array(original)->index_type);
	} else if (btf_is_mod(original) || btf_is_typedef(original) || btf_is_ptr(original)) {
		REFER(copy->type, btf_is_ptr(original) ? 0 : original->type);
	}
	return id;
}

/* The name of a type that a relocation can start from, or NULL. */
static const char *root_name(const struct btf *btf, __u32 id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	if (!type->name_off ||
	    !(btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type)))
		return NULL;
	return btf__name_by_offset(btf, type->name_off);
}

struct error *kernel_types_subset(struct kernel_types *types, const struct bpf_object *object)
{
	const struct btf *ours = bpf_object__btf(object);
	_cleanup_(intern_deinit) struct intern wanted = {};
	_cleanup_(btf__freep) struct btf *btf = btf__new_empty();
	struct subset subset = { .kernel = types->btf, .btf = btf, .failed = !btf };
	__u32 size = 0;

	for (__u32 id = 1; id < btf__type_cnt(ours); id++) {
		const char *name = root_name(ours, id);
		const char *flavour = name ? strstr(name, "___") : NULL;

		if (name)
			intern_bytes(&wanted, name,
				     flavour ? (size_t)(flavour - name) : strlen(name));
	}
	for (__u32 id = 1; id < btf__type_cnt(types->btf) && !subset.failed; id++) {
		const char *name = root_name(types->btf, id);

		if (name && intern_find(&wanted, name, strlen(name)))
			copy_type(&subset, id);
	}
	map_deinit(&subset.ids);

	const void *bytes = subset.failed ? NULL : btf__raw_data(btf, &size);

	if (!bytes || ftruncate(types->subset_fd, size) ||
	    pwrite(types->subset_fd, bytes, size, 0) != size)
		return error_from_errno("cannot prepare the kernel's types");
	return NULL;
}

bool kernel_has_tracepoint(const struct kernel_types *types, const char *name)
{
	_cleanup_free_ char *type_name = xasprintf("btf_trace_%s", name);

	return types->btf && btf__find_by_name_kind(types->btf, type_name, BTF_KIND_TYPEDEF) > 0;
}

bool kernel_has_helper(const struct kernel_types *types, const char *name)
{
	_cleanup_free_ char *constant = xasprintf("BPF_FUNC_%s", name);
	int id = types->btf ? btf__find_by_name_kind(types->btf, "bpf_func_id", BTF_KIND_ENUM) : 0;
	const struct btf_type *helpers = id > 0 ? btf__type_by_id(types->btf, id) : NULL;

	for (int i = 0; helpers && i < btf_vlen(helpers); i++)
		if (strcmp(btf__name_by_offset(types->btf, btf_enum(helpers)[i].name_off),
			   constant) == 0)
			return true;
	return false;
}

bool kernel_is_too_old(void)
{
	struct utsname names;

	if (uname(&names) || strverscmp(names.release, "5.15") >= 0)
		return false;

	/* RHEL 9 calls itself 5.14, and has the newest helper that we cannot do without. */
	_cleanup_(kernel_types_deinit) struct kernel_types types = {};

	error_destroy(kernel_types_init(&types));
	return !kernel_has_helper(&types, "task_pt_regs");
}
