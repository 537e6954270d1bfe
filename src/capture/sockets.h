/* What the reader and the merger need to know about the rows of socket_rows.h. */
#pragma once

#include "capture/writer.h"

/* Adds all that reports sum over these rows to *total. False if that overflows. */
bool sockets_add_totals(const struct capture *capture, int64_t *total);
/* Checks the promises that socket_rows.h makes about the times within a row. */
struct error *sockets_check(const struct capture *capture);

/* The ids from which a window's rows begin, in a capture that is being merged. */
struct socket_marks {
	size_t buckets, requests, calls;
};

/* For the window that is about to be added. */
struct socket_marks sockets_mark(const struct capture *whole);
/*
 * Undoes the cut between the last two windows: what it went through becomes one row, and no longer
 * counts as open. Returns where the last window's rows begin now.
 */
struct socket_marks sockets_join(struct capture *whole, struct socket_marks earlier,
				 struct socket_marks later);
/*
 * Moves the requests and calls before `latest` to the writer, and adds up the buckets there that
 * share a key. Returns where the latest window's rows begin now.
 */
struct socket_marks sockets_spill(struct capture *whole, struct socket_marks latest,
				  struct capture_writer *writer);
