/*
 * What a program that dies must undo, to leave its terminal fit for use. There is one of each, as
 * signal handlers can be given nothing.
 */
#pragma once

#include <termios.h>

#include "base/error.h"

/* Catches the signals that would end the program, and a lack of memory. */
void last_resort_install(void);
/* From now on those write `reset` to standard output, and restore `modes`. */
void last_resort_arm(const char *reset, const struct termios *modes);
void last_resort_disarm(void);

/* Standard error goes to memory, of a bounded size, until it is released or the program dies. */
struct error *stderr_hold(void);
/* What it holds, for the caller to free. */
char *stderr_held(void);
void stderr_release(void);
