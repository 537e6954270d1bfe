/* Writes the turns that the socket programs sampled as the capture's requests and calls. */
#pragma once

#include "record/sockets/socket_names.h"

/*
 * The record is of the recorder's current window. Returns false, and writes nothing, if a row that
 * it refers to is unknown. With `last_try` it goes without those that it can do without.
 */
bool socket_turn_write(struct socket_names *names, const struct turn_record *record, bool last_try);
