/* Every secret starts with three known bytes. A table of their hashes rules out nearly every position
 * of a text in a few instructions, and only the others are compared with the values and the shapes.
 *
 * Whether a secret starts at a position depends on a bounded stretch of text around it. A pass over
 * pieces holds that much back, so its result is the same wherever the pieces end. */
#include "common/redact.h"

#include <endian.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "common/secret_shapes.h"
#include "common/secret_spellings.h"

enum {
	ANCHOR_LENGTH = 3,
	SLOT_BITS = 14,
	/* A slot holds this flag, and the number of the first shape that starts so. */
	SLOT_HAS_VALUE = 0x80,
	/* Deep inside a secret, shapes are not tried: that could take quadratic time. */
	NESTED_SHAPE_REACH = 256,
};

/* One way to write a variable's value. */
struct needle {
	char *bytes;
	size_t length;
	struct secret secret;
	uint32_t next_in_slot;
};

struct secret_index {
	uint8_t slots[1 << SLOT_BITS];
	/* For each slot, the number of its first needle. */
	uint32_t *first_needles;
	struct needle *needles;
	size_t needle_count;
	size_t longest;
};

/* Shapes and needles are numbered from 1. Those that share a slot form a chain. */
static struct secret_index shapes_only;
static uint8_t next_shape[SECRET_SHAPES_MAX + 1];

/* Reads one byte past the anchor, which makes it a single load. */
static inline size_t slot_of(const char *bytes)
{
	uint32_t word;

	memcpy(&word, bytes, sizeof(word));
	return (le32toh(word) * (0x9e3779U << 8)) >> (32 - SLOT_BITS);
}

static void index_shapes(void)
{
	for (size_t number = secret_shape_count; number > 0; number--) {
		uint8_t *slot = &shapes_only.slots[slot_of(secret_shapes[number - 1].prefix)];

		next_shape[number] = *slot;
		*slot = (uint8_t)number;
	}
}

static const struct secret_index *index_of(const struct redactor *redactor)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (redactor && redactor->index)
		return redactor->index;
	pthread_once(&once, index_shapes);
	return &shapes_only;
}

static void add_needle(struct secret_index *index, const char *bytes, struct secret secret)
{
	size_t slot = slot_of(bytes);
	struct needle needle = { must_strdup(bytes), strlen(bytes), secret, index->first_needles[slot] };

	index->needles = must_grow(index->needles, index->needle_count, sizeof(needle));
	index->needles[index->needle_count++] = needle;
	index->first_needles[slot] = (uint32_t)index->needle_count;
	index->slots[slot] |= SLOT_HAS_VALUE;
	index->longest = MAX(index->longest, needle.length);
}

void redactor_add_secret(struct redactor *redactor, const char *name, const char *value)
{
	AUTO(strings_free) struct strings spellings = { 0 };

	if (strlen(value) < SECRET_LENGTH_MIN || strings_contain(&redactor->values, value))
		return;
	strings_add(&redactor->names, name);
	strings_add(&redactor->values, value);
	if (!redactor->index) {
		redactor->index = must_calloc(1, sizeof(*redactor->index));
		*redactor->index = *index_of(NULL);
		redactor->index->first_needles = must_calloc(1 << SLOT_BITS, sizeof(uint32_t));
	}
	struct secret secret = {
		.name = redactor->names.items[redactor->names.count - 1],
		.value = redactor->values.items[redactor->values.count - 1],
		.shape = secret_shape_of(value),
	};
	secret_spellings(value, &spellings);
	for (size_t i = 0; i < spellings.count; i++)
		add_needle(redactor->index, spellings.items[i], secret);
}

static void add_url_password(struct redactor *redactor, const char *name, const char *value)
{
	const char *authority = strstr(value, "://");

	if (!authority)
		return;
	authority += 3;
	const char *at = memrchr(authority, '@', strcspn(authority, "/"));
	if (!at)
		return;
	const char *colon = memchr(authority, ':', (size_t)(at - authority));
	const char *start = colon ? colon + 1 : authority;
	AUTO_FREE char *password = must_strndup(start, (size_t)(at - start));
	AUTO_FREE char *unescaped = percent_decode(password);

	redactor_add_secret(redactor, name, password);
	redactor_add_secret(redactor, name, unescaped);
}

void redactor_add_variable(struct redactor *redactor, const char *assignment)
{
	size_t name_length = strcspn(assignment, "=");
	AUTO_FREE char *name = must_strndup(assignment, name_length);

	if (!assignment[name_length])
		return;
	const char *value = assignment + name_length + 1;
	if (variable_is_secret(name))
		redactor_add_secret(redactor, name, value);
	add_url_password(redactor, name, value);
}

void redactor_free(struct redactor *redactor)
{
	if (redactor->index) {
		for (size_t i = 0; i < redactor->index->needle_count; i++)
			free(redactor->index->needles[i].bytes);
		free(redactor->index->needles);
		free(redactor->index->first_needles);
		free(take_pointer(&redactor->index));
	}
	strings_free(&redactor->names);
	strings_free(&redactor->values);
}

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

		if (pending->value || pending->shape)
			secret = *pending;
		secret.start = start;
		secret.end = end;
	}
	*pending = secret;
}

/* Returns where the longest value that starts at `at` ends, or 0. */
static size_t try_values(struct redaction *pass, const struct secret_text *text, size_t at)
{
	const struct secret_index *index = index_of(pass->redactor);
	size_t left = text->length - at, end = 0;

	for (uint32_t number = index->first_needles[slot_of(text->bytes + at)]; number;) {
		const struct needle *needle = &index->needles[number - 1];
		size_t length =
		        text->cut && left >= SECRET_LENGTH_MIN ? MIN(needle->length, left) : needle->length;

		number = needle->next_in_slot;
		if (needle->bytes[0] != text->bytes[at] || length > left ||
		    memcmp(text->bytes + at, needle->bytes, length) != 0)
			continue;
		struct secret secret = needle->secret;
		secret.label = secret.start = at;
		secret.end = at + length;
		end = MAX(end, secret.end);
		note(pass, secret);
	}
	return end;
}

static void try_shapes(struct redaction *pass, const struct secret_text *text, size_t at, uint8_t number,
                       size_t value_end)
{
	struct secret secret;

	if (at + NESTED_SHAPE_REACH < pass->copied)
		return;
	for (; number; number = next_shape[number]) {
		if (!secret_shape_match(&secret_shapes[number - 1], text, at, &secret))
			continue;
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
	const uint8_t *slots = index_of(pass->redactor)->slots;
	size_t last = MIN(end, text->length > ANCHOR_LENGTH ? text->length - ANCHOR_LENGTH : 0);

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
	size_t reach = MAX(index_of(pass->redactor)->longest, SECRET_SHAPE_AHEAD);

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
