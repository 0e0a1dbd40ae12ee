/* Takes demangled C++, Rust and Go names apart. */
#pragma once

/* Without return type, parameter list, qualifiers or a compiler's suffix such as ".part.0":
 * "void ns::f<int>(char) const" gives "ns::f<int>". The caller frees the result. */
char *function_bare_name(const char *function);

/* The bare name without template arguments: "ns::f". The caller frees the result. */
char *function_short_name(const char *function);

/* For the function by which std::thread calls a lambda or another object of the program's: that
 * object's type, to be freed. Else NULL. */
char *function_thread_callable(const char *function);
