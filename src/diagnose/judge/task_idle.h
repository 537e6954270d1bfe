/* Tells idle waits of tasks from harmful ones. They are sampled, and have no waker to go by. */
#pragma once

#include "diagnose/view.h"

enum reason task_reason(const struct view *view, uint32_t event);
