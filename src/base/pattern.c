#include "base/pattern.h"

#include <string.h>

/* The pattern ends at a NUL or at `end`. Only the latest star ever needs to take more text. */
static bool matches_until(const char *pattern, char end, const char *text)
{
	const char *after_star = NULL, *resume = NULL;

	for (;;) {
		bool ended = !*pattern || *pattern == end;

		if (*pattern == '*') {
			after_star = ++pattern;
			resume = text;
		} else if (!*text) {
			return ended;
		} else if (!ended && *pattern == *text) {
			pattern++;
			text++;
		} else if (!after_star) {
			return false;
		} else if (!*after_star || *after_star == end) {
			return true;
		} else {
			pattern = after_star;
			text = resume = strchrnul(resume + 1, *after_star);
		}
	}
}

bool pattern_matches(const char *pattern, const char *text)
{
	return matches_until(pattern, '\0', text);
}

bool pattern_list_matches(const char *patterns, const char *text)
{
	while (!matches_until(patterns, ' ', text)) {
		patterns = strchr(patterns, ' ');
		if (!patterns)
			return false;
		patterns++;
	}
	return true;
}
