/* The colours of flame graphs, as 0xRRGGBB. Dark text is readable on all of them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/wait_kind.h"

/* The palettes of --color. */
enum flame_palette {
	PALETTE_HOT,
	PALETTE_IO,
	PALETTE_WAKEUP,
	PALETTE_MEM,
	PALETTE_RED,
	PALETTE_GREEN,
	PALETTE_BLUE,
	PALETTE_AQUA,
	PALETTE_YELLOW,
	PALETTE_PURPLE,
	PALETTE_ORANGE,
	PALETTE_COUNT,
};

enum {
	COLOR_NEUTRAL = 0xd4d4d8,
	/* Of differential graphs. Red and blue stay apart for colour-blind readers. */
	COLOR_SAME = 0xe8e8ea,
	COLOR_GREW = 0xf2705c,
	COLOR_SHRANK = 0x62a4e8,
};

const char *palette_name(enum flame_palette palette);
/* A name has the same colour in every graph of one palette. */
uint32_t palette_color(enum flame_palette palette, const char *name, size_t length);
uint32_t kind_color(enum wait_kind kind);
/* `share` of the way from one colour to the other, from 0 to 1. */
uint32_t color_mix(uint32_t from, uint32_t to, double share);
