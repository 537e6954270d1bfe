/* What the BPF programs are told of a JVM with virtual threads, and what they add to a record. */
#pragma once

#include <linux/types.h>

/* An object is of the class if its word at `offset`, under the mask, has the value. */
struct jvm_class_test {
	__u64 mask, value;
	__u32 offset;
};

struct jvm_layout {
	struct jvm_class_test virtual_thread;
	__u16 tls_offset;    /* of the JavaThread, from the thread pointer */
	__u16 thread_handle; /* in a JavaThread: leads to the object of the thread that it runs */
	__u16 thread_id;     /* in that object */
};

struct jvm_context {
	__u64 virtual_thread; /* its id, or 0 */
};
