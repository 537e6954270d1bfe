#include "base/escape.h"

#include <unistr.h>

#include "base/vec.h"

enum {
	PIECE_MAX = sizeof("&quot;")
};

size_t utf8_decode(const char *text, uint32_t *character)
{
	*character = (uint8_t)*text;

	int length = *character < 0x80 ? 1 : u8_strmbtouc(character, (const uint8_t *)text);

	return length < 0 ? 0 : length;
}

static bool is_inert(uint32_t character)
{
	static const uint32_t active[][2] = {
		{ 0x00, 0x1f },     /* C0 controls */
		{ 0x7f, 0x9f },     /* DEL and C1 controls */
		{ 0x2028, 0x202e }, /* line separators and bidirectional overrides */
		{ 0x2066, 0x2069 }, /* bidirectional isolates */
		{ 0xfffe, 0xffff }, /* not allowed in XML */
	};

	for (size_t i = 0; i < ARRAY_SIZE(active) && character >= active[i][0]; i++)
		if (character <= active[i][1])
			return false;
	return true;
}

static const char *replacement(uint32_t character, enum escape_style style)
{
	static const char *const entities[] = {
		['"'] = "&quot;", ['&'] = "&amp;", ['\''] = "&#39;", ['<'] = "&lt;", ['>'] = "&gt;",
	};

	if (style == ESCAPE_XML && character < ARRAY_SIZE(entities))
		return entities[character];
	return style == ESCAPE_FOLDED && character == ';' ? ":" : NULL;
}

/* Steps *text over a plain run or one special character, and returns what stands for it. */
static const char *next_piece(const char **text, enum escape_style style, char room[PIECE_MAX],
			      size_t *size)
{
	const char *start = *text;
	uint32_t character;
	size_t length;

	while ((length = utf8_decode(*text, &character)) && is_inert(character) &&
	       !replacement(character, style))
		*text += length;
	*size = *text - start;
	if (*size)
		return start;

	const char *piece = replacement(character, style);

	if (!piece) {
		snprintf(room, PIECE_MAX, "\\x%02x", (uint8_t)*start);
		piece = room;
	}
	++*text;
	*size = strlen(piece);
	return piece;
}

void escape_write(FILE *out, const char *text, enum escape_style style)
{
	while (*text) {
		char room[PIECE_MAX];
		size_t size;
		const char *piece = next_piece(&text, style, room, &size);

		fwrite(piece, 1, size, out);
	}
}

char *escape_copy(const char *text, enum escape_style style)
{
	VEC(char) copy = {};

	while (*text) {
		char room[PIECE_MAX];
		size_t size;
		const char *piece = next_piece(&text, style, room, &size);

		vec_reserve(&copy, copy.count + size + 1);
		memcpy(copy.items + copy.count, piece, size);
		copy.count += size;
	}
	vec_push(&copy, '\0');
	return copy.items;
}

char *base64_encode(const uint8_t *bytes, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
	char *text = xcalloc(size / 3 * 4 + 5, 1), *out = text;

	for (size_t at = 0; at < size; at += 3) {
		size_t left = size - at;
		uint32_t group = bytes[at] << 16 | (left > 1 ? bytes[at + 1] << 8 : 0) |
				 (left > 2 ? bytes[at + 2] : 0);

		for (size_t i = 0; i < 4; i++)
			*out++ = digits[i <= left ? group >> (18 - 6 * i) & 63 : 64];
	}
	return text;
}
