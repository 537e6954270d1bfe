/* What a wait was for. Each function returns the id of a resource in the window's capture, or 0. */
#pragma once

#include "record/threads.h"

/* The file or socket that the record describes. `woken_by` is a process that used it, or 0. */
uint32_t resource_of_file(struct window *window, const struct stack_record *record,
			  uint32_t woken_by);
/* The futex, child or IPC object that the system call's arguments name. */
uint32_t resource_of_arguments(struct window *window, const struct window_thread *thread,
			       const struct stack_record *record);
/* The cgroup of a record that has a frozen span. */
uint32_t resource_of_freezer(struct window *window, const struct stack_record *record);
uint32_t resource_of_quota(struct window *window, const struct stack_record *record);

/* "10.0.0.1:80" or "[::1]:80", for the caller to free. */
char *resources_address_text(int family, const uint8_t *address, uint16_t port);
