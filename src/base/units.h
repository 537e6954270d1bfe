/* Clocks, and numbers with units as people type and read them. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/error.h"

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL
#define KIB 1024ULL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* For strtok_r(): what parts the items of a list, typed or from `pgrep`, `pidof` or `ps`. */
#define LIST_SEPARATORS ", \t\r\n"

/*
 * CLOCK_MONOTONIC is given as BPF programs and perf events see it: without the offset of our time
 * namespace. So it is no deadline for a system call; clock_deadline() is.
 */
uint64_t clock_ns(clockid_t clock);
/* The instant `ns` from now, for a call that waits on CLOCK_MONOTONIC. */
struct timespec clock_deadline(uint64_t ns);

/* The parsers give usage errors that name `what`, such as "-d", and ignore blanks around. */

/* "250us", "1.5s", "1m30s"; a bare number counts `bare_unit_ns`, or is refused if that is 0. */
struct error *parse_duration(const char *what, const char *text, uint64_t bare_unit_ns,
			     uint64_t *out_ns);
/* "4096", "64K", "8MiB": powers of 1024. */
struct error *parse_size(const char *what, const char *text, uint64_t *out_bytes);
/* A whole decimal number from `min` to `max`. */
struct error *parse_number(const char *what, const char *text, uint64_t min, uint64_t max,
			   uint64_t *out);

struct short_text {
	char text[32];
};

/* "8.6 s", "31 ms", "250 us". Use it within one expression: format_duration(ns).text. */
struct short_text format_duration(uint64_t ns);
/* "64 KiB", "1.5 MiB". */
struct short_text format_size(uint64_t bytes);
