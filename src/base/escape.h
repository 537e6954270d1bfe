/* Keeps text from a traced program as text, wherever it is shown. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/alloc.h"

/*
 * Every style gives valid UTF-8 on one line. Invalid bytes, control characters and characters
 * that reorder text are written as \xNN, byte by byte.
 */
enum escape_style {
	ESCAPE_TEXT,   /* terminals, and any format whose own library does the quoting */
	ESCAPE_FOLDED, /* also turns ';' into ':', so that one frame stays one frame */
	ESCAPE_XML,    /* also writes <, >, &, " and ' as entities */
};

void escape_write(FILE *out, const char *text, enum escape_style style);
/* The caller frees the result. */
_never_null_ char *escape_copy(const char *text, enum escape_style style);
/* Any bytes as text, with padding. The caller frees the result. */
_never_null_ char *base64_encode(const uint8_t *bytes, size_t size);

/* Decodes the character that starts `text`; returns its length, or 0 if it is not valid UTF-8. */
size_t utf8_decode(const char *text, uint32_t *character);
