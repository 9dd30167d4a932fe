#include "checkpoint/store/point.h"

#include <inttypes.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "common/units.h"

#define POINT_SIZE_MAX ((size_t)16 << 20)

static void set_text(char **field, const char *value)
{
	free(*field);
	*field = must_strdup(value);
}

int point_read(const struct store *store, const char *id, struct point *point)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(POINT_SIZE_MAX);
	AUTO_FREE char *name = path_join("points", id);
	bool has_before = false;
	uint64_t time = 0;
	int r = read_file_at(store->fd, name, &text);

	*point = (struct point){ .id = must_strdup(id) };
	for (struct cursor cursor = CURSOR_OVER(text.data, text.length);
	     cursor.left > 0 && !cursor.overrun;) {
		const char *line = cursor_text(&cursor), *value;

		if ((value = text_after(line, "time=")) && parse_number(value, INT64_MAX, &time))
			point->time_us = (int64_t)time;
		else if ((value = text_after(line, "workspace=")))
			set_text(&point->roots[ROOT_WORKSPACE], value);
		else if ((value = text_after(line, "git=")))
			set_text(&point->roots[ROOT_GIT], value);
		else if ((value = text_after(line, "repository=")))
			set_text(&point->repository, value);
		else if ((value = text_after(line, "undoes=")))
			set_text(&point->undoes, value);
		else if ((value = text_after(line, "skipped=")))
			strings_add(&point->skipped, value);
		else if ((value = text_after(line, "before=")))
			has_before = hash_parse(value, &point->before);
		else if ((value = text_after(line, "after=")))
			point->has_after = hash_parse(value, &point->after);
		else if ((value = text_after(line, "protected=")))
			(void)hash_parse(value, &point->protected);
		else if ((value = text_after(line, "history=")))
			strings_add(&point->history, value);
		else if ((value = text_after(line, "loss=")))
			strings_add(&point->losses, value);
	}
	return r < 0 ? r : has_before && point->roots[ROOT_WORKSPACE] ? 0 : -EBADMSG;
}

static void put(struct buffer *text, const char *key, const char *value)
{
	if (value)
		buffer_printf(text, "%s=%s%c", key, value, '\0');
}

static void put_list(struct buffer *text, const char *key, const struct strings *values)
{
	for (size_t i = 0; i < values->count; i++)
		put(text, key, values->items[i]);
}

int point_write(struct store *store, const struct point *point)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(POINT_SIZE_MAX);
	AUTO_FREE char *name = path_join("points", point->id);

	buffer_printf(&text, "time=%" PRId64 "%c", point->time_us, '\0');
	put(&text, "workspace", point->roots[ROOT_WORKSPACE]);
	put(&text, "git", point->roots[ROOT_GIT]);
	put(&text, "repository", point->repository);
	put(&text, "undoes", point->undoes);
	put_list(&text, "skipped", &point->skipped);
	put(&text, "before", hash_format(&point->before).text);
	if (point->has_after)
		put(&text, "after", hash_format(&point->after).text);
	put(&text, "protected", hash_format(&point->protected).text);
	put_list(&text, "history", &point->history);
	put_list(&text, "loss", &point->losses);
	return text.overflowed ? -EFBIG : store_replace_file(store, name, text.data, text.length);
}

int point_remove(const struct store *store, const char *id)
{
	AUTO_FREE char *name = path_join("points", id);

	return unlinkat(store->fd, name, 0) < 0 ? negative_errno() : 0;
}

void point_free(struct point *point)
{
	free(point->id);
	for (enum root root = 0; root < ROOT_COUNT; root++)
		free(point->roots[root]);
	free(point->repository);
	free(point->undoes);
	strings_free(&point->skipped);
	strings_free(&point->history);
	strings_free(&point->losses);
	*point = (struct point){ 0 };
}

static int by_time(const void *a, const void *b)
{
	int64_t first = ((const struct point *)a)->time_us, second = ((const struct point *)b)->time_us;

	return (first > second) - (first < second);
}

int points_read(const struct store *store, struct points *points)
{
	AUTO(strings_free) struct strings ids = { 0 };
	int result = store_list_folder(store, "points", &ids);

	*points = (struct points){ .items = must_calloc(ids.count + 1, sizeof(*points->items)) };
	for (size_t i = 0; i < ids.count; i++) {
		int r = point_read(store, ids.items[i], &points->items[points->count]);

		if (r >= 0) {
			points->count++;
			continue;
		}
		point_free(&points->items[points->count]);
		result = result < 0 && result != -EBADMSG ? result : r;
	}
	qsort(points->items, points->count, sizeof(*points->items), by_time);
	return result;
}

void points_free(struct points *points)
{
	while (points->count > 0)
		point_free(&points->items[--points->count]);
	free(take_pointer(&points->items));
}
