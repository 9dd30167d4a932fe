/* What the page shows of one event beyond its line. Each function adds lines. */
#pragma once

#include "report/analysis/summary.h"

/* For a refusal, its rule, and the flag that allows it or why none is offered. For a changed protected file
 * that has no process, why not. */
void detail_add_facts(struct strings *lines, const struct summary *summary, uint32_t event,
                      const struct value *fields);
/* Whether the event has text that only --content puts on a page. */
bool detail_has_content(const struct event *event, const struct value *fields);
/* That text: headers and bodies, a WebSocket message, a tool's result or a diff. Each is cut to `clip` bytes.
 */
void detail_add_content(struct strings *lines, const struct run *run, uint32_t event,
                        const struct value *fields, size_t clip);
