/* What a redactor knows. */
#include <pthread.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "common/placeholder.h"
#include "common/secret_index.h"
#include "common/secret_values.h"
#include "common/text.h"

/* The first byte of each entry of a packed redactor. */
enum {
	PACKED_END,
	PACKED_SECRET,
	PACKED_PUBLIC_VALUE,
	PACKED_FIXTURE,
};

static struct secret_index shapes_only;

static void index_shapes(struct secret_index *index)
{
	for (size_t number = secret_shape_count; number > 0; number--) {
		uint8_t *slot = &index->slots[slot_of(secret_shapes[number - 1].prefix)];

		index->next_shape[number] = *slot;
		*slot = (uint8_t)number;
	}
}

static void index_shapes_only(void)
{
	index_shapes(&shapes_only);
}

const struct secret_index *secret_index_of(const struct redactor *redactor)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (redactor && redactor->index)
		return redactor->index;
	pthread_once(&once, index_shapes_only);
	return &shapes_only;
}

static void add_needle(struct secret_index *index, struct needle needle)
{
	size_t slot = slot_of(needle.spelling.text);
	size_t exact = needle.spelling.encoding == ENCODING_TEXT
	                       ? MIN(needle.spelling.length, sizeof(needle.start))
	                       : SPELLING_ANCHOR;

	memcpy(&needle.start, needle.spelling.text, exact);
	memset(&needle.mask, 0xff, exact);
	needle.next_in_chain = index->first_needles[chain_of(slot)];
	index->needles = must_grow(index->needles, index->needle_count, sizeof(needle));
	index->needles[index->needle_count++] = needle;
	index->first_needles[chain_of(slot)] = (uint32_t)index->needle_count;
	index->slots[slot] |= SLOT_HAS_VALUE;
	index->longest = MAX(index->longest, spelling_reach(&needle.spelling));
}

static void index_value(struct redactor *redactor, const struct known_secret *known)
{
	struct needle needle = { .known = known, .shape = secret_shape_of(known->value) };
	AUTO(spellings_free) struct spellings spellings = { 0 };

	if (!redactor->index) {
		redactor->index = must_calloc(1, sizeof(*redactor->index));
		index_shapes(redactor->index);
	}
	secret_spellings(known->value, &spellings);
	for (size_t i = 0; i < spellings.count; i++) {
		needle.spelling = spellings.items[i];
		spellings.items[i].text = NULL;
		add_needle(redactor->index, needle);
	}
}

static struct known_secret *meet_value(struct redactor *redactor, const struct known_secret *secret)
{
	for (size_t i = 0; i < redactor->known_count; i++)
		if (text_equals(redactor->known[i]->value, secret->value))
			return redactor->known[i];

	struct known_secret *known = must_calloc(1, sizeof(*known));
	*known = (struct known_secret){ must_strdup(secret->name), must_strdup(secret->value),
		                        .is_public = true };
	redactor->known = must_grow(redactor->known, redactor->known_count, sizeof(struct known_secret *));
	redactor->known[redactor->known_count++] = known;
	index_value(redactor, known);
	return known;
}

void redactor_add(struct redactor *redactor, const struct known_secret *secret)
{
	if (strlen(secret->value) < SECRET_LENGTH_MIN)
		return;
	struct known_secret *known = meet_value(redactor, secret);

	known->is_public &= secret->is_public;
	if (!known->file && secret->file && *secret->file)
		known->file = must_strdup(secret->file);
	if (secret->hosts && *secret->hosts) {
		AUTO_FREE char *before = (char *)known->hosts;

		known->hosts =
		        before ? must_format("%s %s", before, secret->hosts) : must_strdup(secret->hosts);
	}
}

void redactor_add_secret(struct redactor *redactor, const char *name, const char *value)
{
	bool is_public = value_is_ordinary(value) || value_is_host_name(value);

	if (!is_placeholder(value, strlen(value)))
		redactor_add(redactor, &(struct known_secret){ name, value, .is_public = is_public });
}

void redactor_add_url_password(struct redactor *redactor, const struct known_secret *secret)
{
	const char *authority = strstr(secret->value, "://");
	struct known_secret part = *secret;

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

	part.is_public |= value_is_ordinary(unescaped);
	part.value = password;
	redactor_add(redactor, &part);
	part.value = unescaped;
	if (!text_equals(password, unescaped))
		redactor_add(redactor, &part);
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
	redactor_add_url_password(redactor, &(struct known_secret){ .name = name, .value = value });
}

/* Where the fingerprint is, or belongs. */
static size_t fixture_position(const struct redactor *redactor, uint64_t fingerprint)
{
	size_t low = 0, high = redactor->fixture_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (redactor->fixtures[middle] < fingerprint)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool redactor_has_fixture(const struct redactor *redactor, uint64_t fingerprint)
{
	size_t at = redactor ? fixture_position(redactor, fingerprint) : 0;

	return redactor && at < redactor->fixture_count && redactor->fixtures[at] == fingerprint;
}

void redactor_add_fixture(struct redactor *redactor, uint64_t fingerprint)
{
	size_t at = fixture_position(redactor, fingerprint);

	if (redactor_has_fixture(redactor, fingerprint))
		return;
	redactor->fixtures = must_grow(redactor->fixtures, redactor->fixture_count, sizeof(fingerprint));
	memmove(redactor->fixtures + at + 1, redactor->fixtures + at,
	        (redactor->fixture_count++ - at) * sizeof(fingerprint));
	redactor->fixtures[at] = fingerprint;
}

void redactor_pack(const struct redactor *redactor, struct buffer *out)
{
	for (size_t i = 0; i < redactor->known_count; i++) {
		const struct known_secret *known = redactor->known[i];
		const char *texts[] = { known->name, known->value, known->file ?: "", known->hosts ?: "" };

		buffer_append_char(out, known->is_public ? PACKED_PUBLIC_VALUE : PACKED_SECRET);
		for (size_t j = 0; j < COUNT_OF(texts); j++)
			buffer_append(out, texts[j], strlen(texts[j]) + 1);
	}
	for (size_t i = 0; i < redactor->fixture_count; i++) {
		uint64_t fingerprint = htole64(redactor->fixtures[i]);

		buffer_append_char(out, PACKED_FIXTURE);
		buffer_append(out, &fingerprint, sizeof(fingerprint));
	}
	buffer_append_char(out, PACKED_END);
}

void redactor_unpack(struct redactor *redactor, struct cursor *packed)
{
	for (uint64_t kind; (kind = cursor_big_endian(packed, 1)) != PACKED_END;) {
		struct known_secret secret = { .is_public = kind == PACKED_PUBLIC_VALUE };

		if (kind == PACKED_FIXTURE) {
			redactor_add_fixture(redactor, cursor_little_endian(packed, sizeof(uint64_t)));
			continue;
		}
		secret.name = cursor_text(packed);
		secret.value = cursor_text(packed);
		secret.file = cursor_text(packed);
		secret.hosts = cursor_text(packed);
		redactor_add(redactor, &secret);
	}
}

void redactor_free(struct redactor *redactor)
{
	for (size_t i = 0; redactor->index && i < redactor->index->needle_count; i++)
		free(redactor->index->needles[i].spelling.text);
	if (redactor->index)
		free(redactor->index->needles);
	for (size_t i = 0; i < redactor->known_count; i++) {
		struct known_secret *known = redactor->known[i];

		free((char *)known->name);
		free((char *)known->value);
		free((char *)known->file);
		free((char *)known->hosts);
		free(known);
	}
	free(redactor->index);
	free(redactor->known);
	free(redactor->fixtures);
	*redactor = (struct redactor){ 0 };
}
