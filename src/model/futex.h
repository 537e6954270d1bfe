/* What a futex wait is for, as far as that can be told without the names of its callers. */
#pragma once

#include "model/model.h"

struct wait_class classify_futex(const struct model *model, const struct capture_event *event);
