/* Fields of Java objects, by name. A collector may move an object while it is read. */
#pragma once

#include "bpf/layouts/jvm.h"
#include "runtime/jvm/hotspot.h"

enum java_field {
	JAVA_PARK_BLOCKER,
	JAVA_NATIVE_THREAD,
	JAVA_LOCK_OWNER,
	JAVA_FIELD_COUNT,
};

struct java_objects {
	const struct hotspot_layout *layout;
	bool narrow_references, narrow_classes, compact_headers, uses_zgc, uses_shenandoah;
	uint32_t offsets[JAVA_FIELD_COUNT]; /* 0 until found */
};

/* Keeps `layout`. */
void java_objects_init(struct java_objects *objects, const struct hotspot_layout *layout,
		       pid_t tid);
uint64_t java_class_of(const struct java_objects *objects, pid_t tid, uint64_t object);
struct jvm_class_test java_class_test(const struct java_objects *objects, pid_t tid,
				      uint64_t class);
/* Of a field that the class itself declares, or 0. That of a static one is within the class's
 * mirror. */
uint32_t java_field_offset(const struct hotspot_layout *layout, pid_t tid, uint64_t class,
			   const char *wanted);
/* The java.lang.Thread of a JavaThread. */
uint64_t java_object_of_thread(const struct hotspot_layout *layout, pid_t tid, uint64_t thread);
/* A number, or the address of another object. 0 if the object has no such field. */
uint64_t java_object_field(struct java_objects *objects, pid_t tid, uint64_t object,
			   enum java_field field);
