#pragma once

#include "capture/capture.h"

/* Saves it under a name that nothing in the folder has, from its time. The caller frees the path.
 */
struct error *save_anew(const struct capture *capture, const char *folder, char **out);
