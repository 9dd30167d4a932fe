/* What `top` shows, as lines. Nothing here touches the terminal. */
#pragma once

#include "report/top/watch.h"

struct screen {
	struct strings lines;
	size_t height;
	size_t width;
	/* Which line is selected; 0 for none. */
	size_t selected_line;
};

void screen_of_runs(struct screen *screen, const struct watch *watch, size_t selected);
/* `selected` is a place in the summary's hosts. */
void screen_of_run(struct screen *screen, const struct watched *watched, size_t selected);
