/* Takes event lines from the loop and writes them in another thread, so that a slow or full disk holds
 * up no call. What does not fit is dropped, and the record gets a `gap`. */
#pragma once

#include "common/record.h"

#define EVENT_QUEUE_BYTES_MAX ((size_t)2 << 20)

struct event_queue;

struct event_queue *event_queue_open(struct record *record);
void event_queue_add(struct event_queue *queue, const char *line, size_t length);
/* Writes what is left. A loss that could not be reported yet is passed on to `record`. */
void event_queue_close(struct event_queue **closed);
