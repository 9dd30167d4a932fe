/* Every secret starts with three known bytes. A table of their hashes rules out nearly every position
 * of a text in a few instructions, and only the others are compared with the values and the shapes.
 *
 * Whether a secret starts at a position depends on a bounded stretch of text around it. A pass over
 * pieces holds that much back, so its result is the same wherever the pieces end. */
#include "common/redact.h"

#include <string.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "common/secret_index.h"
#include "common/secret_values.h"

/* Deep inside a secret, shapes are not tried: that could take quadratic time. */
#define NESTED_SHAPE_REACH 256

static void copy_up_to(struct redaction *pass, const char *bytes, size_t end, struct buffer *out)
{
	if (end <= pass->copied)
		return;
	if (out)
		buffer_append(out, bytes + pass->copied, end - pass->copied);
	pass->copied = end;
}

/* Marks the pending secret once the scan, now at `at`, has passed its start. */
static void settle(struct redaction *pass, const char *bytes, size_t at, struct buffer *out)
{
	if (!pass->pending.name || at <= pass->pending.start)
		return;
	copy_up_to(pass, bytes, pass->pending.start, out);
	if (out)
		buffer_printf(out, "[redacted:%s]", pass->pending.name);
	pass->copied = pass->pending.end;
	pass->pending.name = NULL;
	pass->marks++;
}

/* Secrets that overlap share one mark, which takes the most telling name. */
static void note(struct redaction *pass, struct secret secret)
{
	struct secret *pending = &pass->pending;

	if (pass->found)
		pass->found(pass->context, &secret);
	if (secret.start < pass->copied) {
		pass->copied = MAX(pass->copied, secret.end);
		if (pending->name && pending->start < pass->copied) {
			pass->copied = MAX(pass->copied, pending->end);
			pending->name = NULL;
		}
		return;
	}
	if (pending->name) {
		size_t start = MIN(pending->start, secret.start), end = MAX(pending->end, secret.end);

		if (pending->known || pending->shape)
			secret = *pending;
		secret.start = start;
		secret.end = end;
	}
	*pending = secret;
}

static struct secret occurrence_of(const struct needle *needle, size_t start, size_t length)
{
	return (struct secret){ .name = needle->known->name,
		                .shape = needle->shape,
		                .known = needle->known,
		                .is_public = needle->known->is_public,
		                .label = start,
		                .start = start,
		                .end = start + length };
}

/* Returns where the longest value that starts at `at` ends, or 0. */
static size_t try_values(struct redaction *pass, const struct secret_text *text, size_t at)
{
	const struct secret_index *index = secret_index_of(pass->redactor);
	const char *bytes = text->bytes + at;
	size_t left = text->length - at, end = 0;
	uint64_t start = 0;

	if (left >= sizeof(start))
		memcpy(&start, bytes, sizeof(start));
	for (uint32_t number = index->first_needles[chain_of(slot_of(bytes))]; number;) {
		const struct needle *needle = &index->needles[number - 1];
		bool may_match = left < sizeof(start) || (start & needle->mask) == needle->start;
		size_t length = may_match ? spelling_match(&needle->spelling, bytes, left, text->cut) : 0;

		number = needle->next_in_chain;
		if (length == 0)
			continue;
		end = MAX(end, at + length);
		note(pass, occurrence_of(needle, at, length));
	}
	return end;
}

static void recognise_fixture(const struct redactor *redactor, const char *bytes, struct secret *secret)
{
	const char *value = bytes + secret->start;
	size_t length = secret->end - secret->start;
	/* Only a private key has a header before it. */
	bool is_key = secret->label < secret->start;

	secret->is_public = value_is_example(value, length) ||
	                    (is_key && !value_may_be_key_lines(value, length)) ||
	                    redactor_has_fixture(redactor, secret_fingerprint(value, length, is_key));
}

static void try_shapes(struct redaction *pass, const struct secret_text *text, size_t at, uint8_t number,
                       size_t value_end)
{
	struct secret secret;

	if (at + NESTED_SHAPE_REACH < pass->copied)
		return;
	for (; number; number = secret_index_of(pass->redactor)->next_shape[number]) {
		if (!secret_shape_match(&secret_shapes[number - 1], text, at, &secret))
			continue;
		if (secret.shape && pass->found)
			recognise_fixture(pass->redactor, text->bytes, &secret);
		if (secret.end > value_end)
			note(pass, secret);
		return;
	}
}

/* The hot loop. Returns the first position before `end` at which a secret could start, or `end`. */
static size_t next_candidate(const uint8_t *slots, const char *bytes, size_t at, size_t end)
{
	while (at + 4 <= end && !(slots[slot_of(bytes + at)] | slots[slot_of(bytes + at + 1)] |
	                          slots[slot_of(bytes + at + 2)] | slots[slot_of(bytes + at + 3)]))
		at += 4;
	while (at < end && !slots[slot_of(bytes + at)])
		at++;
	return at;
}

/* Looks for secrets that start before `end`. */
static void scan(struct redaction *pass, const struct secret_text *text, size_t end, struct buffer *out)
{
	const uint8_t *slots = secret_index_of(pass->redactor)->slots;
	size_t last = MIN(end, text->length > SPELLING_ANCHOR ? text->length - SPELLING_ANCHOR : 0);

	for (size_t at = pass->scanned; (at = next_candidate(slots, text->bytes, at, last)) < last; at++) {
		uint8_t slot = slots[slot_of(text->bytes + at)];

		settle(pass, text->bytes, at, out);
		size_t value_end = slot & SLOT_HAS_VALUE ? try_values(pass, text, at) : 0;
		try_shapes(pass, text, at, slot & (SLOT_HAS_VALUE - 1), value_end);
	}
	settle(pass, text->bytes, end, out);
	pass->scanned = end;
}

size_t redact(const struct redactor *redactor, const char *bytes, size_t length, struct buffer *out)
{
	struct redaction pass = { .redactor = redactor };

	scan(&pass, &(struct secret_text){ bytes, length, false }, length, out);
	if (pass.marks > 0)
		copy_up_to(&pass, bytes, length, out);
	return pass.marks;
}

void redaction_advance(struct redaction *pass, struct buffer *window, struct buffer *out)
{
	size_t reach = MAX(secret_index_of(pass->redactor)->longest, SECRET_SHAPE_AHEAD);

	if (window->length <= reach + SECRET_SHAPE_BEHIND)
		return;
	size_t end = window->length - reach, done = end - SECRET_SHAPE_BEHIND;
	scan(pass, &(struct secret_text){ window->data, window->length, false }, end, out);
	copy_up_to(pass, window->data, end, out);

	buffer_consume(window, done);
	pass->scanned -= done;
	pass->copied -= done;
	if (pass->pending.name) {
		pass->pending.start -= done;
		pass->pending.end -= done;
	}
}

void redaction_finish(struct redaction *pass, const char *bytes, size_t length, struct buffer *out)
{
	scan(pass, &(struct secret_text){ bytes, length, pass->cut }, length, out);
	copy_up_to(pass, bytes, length, out);
}

void redaction_search_name(const struct redaction *pass, const char *name)
{
	const struct secret_index *index = secret_index_of(pass->redactor);
	size_t name_length = strlen(name);

	for (size_t i = 0; i < index->needle_count; i++) {
		const struct needle *needle = &index->needles[i];

		for (size_t at = 0; at + needle->spelling.length <= name_length; at++) {
			struct secret secret = occurrence_of(
			        needle, at, spelling_match_in_name(&needle->spelling, name + at));

			if (secret.end > at)
				pass->found(pass->context, &secret);
		}
	}
}
