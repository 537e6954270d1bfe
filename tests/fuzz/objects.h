/* What the targets for ELF files share. */
#pragma once

#include "unwind/object.h"

typedef bool object_visitor(struct object *object, const uint8_t *data, size_t size);

/* Opens the bytes as a mapped file, and returns what `visit` says if they are an ELF file. */
bool with_object(const uint8_t *data, size_t size, object_visitor *visit);
