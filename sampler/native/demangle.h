/* Short, readable names for the symbols of C, C++ and Rust. They have no parameters, and <> stands
 * for any arguments of a template. */
#pragma once

#include "base/base.h"

enum { NAME_BYTES_MAX = 512 };

/* Writes what fits. A symbol that it can't read stays as it is. */
void demangle(const char *symbol, char *out, size_t size);
