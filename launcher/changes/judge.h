/* Decides which changes matter, and makes their diffs. That means parsing what the agent wrote, so it is
 * done in a child that can open no file. */
#pragma once

#include "launcher/changes/snapshot.h"

struct suspect {
	const struct origin *origin;
	struct file_change change;
	/* For the summary: how grave it is, the folder that it may be folded into, and its place there. */
	unsigned grade;
	size_t folder_length, position;
	/* Set until it is found to be harmless. */
	bool matters;
	/* Empty past the first thousand, or if the child failed. */
	struct buffer diff;
};

/* If the child fails, all that it has not cleared still matter. */
void judge_suspects(struct suspect *suspects, size_t count);
