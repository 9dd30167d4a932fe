/* The files and folders that a plan takes for granted. */
#pragma once

#include "plan/plan.h"

/* Creates those that are missing. They must exist before the jail does, to be granted or hidden. */
int create_planned_files(const struct plan *plan, struct error *error);
