/* The plan that `show` and `why` answer from. */
#pragma once

#include "launcher/conversation/view.h"
#include "launcher/supervisor/machine.h"

struct subject {
	/* Points into one of the two below. */
	const struct plan *plan;
	struct inspection inspection;
	struct view_content live;
};

/* Inside a jail it is that run's, unless the options describe another run. */
int subject_find(struct subject *subject, const struct options *options, struct error *error);
void subject_free(struct subject *subject);
