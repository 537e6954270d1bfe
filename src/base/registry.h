/*
 * Tables that the linker gathers, so that a command, a format or a runtime is one file and no
 * list elsewhere. The order is that of the source files' names.
 */
#pragma once

/* Adds `object`, a static const struct, to `table`. */
#define REGISTER(table, object) REGISTER_AS(table, object, object)
/* Likewise for a member of one. `name` is any that is unique in the file. */
#define REGISTER_AS(table, name, object)                         \
	static const __typeof__(object) *const registered_##name \
		__attribute__((used, section("wallprof_" #table))) = &(object)

/* Makes `table`, whose entries are of `type`, known in this file. It may be empty. */
#define DECLARE_REGISTRY(table, type)                                                \
	extern const type *const table##_begin[] __asm__("__start_wallprof_" #table) \
		__attribute__((weak));                                               \
	extern const type *const table##_end[] __asm__("__stop_wallprof_" #table)    \
		__attribute__((weak))

/* Declares `entry`; *entry points to each registered object in turn. */
#define registry_for_each(entry, table) \
	for (__typeof__(&table##_begin[0]) entry = table##_begin; (entry) != table##_end; (entry)++)
