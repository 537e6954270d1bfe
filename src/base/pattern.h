/* Patterns for names, in which only '*' is special: the names of functions use every other sign. */
#pragma once

#include <stdbool.h>

bool pattern_matches(const char *pattern, const char *text);
/* `patterns` are separated by single spaces. */
bool pattern_list_matches(const char *patterns, const char *text);
