/* The parts that the JSON reports share. docs/reference/report.md has the keys. */
#pragma once

#include <jansson.h>

#include "diagnose/findings.h"

/* Each returns a new reference. */

/* The array of findings, in their order. */
/* Adds "source", if a line is known. */
void json_set_place(json_t *object, struct source_place place);
json_t *json_finding(const struct view *view, const struct finding *finding);
/* Raw text as a string of valid UTF-8. */
json_t *json_text(const char *raw);
/* The names of the user frames and then the kernel frames, root first. */
json_t *json_stack(const struct capture *capture, uint32_t user_stack, uint32_t kernel_stack);

void json_set_number(json_t *object, const char *key, uint64_t number);
void json_set_text(json_t *object, const char *key, const char *raw);
void json_set_flag(json_t *object, const char *key, bool flag);
/* Adds "container", "container_id", "pod" and "namespace", where it has them. Returns `object`. */
json_t *json_with_container(json_t *object, const struct capture_process *process);
/* "pid", "tid" and "comm", and the container. */
void json_set_thread(json_t *object, const struct capture *capture, uint32_t thread);
/* Each adds an empty child, which its parent owns. */
json_t *json_add_array(json_t *object, const char *key);
json_t *json_append_object(json_t *array);
