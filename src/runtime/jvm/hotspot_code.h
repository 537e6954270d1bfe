/* HotSpot's code cache: which compiled method or stub holds an address, and what was inlined. */
#pragma once

#include "runtime/jvm/hotspot.h"

enum {
	HOTSPOT_MAX_HEAPS = 8,
	HOTSPOT_MAX_PLACES = 64, /* what an array of places must hold */
};

struct hotspot_cache {
	const struct hotspot_layout *layout;
	size_t heap_count;
	struct hotspot_heap {
		uint64_t start, size;
		uint64_t segments; /* a byte for each: how far to step back towards its block */
		uint32_t segment_bits;
	} heaps[HOTSPOT_MAX_HEAPS];
};

/* A compiled method or a stub. */
struct hotspot_blob {
	uint64_t address;
	uint32_t compile_id;  /* tells it from a later method at the same address */
	uint32_t frame_bytes; /* with the return address; 0 if the JVM does not say */
	uint64_t method;      /* 0 for a stub */
	uint64_t name_address;
	char name[64]; /* of a stub */
	/* Only methods have these. */
	uint64_t code, calls, calls_end, scopes, metadata;
	uint64_t trampolines; /* follow the code; its calls to the interpreter go through them */
	/* A deoptimised frame returns to one of these, and has its true return address in itself.
	 */
	uint64_t deopt_handlers[2];
	uint32_t saved_pc_offset;
};

/* Keeps `layout`. Fails for a version that is not known. */
bool hotspot_cache_init(struct hotspot_cache *cache, const struct hotspot_layout *layout,
			pid_t tid);
bool hotspot_find_blob(const struct hotspot_cache *cache, pid_t tid, uint64_t address,
		       struct hotspot_blob *out);
/* False once its memory has been freed or used again. True if the process has gone. */
bool hotspot_blob_lives(const struct hotspot_cache *cache, pid_t tid, uint64_t address,
			uint64_t name_address, uint32_t compile_id);

/*
 * The places that a call is made from, innermost first and ending in the blob's own method. Returns
 * how many; 0 if the JVM has no record of the call, or the record does not lead to that method.
 */
size_t hotspot_places_of_call(const struct hotspot_cache *cache, pid_t tid,
			      const struct hotspot_blob *blob, uint64_t return_address,
			      struct hotspot_place *places);
/* Likewise for any instruction, as far as the records around it tell. */
size_t hotspot_places_near(const struct hotspot_cache *cache, pid_t tid,
			   const struct hotspot_blob *blob, uint64_t address,
			   struct hotspot_place *places);
