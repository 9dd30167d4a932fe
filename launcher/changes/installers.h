/* Explains why a tool could not install its git hook. */
#pragma once

#include "plan/plan.h"

/* `started_ns` is when the run began, by stamp_clock_ns(). */
void installers_explain(const struct plan *plan, int64_t started_ns);
