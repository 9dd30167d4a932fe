/* A switch of branch rewrites watched files too. What it brings from a commit older than the run is no alarm.
 */
#pragma once

#include "launcher/changes/judge.h"
#include "plan/plan.h"

/* Keeps the text of the repository's refs. A commit's date can be forged, but not that these led to it. */
void checkouts_note_refs(const struct plan *plan, struct buffer *refs);
/* Clears the suspects that are such checkouts. It takes agentjail-checkpoint, and without it clears none. */
void checkouts_clear(const struct plan *plan, const struct buffer *refs, struct suspect *suspects,
                     size_t count);
