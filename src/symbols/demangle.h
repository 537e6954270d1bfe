/* Turns a symbol into the name that its author would know. */
#pragma once

/*
 * Demangles C++ without parameter lists and Rust without hashes, and drops what compilers and glibc
 * add to a name (".isra.0", ".cold", "__GI_"). Free the result.
 */
char *demangle_symbol(const char *symbol);
