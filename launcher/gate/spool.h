/* Takes event lines from the loop and writes them in another thread, so that a slow or full disk holds
 * up no call. What does not fit is dropped, and the record gets a `gap`. */
#pragma once

#include "common/record.h"

#define SPOOL_BYTES_MAX ((size_t)2 << 20)

struct spool;

struct spool *spool_open(struct record *record);
void spool_add(struct spool *spool, const char *line, size_t length);
/* Writes what is left. A loss that could not be reported yet is passed on to `record`. */
void spool_close(struct spool **closed);
