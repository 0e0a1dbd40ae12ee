/* Readable names for C++ and Rust symbols. */
#pragma once

/* The name that a programmer knows a symbol by, to be freed: C++ and Rust demangled, without symbol
 * versions, Rust's hashes, C++ return types, or the suffixes of a compiler's partial copies. */
char *demangle(const char *symbol);
