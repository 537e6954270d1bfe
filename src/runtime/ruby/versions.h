/* Where each version of Ruby keeps what is read, and the loads that follow from that. */
#pragma once

#include "bpf/layouts/chain.h"
#include <stdbool.h>
#include <stdint.h>

struct ruby_version {
	uint8_t major, minor;
	uint8_t frame_bytes;
	uint8_t body_lines;    /* insns_info */
	uint8_t string_text;   /* where an embedded string has it */
	uint8_t last_operator; /* tLAST_OP_ID */
	uint16_t thread_context, thread_status, thread_unblock;
	uint16_t thread_native; /* 0 where the next three are in the thread itself */
	uint16_t native_id, native_tid, native_condition;
	uint16_t ractor_gvl, ractor_running; /* threads.gvl or .sched, and .running_ec after it */
	/* A thread that another wakes stays asleep until it has the GVL too. */
	bool wakes_with_gvl;
	bool mutex_has_thread; /* as its second word; or else it has the fiber as its first */
};

/* What is the same in them all. */
enum {
	RUBY_VM_MAIN_THREAD = 40,
	RUBY_THREAD_RACTOR = 24,
	RUBY_THREAD_VM = 32,
	RUBY_CONTEXT_FIBER = 40,
	RUBY_CONTEXT_THREAD = 48,
	RUBY_BODY_SIZE = 4,
	RUBY_BODY_CODE = 8,
	RUBY_BODY_PATH = 64,
	RUBY_BODY_LABEL = 80,
	RUBY_BODY_FIRST_LINE = 88,
	RUBY_LINES_COUNT = 16, /* these two count from body_lines */
	RUBY_LINES_INDEX = 24,
	RUBY_METHOD_ID = 24,
	RUBY_TYPE_BITS = 0x1f,
	RUBY_TYPE_STRING = 5,
	RUBY_TYPE_ARRAY = 7,
	RUBY_STRING_LENGTH = 16,
	RUBY_STRING_POINTER = 24,
	RUBY_ARRAY_EMBEDDED = 16,
};

enum ruby_frame_load {
	RUBY_FRAME,
	RUBY_ENVIRONMENT,
	RUBY_SEQUENCE,
	RUBY_BODY,
	RUBY_LABEL,
	RUBY_PATHS, /* a string, or an array that starts with one */
	RUBY_PATH,
	RUBY_METHOD,
};

/* A chain_context's facts. */
enum ruby_fact {
	RUBY_FACT_CONTEXT,
	RUBY_FACT_THREAD,
	RUBY_FACT_NATIVE,
	RUBY_FACT_RACTOR,
	RUBY_FACT_STATUS,
	RUBY_FACT_UNBLOCK,
	RUBY_FACT_MUTEX,   /* that the thread waits for */
	RUBY_FACT_RUNNING, /* the context of the last thread to take the GVL */
};

/* NULL for one that is not known. */
const struct ruby_version *ruby_find_version(uint32_t major, uint32_t minor);
/* `context_offset` is that of ruby_current_ec from the thread pointer. */
struct chain_layout ruby_make_layout(const struct ruby_version *version, int32_t context_offset);
