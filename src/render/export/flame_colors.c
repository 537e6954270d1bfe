#include "render/export/flame_colors.h"

#include <math.h>

#include "base/intern.h"

static const struct {
	const char *name;
	uint32_t from, to;
} palettes[PALETTE_COUNT] = {
	[PALETTE_HOT] = { "hot", 0xf0683c, 0xfbd042 },
	[PALETTE_IO] = { "io", 0x7f92f0, 0xb0c8fc },
	[PALETTE_WAKEUP] = { "wakeup", 0x48c0c4, 0x98e8e4 },
	[PALETTE_MEM] = { "mem", 0x40c070, 0x90e8b0 },
	[PALETTE_RED] = { "red", 0xf06a6a, 0xfca0a0 },
	[PALETTE_GREEN] = { "green", 0x5cc45c, 0xa0e898 },
	[PALETTE_BLUE] = { "blue", 0x7f92f0, 0xb0c8fc },
	[PALETTE_AQUA] = { "aqua", 0x48c0c4, 0x98e8e4 },
	[PALETTE_YELLOW] = { "yellow", 0xd0c440, 0xf4ec80 },
	[PALETTE_PURPLE] = { "purple", 0xc880e0, 0xe8b8f4 },
	[PALETTE_ORANGE] = { "orange", 0xe89030, 0xfcbc68 },
};

const char *palette_name(enum flame_palette palette)
{
	return palettes[palette].name;
}

uint32_t palette_color(enum flame_palette palette, const char *name, size_t length)
{
	return color_mix(palettes[palette].from, palettes[palette].to,
			 (double)(hash_bytes(name, length) % 256) / 255);
}

uint32_t kind_color(enum wait_kind kind)
{
	/* The hues of render/web/palette.css, light enough for dark text. Related kinds differ in
	 * shade.
	 */
	static const uint32_t colors[KIND_COUNT] = {
		[KIND_CPU] = 0xedb740,       [KIND_RUNQUEUE] = 0xf3e968,
		[KIND_THROTTLED] = 0xc9bf38, [KIND_GC] = 0xe4dfa0,
		[KIND_LOCK] = 0xe48548,      [KIND_DEADLOCK] = 0xec6448,
		[KIND_CONDITION] = 0xd894ba, [KIND_CHANNEL] = 0xe6b8d8,
		[KIND_DISK] = 0x40b896,      [KIND_FAULT] = 0x8cd4bc,
		[KIND_NETWORK] = 0x4f9fd0,   [KIND_PIPE] = 0x80c8f0,
		[KIND_POLL] = 0xa8d4f0,      [KIND_CHILD] = 0x90b0e8,
		[KIND_SLEEP] = 0x989ea8,     [KIND_OTHER] = 0xb4aca4,
		[KIND_FROZEN] = 0xb0a830,
	};

	return colors[kind];
}

uint32_t color_mix(uint32_t from, uint32_t to, double share)
{
	uint32_t mixed = 0;

	for (unsigned int shift = 0; shift < 24; shift += 8) {
		double a = from >> shift & 0xff, b = to >> shift & 0xff;

		mixed |= (uint32_t)lround(a + (b - a) * share) << shift;
	}
	return mixed;
}
