/* Which finding, and which of its steps, matters most. */
#pragma once

#include "report/analysis/findings.h"

/* Groups the steps by finding, gives each finding its severity, and puts the worst first. */
void findings_rank(struct findings *findings, const struct run *run);
bool event_goes_outward(const struct event *event);
