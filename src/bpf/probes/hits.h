/* What probes.bpf.c and src/probe/ say to each other. Times are CLOCK_MONOTONIC. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#include "base/thread_state.h"

#define MAX_HIT_TEXT 8192

/* What it means that a thread reached a probed instruction. */
enum site_role {
	SITE_ENTRY,
	SITE_RETURN,       /* a return instruction */
	SITE_AFTER_CALL,   /* the instruction that a call returns to, or one soon after */
	SITE_START,        /* the first of a USDT pair */
	SITE_END,          /* and the second */
	SITE_PG_ACTIVITY,  /* pgstat_report_activity(state, text) */
	SITE_PG_PLAN,      /* CreateCachedPlan() */
	SITE_MARIADB,      /* dispatch_command(command, thd, text, length) */
	SITE_MYSQL,        /* dispatch_command(thd, data, command) */
	SITE_MYSQL_TEXT,   /* alloc_query(thd, text, length) */
	SITE_MARIADB_TEXT, /* Query_cache::send_result_to_client(cache, thd, text, length) */
};

/* All that the BPF program knows of a site: it travels as the probe's cookie. */
union site_cookie {
	__u64 bits;
	struct {
		/*
		 * The function's number; for PostgreSQL, the distance to MyProcPort; after a call,
		 * the distance from the return address.
		 */
		__s32 value;
		__u32 frame_size : 15; /* how far the stack has grown since the function began */
		__u32 role : 4;
		__u32 in_task : 1;
		__u32 task_id_word : 7; /* where a goroutine keeps its id; 0 if unknown */
		__u32 tail_calls : 1;   /* the function may jump to another */
		__u32 open_ended : 1;   /* and to one whose return instructions are not probed */
		__u32 wide : 1;         /* set in every process that maps the file */
		__u32 standby : 1;      /* takes over from a wide probe */
	};
};

struct hit {
	__u64 time_ns;
	union site_cookie site;
	__u64 thread_key;            /* as in struct identity */
	__u64 task_address, task_id; /* in Go code */
	/* The stack pointer as the call began; in Go, counted from the top, for stacks move. */
	__u64 sp;
	__u64 return_address;
	__u64 values[2]; /* the first arguments, or the result */
	__u64 ledger_start_ns;
	__u64 waited_ns[STATE_COUNT - 1]; /* the ledger's states after STATE_RUNNING */
	__u32 pid, tid;
	__u32 lost; /* hits, so far */
	__u32 text_length;
	bool has_text, text_cut;
	char text[];
};

enum notice_type {
	NOTICE_PROCESS,    /* a process of the target exists */
	NOTICE_NEW,        /* one was born, or runs a new program */
	NOTICE_CALLER,     /* an open-ended function will return to `address` */
	NOTICE_NON_TARGET, /* a wide probe stopped a process that is no target */
};

struct notice {
	__u64 time_ns, process_key, address;
	__u32 type, pid;
};

struct probe_settings {
	__u32 ring_size;
	bool with_ledgers; /* traced_threads is the recorder's, and says who is a target */
	bool with_text;
};

struct probe_control {
	__u32 lost;
	bool narrowed; /* the standby probes have taken over */
	bool non_target_hit;
};
