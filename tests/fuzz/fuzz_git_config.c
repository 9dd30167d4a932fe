/* git's settings and index, and the comparison of a protected file: the first half of the input is its old
 * text, the rest its new. */
#include <string.h>

#include "common/cleanup.h"
#include "policy/changes.h"
#include "policy/git_config.h"
#include "policy/git_index.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool same(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

/* What is written reads back as the same settings. */
static void check_round_trip(const char *text, size_t length)
{
	AUTO(git_config_free) struct git_config first, second = { 0 };
	AUTO(buffer_free) struct buffer written = BUFFER_UP_TO(1 << 20);

	git_config_parse(&first, text, length);
	for (size_t i = 0; i < first.count && !written.overflowed; i++)
		git_setting_write(&first.settings[i], &written);
	if (written.overflowed)
		return;
	if (git_config_parse(&second, buffer_text(&written), written.length) < 0 ||
	    second.count != first.count)
		abort();
	for (size_t i = 0; i < first.count; i++) {
		const struct git_setting *a = &first.settings[i], *b = &second.settings[i];

		if (!same(a->section, b->section) || !same(a->subsection, b->subsection) ||
		    !same(a->key, b->key) || !same(a->value, b->value))
			abort();
	}
}

static void check_path(void *context, const struct git_index_entry *entry)
{
	if (strlen(entry->path) == 0 || strlen(entry->path) >= 4096)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(buffer_free) struct buffer old = BUFFER_UP_TO(size);
	AUTO(buffer_free) struct buffer new = BUFFER_UP_TO(size), out = BUFFER_UP_TO(2048);

	buffer_append(&old, data, size / 2);
	buffer_append(&new, data + size / 2, size - size / 2);
	changes_diff("/r/.git/config", &old, &new, &out);
	for (size_t i = 0; i < out.length; i++)
		if (out.data[i] == '\033')
			abort();
	buffer_truncate(&out, 0);
	changes_extract_git_config(WATCHED_NEW_GIT_CONFIG, (const char *)data, size, &out);
	git_index_visit(data, size, check_path, NULL);
	check_round_trip((const char *)data, size);
	return 0;
}
