/* What the BPF programs are told of a language runtime, and what they add to a record for it. */
#pragma once

#include "bpf/layouts/chain.h"
#include "bpf/layouts/go.h"
#include "bpf/layouts/jvm.h"
#include "bpf/layouts/python.h"

enum runtime_kind {
	RUNTIME_NONE,
	RUNTIME_GO,
	RUNTIME_PYTHON,
	RUNTIME_PHP,
	RUNTIME_RUBY,
	RUNTIME_JVM,
};

struct runtime_layout {
	__u32 kind;
	union {
		struct go_thread_layout go;
		struct python_layout python;
		struct chain_layout chain;
		struct jvm_layout jvm;
	};
};

#define RUNTIME_SLOTS 512
#define RUNTIME_PROBES 4

/* A layout is in one of the RUNTIME_PROBES slots from that of its key on. */
struct runtime_slot {
	__u64 key; /* 0 if it is free */
	struct runtime_layout layout;
};

/*
 * From what the kernel notes of an address space at exec. A fork keeps the key, as it keeps the
 * layout, so a child is understood from its first instruction.
 */
static inline __u64 runtime_key(__u64 stack_start, __u64 code_end)
{
	return (stack_start * 0x9e3779b97f4a7c15ULL + code_end) * 0xbf58476d1ce4e5b9ULL | 1;
}

static inline __u32 runtime_slot_index(__u64 key, __u32 probe)
{
	return ((key >> 32) + probe) % RUNTIME_SLOTS;
}
