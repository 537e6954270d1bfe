/* One line on what to do about a finding. */
#pragma once

#include "diagnose/finding.h"

/* The finding has its chain. The text lives as long as the arena. */
const char *advice_for(const struct view *view, const struct finding *finding, struct arena *arena);
