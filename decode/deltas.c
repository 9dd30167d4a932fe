#include "decode/deltas.h"

#include <stdlib.h>
#include <string.h>

#include "decode/bounds.h"

struct delta {
	/* Where its content lies in the held stream, and where it ends in the joined text. */
	size_t held_start, held_length;
	size_t joined_end;
};

void deltas_init(struct deltas *deltas, struct buffer *held)
{
	*deltas =
	        (struct deltas){ .held = held, .joined = BUFFER_UP_TO(HELD_STREAM_MAX + MESSAGE_BYTES_MAX) };
}

void deltas_add(struct deltas *deltas, int64_t channel, struct view string)
{
	size_t offset = (uintptr_t)string.bytes - (uintptr_t)deltas->held->data;

	if (!view_is_string(string) || string.length <= 2)
		return;
	if (channel != deltas->channel)
		buffer_append_char(&deltas->joined, '\0');
	deltas->channel = channel;
	view_append_text(string, &deltas->joined);

	struct delta delta = { .joined_end = deltas->joined.length };
	/* An event of several lines was read from a copy. */
	if (offset < deltas->held->length) {
		delta.held_start = offset + 1;
		delta.held_length = string.length - (string.bytes[string.length - 1] == '"' ? 2 : 1);
	}
	deltas->items = must_grow(deltas->items, deltas->count, sizeof(delta));
	deltas->items[deltas->count++] = delta;
}

static size_t delta_at(const struct deltas *deltas, size_t offset)
{
	size_t low = 0, high = deltas->count - 1;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (deltas->items[middle].joined_end > offset)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static void blot(void *context, const struct secret *secret)
{
	struct deltas *deltas = context;
	size_t last = delta_at(deltas, secret->end - 1);

	/* Within one delta, it gets an ordinary mark, unless it runs into the end and may be cut. */
	if (delta_at(deltas, secret->label) == last && secret->end < deltas->joined.length)
		return;
	for (size_t i = delta_at(deltas, secret->start); i <= last; i++) {
		memset(deltas->held->data + deltas->items[i].held_start, '*', deltas->items[i].held_length);
		deltas->items[i].held_length = 0;
	}
}

void deltas_blot(struct deltas *deltas, const struct redactor *redactor, bool whole)
{
	struct redaction pass = { .redactor = redactor, .found = blot, .context = deltas, .cut = !whole };

	/* With this after a whole text, nothing runs into the end. */
	if (whole)
		buffer_append_char(&deltas->joined, '\0');
	if (deltas->count > 0)
		redaction_finish(&pass, deltas->joined.data, deltas->joined.length, NULL);
	deltas_free(deltas);
}

size_t deltas_memory(const struct deltas *deltas)
{
	return deltas->joined.capacity + 2 * deltas->count * sizeof(*deltas->items);
}

void deltas_free(struct deltas *deltas)
{
	buffer_free(&deltas->joined);
	free(deltas->items);
	deltas_init(deltas, deltas->held);
}
