/* What the supervisor does between stops, from time to time. */
#pragma once

#include "tracer/control/session.h"

bool tick_is_due(const Session *session);
void tick(Session *session);
