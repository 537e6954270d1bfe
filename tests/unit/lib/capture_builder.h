/*
 * Builds synthetic captures, through the real writer and reader. A failure aborts the test.
 *
 *	struct builder *b = builder_create(NULL, NS_PER_S);
 *	uint32_t worker = builder_thread(b, builder_process(b, 100, "shop"), 101, "worker");
 *	builder_event(b, (struct capture_event){ .thread = worker, .state = STATE_BLOCKED,
 *		.duration_ns = NS_PER_MS, .user_stack = builder_stack(b, "main;libc.so.6`read") });
 *	struct capture *capture = builder_finish(b);
 */
#pragma once

#include "base/units.h"
#include "capture/writer.h"

struct builder {
	struct capture_writer *writer; /* for the rows that have no helper here */
	struct capture_info info;
	VEC(struct capture_thread) threads; /* by id; may be changed until the end */
};

/* With a NULL path the capture leaves no file. */
struct builder *builder_create(const char *path, uint64_t window_ns);
/* Frees the builder. What no event covers of a thread's time counts as running. */
struct capture *builder_finish(struct builder *builder);

uint32_t builder_process(struct builder *builder, uint32_t pid, const char *comm);
/* A target thread that lives for the whole window. */
uint32_t builder_thread(struct builder *builder, uint32_t process, uint32_t tid, const char *comm);
/* "root;...;leaf". A frame is NAME, in the module "app", or MODULE`NAME. "" gives 0. */
uint32_t builder_stack(struct builder *builder, const char *folded);
uint32_t builder_kernel_stack(struct builder *builder, const char *folded);
uint32_t builder_call(struct builder *builder, const char *name);
uint32_t builder_resource(struct builder *builder, struct capture_resource resource);
/* A weight of 0 becomes the duration, or for an on-CPU sample the sampling period (10 ms). */
uint32_t builder_event(struct builder *builder, struct capture_event event);
