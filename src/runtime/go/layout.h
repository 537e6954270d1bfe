/*
 * Where one Go program keeps its goroutines. Nothing here goes by version: the offsets come from
 * the descriptions of types that the program carries for its collector and for reflection.
 */
#pragma once

#include "base/error.h"
#include "bpf/runtime_layout.h"
#include "runtime/go/pclntab.h"

/* These numbers have held since Go 1.14. */
enum goroutine_status {
	STATUS_RUNNABLE = 1,
	STATUS_RUNNING = 2,
	STATUS_SYSCALL = 3,
	STATUS_WAITING = 4,
	STATUS_DEAD = 6,
	STATUS_PREEMPTED = 9,
	STATUS_LEAKED = 10,
	STATUS_LIMIT = 16,
	STATUS_SCANNED = 0x1000,
};

enum {
	GO_MAX_G_BYTES = 512, /* every field of runtime.g that we read lies below this */
	GO_MAX_SOCKET_BYTES = 256,
	GO_MAX_WAITER_BYTES = 128,
	GO_REASON_COUNT = 64,
	GO_REASON_SIZE = 40,
};

/* Offsets in net.netFD. All are 0 in a program without one. */
struct go_socket_layout {
	uint16_t family, type, is_connected, local, remote;
};

/* Addresses are the file's own. */
struct go_layout {
	struct go_thread_layout thread;
	uint16_t g_self, g_status, g_reason;
	uint16_t g_switches; /* a byte that counts how often it stopped running */
	uint16_t g_bytes;    /* up to the end of the last field that we read */
	uint16_t g_waiting;  /* 0 if this or the next three are unknown */
	uint16_t waiter_g, waiter_address, waiter_channel; /* in runtime.sudog */
	uint16_t channel_element;                          /* 0 if unknown */
	uint8_t wrapper_role; /* of the functions that tracebacks leave out; 0 if unknown */
	struct go_socket_layout socket;
	uint64_t all_goroutines;
	uint64_t types;
	char reasons[GO_REASON_COUNT][GO_REASON_SIZE];
};

/* The error says what was not found. */
struct error *go_layout_read(const struct go_table *table, struct go_layout *out);
