/*
 * The running kernel's BTF. libbpf searches all of its 100,000 types once for each struct that a
 * program reads, which is a third of our start-up, so we hand it a subset instead:
 *
 *	TRY(kernel_types_init(&types));
 *	skeleton = NAME_bpf__open_opts(&types.open_options);
 *	TRY(kernel_types_subset(&types, skeleton->obj));
 *	NAME_bpf__load(skeleton);
 */
#pragma once

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "base/error.h"

/* Zero-initialise it. */
struct kernel_types {
	struct btf *btf;
	struct bpf_object_open_opts open_options;
	int subset_fd;
	char subset_path[sizeof("/proc/self/fd/2147483647")];
};

struct error *kernel_types_init(struct kernel_types *types);
void kernel_types_deinit(struct kernel_types *types);

/* Writes the types that `object` names. Their ids are not the kernel's own. */
struct error *kernel_types_subset(struct kernel_types *types, const struct bpf_object *object);

bool kernel_has_tracepoint(const struct kernel_types *types, const char *name);
/* `name` is without "bpf_", such as "find_vma". */
bool kernel_has_helper(const struct kernel_types *types, const char *name);
/* Older than 5.15, and without backports of its BPF features. */
bool kernel_is_too_old(void);

DEFINE_CLEANUP(struct btf *, btf__free)
