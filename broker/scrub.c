/* Every byte of every download passes here, so the search only takes samples, and looks closer when one fits.
 */
#include "broker/scrub.h"

#include <string.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "common/secret_spellings.h"

#define SAMPLE_BYTES sizeof(uint32_t)
#define STRIDE_MAX 61

struct needle {
	char *text;
	size_t length;
	char *placeholder;
};

static uint32_t sample_at(const char *bytes)
{
	uint32_t sample;

	memcpy(&sample, bytes, sizeof(sample));
	return sample * 0x9e3779b1U >> (32 - SCRUB_FILTER_BITS);
}

static void index_needles(struct scrub_list *list)
{
	list->stride = STRIDE_MAX;
	for (size_t i = 0; i < list->count; i++) {
		list->stride = MIN(list->stride, list->needles[i].length - SAMPLE_BYTES + 1);
		list->longest = MAX(list->longest, list->needles[i].length);
		list->is_first_byte[(uint8_t)list->needles[i].text[0]] = true;
	}
	for (size_t i = 0; i < list->count; i++) {
		for (size_t at = 0; at < list->stride; at++) {
			uint32_t sample = sample_at(list->needles[i].text + at);

			list->filter[sample / 8] |= (uint8_t)(1 << sample % 8);
		}
	}
}

void scrub_list_add(struct scrub_list *list, const char *value, const char *placeholder)
{
	AUTO(spellings_free) struct spellings spellings = { 0 };

	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->needles[i].text, value) == 0)
			return;
	secret_spellings(value, &spellings);
	for (size_t i = 0; i < spellings.count; i++) {
		const char *text = spellings.items[i].text;

		list->needles = must_grow(list->needles, list->count, sizeof(*list->needles));
		list->needles[list->count++] =
		        (struct needle){ must_strdup(text), strlen(text), must_strdup(placeholder) };
	}
	index_needles(list);
}

void scrub_list_free(struct scrub_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		free(list->needles[i].text);
		free(list->needles[i].placeholder);
	}
	free(list->needles);
}

/* The longest needle that the bytes start with. */
static const struct needle *needle_at(const struct scrub_list *list, const char *bytes, size_t length)
{
	const struct needle *found = NULL;

	for (const struct needle *each = list->needles; each < list->needles + list->count; each++)
		if (each->length <= length && (!found || each->length > found->length) &&
		    memcmp(bytes, each->text, each->length) == 0)
			found = each;
	return found;
}

/* The first needle from *at on, which it moves there. */
static const struct needle *find(const struct scrub_list *list, const char *bytes, size_t length, size_t *at)
{
	const size_t stride = list->stride;

	for (size_t last = *at + stride - 1; last + SAMPLE_BYTES <= length; last += stride) {
		uint32_t sample = sample_at(bytes + last);

		if (!(list->filter[sample / 8] & 1 << sample % 8))
			continue;
		for (*at = last + 1 - stride; *at <= last; ++*at) {
			const struct needle *needle = list->is_first_byte[(uint8_t)bytes[*at]]
			                                      ? needle_at(list, bytes + *at, length - *at)
			                                      : NULL;

			if (needle)
				return needle;
		}
	}
	return NULL;
}

/* Where, from `at` on, the rest is the start of a needle; else `length`. */
static size_t find_unfinished(const struct scrub_list *list, const char *bytes, size_t length, size_t at)
{
	for (at = MAX(at, length - MIN(length, list->longest - 1)); at < length; at++) {
		if (!list->is_first_byte[(uint8_t)bytes[at]])
			continue;
		for (const struct needle *each = list->needles; each < list->needles + list->count; each++)
			if (each->length > length - at && memcmp(bytes + at, each->text, length - at) == 0)
				return at;
	}
	return length;
}

static void put_placeholder(const struct scrubber *scrubber, const struct needle *needle, struct buffer *out)
{
	size_t length = strlen(needle->placeholder),
	       wanted = scrubber->keeps_length ? needle->length : length;

	buffer_append(out, needle->placeholder, MIN(length, wanted));
	for (; length < wanted; length++)
		buffer_append_char(out, '-');
}

/* Returns how many bytes are settled. */
static size_t replace(const struct scrubber *scrubber, const char *bytes, size_t length, bool is_last,
                      struct buffer *out)
{
	const struct scrub_list *list = scrubber->list;
	size_t copied = 0, at = 0;
	size_t settled = is_last || list->count == 0 ? length : find_unfinished(list, bytes, length, 0);

	for (const struct needle *needle;
	     list->count > 0 && (needle = find(list, bytes, length, &at)) && at < settled;) {
		buffer_append(out, bytes + copied, at - copied);
		put_placeholder(scrubber, needle, out);
		copied = at += needle->length;
		if (copied > settled)
			settled = find_unfinished(list, bytes, length, copied);
	}
	buffer_append(out, bytes + copied, settled - copied);
	return settled;
}

void scrub(struct scrubber *scrubber, const char *bytes, size_t length, struct buffer *out)
{
	struct buffer *held = &scrubber->held;

	held->limit = SIZE_MAX / 2;
	if (held->length > 0) {
		buffer_append(held, bytes, length);
		buffer_consume(held, replace(scrubber, held->data, held->length, false, out));
	} else if (length > 0) {
		size_t settled = replace(scrubber, bytes, length, false, out);

		if (settled < length)
			buffer_append(held, bytes + settled, length - settled);
	}
	if (held->length == 0)
		buffer_free(held);
}

void scrub_finish(struct scrubber *scrubber, struct buffer *out)
{
	if (scrubber->held.length > 0)
		replace(scrubber, scrubber->held.data, scrubber->held.length, true, out);
	buffer_free(&scrubber->held);
}

void scrub_whole(const struct scrub_list *list, const char *bytes, size_t length, struct buffer *out)
{
	if (length > 0)
		replace(&(struct scrubber){ .list = list }, bytes, length, true, out);
}
