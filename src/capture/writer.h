/* Writes a capture. A failed write is remembered, and reported by the next commit. */
#pragma once

#include "capture/capture.h"

struct capture_writer;

/*
 * The file has mode 0600. An earlier one at `path` stays until capture_writer_finish(). With a
 * NULL path the capture leaves no file, and is only of use through capture_writer_finish().
 */
struct error *capture_writer_create(const char *path, struct capture_writer **out);
/* As with a NULL path, but it never moves to a temporary file, on a disk that may be full. */
struct error *capture_writer_create_in_memory(struct capture_writer **out);
/* Far cheaper, as it makes no database. It takes no commit, and must be finished with `loaded`. */
struct capture_writer *capture_writer_create_direct(void);
/* Makes the rows so far survive a kill. Every row that they refer to must have been put. */
struct error *capture_writer_commit(struct capture_writer *writer, const struct capture_info *info);
/*
 * Commits and puts the file in place. If `loaded` is not NULL, also reads the capture into it, as
 * capture_load_within() does. A capture without a path stays whole in the writer.
 */
struct error *capture_writer_finish(struct capture_writer *writer, const struct capture_info *info,
				    struct capture **loaded);
/* For `loaded`, in place of the default. */
void capture_writer_set_budget(struct capture_writer *writer, struct capture_budget budget);
/* The capture's size at the last commit, and the room that is left on its disk. */
uint64_t capture_writer_bytes(const struct capture_writer *writer);
uint64_t capture_writer_free_bytes(const struct capture_writer *writer);
/* Once it is finished: as capture_replace() gave them, or NULL if only this capture is left. */
const char *capture_writer_other_path(const struct capture_writer *writer, bool *yielded);
void capture_writer_call_off(struct capture_writer *writer);
/* Goes back to the last commit; false if there is none. `path` is its file, or NULL if it has none.
 */
bool capture_writer_roll_back(struct capture_writer *writer, const char **path);
/* After that: copies the capture to a file, page by page. */
struct error *capture_writer_copy(struct capture_writer *writer, const char *path);
/* $TMPDIR or /var/tmp, where SQLite also keeps a capture that has no path. */
const char *capture_temporary_folder(void);
/* An unfinished capture is kept if it had a commit, and removed if not. */
void capture_writer_destroy(struct capture_writer *writer);
DEFINE_CLEANUP(struct capture_writer *, capture_writer_destroy)

/* `row` is the table's struct from rows.h. NULL text is written as empty, long text is cut. */

/* Appends a row and returns its id. */
uint32_t capture_add(struct capture_writer *writer, enum capture_table table, const void *row);
/* Copies a whole capture into a writer that has no rows yet, or only timed ones. */
void capture_add_all(struct capture_writer *writer, const struct capture *capture);
/* Appends the rows before `end` of a timed table in memory, and takes them out of it. */
#define capture_move_rows(writer, table, rows, end)                               \
	do {                                                                      \
		_cleanup_vec_ __typeof__(*(rows)) all_ = *(rows);                 \
                                                                                  \
		memset((rows), 0, sizeof(all_));                                  \
		for (size_t id_ = 0; id_ < all_.count; id_++)                     \
			if (id_ && id_ < (end))                                   \
				capture_add((writer), (table), &all_.items[id_]); \
			else                                                      \
				vec_push((rows), all_.items[id_]);                \
	} while (0)
/* Like capture_add(), unless an equal row was interned before. */
uint32_t capture_intern(struct capture_writer *writer, enum capture_table table, const void *row);
/* Takes the next id for a row that capture_put() will write before the next commit. */
uint32_t capture_reserve(struct capture_writer *writer, enum capture_table table);
/* Writes or replaces the row `id`. An event is written only once. */
void capture_put(struct capture_writer *writer, enum capture_table table, uint32_t id,
		 const void *row);
/* The stack that is `parent` (0 for none) with `frame` as its new leaf. */
uint32_t capture_push_frame(struct capture_writer *writer, uint32_t parent, uint32_t frame);
