/* A growing array: `VEC(int) numbers = {};`. Growing moves the items. */
#pragma once

#include <string.h>

#include "base/alloc.h"

#define VEC(type)                \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

typedef VEC(const char *) text_list;

static inline void *vec_grown(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	if (items && wanted <= *capacity)
		return items;
	*capacity = wanted > *capacity * 2 ? wanted : *capacity * 2;
	return xreallocarray(items, *capacity, item_size);
}

#define vec_item_size(vec) sizeof(__typeof__(*(vec)->items))

#define vec_reserve(vec, wanted) \
	((vec)->items = vec_grown((vec)->items, &(vec)->capacity, (wanted), vec_item_size(vec)))

/* Appends a zeroed item, and returns its address. */
#define vec_add(vec)                         \
	(vec_reserve(vec, (vec)->count + 1), \
	 (__typeof__((vec)->items))memset(&(vec)->items[(vec)->count++], 0, vec_item_size(vec)))

#define vec_push(vec, ...)                                       \
	do {                                                     \
		__typeof__(*(vec)->items) pushed_ = __VA_ARGS__; \
		vec_reserve(vec, (vec)->count + 1);              \
		(vec)->items[(vec)->count++] = pushed_;          \
	} while (0)

/* Declares `item`, a pointer to each item in turn. */
#define vec_for_each(item, vec)                              \
	for (__typeof__(*(vec)->items) *item = (vec)->items; \
	     (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define vec_sort(vec, compare) \
	((vec)->count ? qsort((vec)->items, (vec)->count, vec_item_size(vec), compare) : (void)0)

/* In a vec that is sorted by `member`: how many items have one of at most `key`. */
#define vec_upper_bound(vec, member, key)                           \
	({                                                          \
		size_t low_ = 0;                                    \
		for (size_t high_ = (vec)->count; low_ < high_;) {  \
			size_t middle_ = low_ + (high_ - low_) / 2; \
			if ((vec)->items[middle_].member <= (key))  \
				low_ = middle_ + 1;                 \
			else                                        \
				high_ = middle_;                    \
		}                                                   \
		low_;                                               \
	})

#define vec_deinit(vec) (free((vec)->items), memset((vec), 0, sizeof(*(vec))))

/* For `_cleanup_vec_ VEC(int) numbers = {};`: `items` is the first member. */
#define _cleanup_vec_ _cleanup_(freep)

/* The result of a comparison function for two numbers. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Defines `name`, a comparison function that sorts by a member, and equals by a second one. */
#define DEFINE_ORDER_THEN(name, type, first, second)                                 \
	static int name(const void *left, const void *right)                         \
	{                                                                            \
		const type *a = left, *b = right;                                    \
                                                                                     \
		return COMPARE(a->first, b->first) ?: COMPARE(a->second, b->second); \
	}
#define DEFINE_ORDER(name, type, member) DEFINE_ORDER_THEN(name, type, member, member)
