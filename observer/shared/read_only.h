/* The confinement of the surveyor and of `locate`, which parse files that others wrote. */
#pragma once

#include "common/error.h"

/* Afterwards the process can read what its ids allow, and write only to the descriptors that it has. */
int confine_to_reading(struct error *error);
