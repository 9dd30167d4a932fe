/* The part of a page that follows the findings: hosts, models, changes, coverage and so on. */
#pragma once

#include "report/render/page.h"

#define NAME_CLIP 48

/* A page in the making. */
struct making {
	struct page *page;
	const struct summary *summary;
	const struct page_size *size;
	struct wording wording;
};

void sections_write(const struct making *making, bool content);
