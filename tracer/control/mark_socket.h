/* `pagetrace mark`: a datagram to the supervisor, which answers once the profile is saved.
 *
 * The socket has an abstract name made from the tracing thread's id, which /proc/PID/status gives
 * as TracerPid. Each side checks the other's credentials. */
#pragma once

#include "tracer/control/session.h"

/* For the tracing thread. Raises SIGIO when a request comes. Warns on failure. */
void mark_socket_open(Session *session);
void mark_socket_close(Session *session);
void mark_socket_serve(Session *session);
