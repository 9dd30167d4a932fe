/* What may have led to a step: the tool call that it belongs to, and where the model had its idea from. */
#pragma once

#include "report/analysis/findings.h"

/* Where only the agent's own account has the calls: the one shell call of that reply which was running. */
uint32_t find_running_call(const struct run *run, uint32_t event, uint32_t model_call);

/* Sets the origin of each step that has one. */
void trace_origins(struct findings *findings, const struct run *run);
