/*
 * A Go file as it would lie in memory, read by the file's own addresses through a small cache: its
 * tables run to tens of megabytes, of which a recording needs little. What is absent reads as
 * zeros.
 */
#pragma once

#include "symbols/elf_file.h"

struct go_image;

/* Borrows the file. */
struct go_image *go_image_create(const struct elf_file *file);
void go_image_destroy(struct go_image *image);
const struct elf_file *go_image_file(const struct go_image *image);

/* Some linkers leave the pointers of a PIE blank. This fills them in, and says if there are any. */
bool go_image_relocate(struct go_image *image);

void go_image_read(struct go_image *image, uint64_t address, void *out, size_t size);
uint8_t go_image_u8(struct go_image *image, uint64_t address);
uint32_t go_image_u32(struct go_image *image, uint64_t address);
uint64_t go_image_u64(struct go_image *image, uint64_t address);
/* Steps *address over the number. */
uint32_t go_image_varint(struct go_image *image, uint64_t *address);
/* Text that follows its length, cut to fit. */
void go_image_counted_text(struct go_image *image, uint64_t address, char *out, size_t size);
/* Up to a NUL, cut to fit. */
void go_image_text(struct go_image *image, uint64_t address, char *out, size_t size);
