#include "common/record_reader.h"

#include <string.h>

#include "common/cleanup.h"
#include "common/error.h"
#include "common/record.h"

#define READ_SIZE ((size_t)64 << 10)

struct reader reader_of(int fd)
{
	return (struct reader){ .fd = fd, .window = BUFFER_UP_TO(RECORD_LINE_MAX + READ_SIZE) };
}

static int refill(struct reader *reader)
{
	struct buffer *window = &reader->window;

	if (window->length - reader->taken >= RECORD_LINE_MAX) {
		reader->skipping = true;
		reader->taken = window->length;
	}
	buffer_consume(window, reader->taken);
	reader->offset += reader->taken;
	reader->taken = 0;

	char *room = buffer_reserve(window, READ_SIZE);
	off_t from = (off_t)(reader->offset + window->length);
	ssize_t got = TEMP_FAILURE_RETRY(pread(reader->fd, room, READ_SIZE, from));
	if (got < 0)
		return negative_errno();
	buffer_commit(window, (size_t)got);
	return got > 0;
}

int reader_next(struct reader *reader, struct raw_line *line)
{
	for (size_t searched = 0;;) {
		const char *start = buffer_text(&reader->window) + reader->taken;
		size_t left = reader->window.length - reader->taken;
		const char *newline = memchr(start + searched, '\n', left - searched);

		if (newline) {
			*line = (struct raw_line){ reader->skipping ? NULL : start, (size_t)(newline - start),
				                   reader->offset + reader->taken };
			reader->taken += line->length + 1;
			reader->skipping = false;
			reader->line_number++;
			return 1;
		}
		int r = refill(reader);
		if (r <= 0)
			return r;
		searched = reader->skipping ? 0 : left;
	}
}

bool reader_is_within_line(const struct reader *reader)
{
	return reader->skipping || reader->window.length > reader->taken;
}

void reader_free(struct reader *reader)
{
	buffer_free(&reader->window);
	close_fd(&reader->fd);
}

/* Takes `width` digits, and then one of the characters in `separators`, if there are any. */
static bool take_part(const char **text, int width, const char *separators, int64_t *part)
{
	for (*part = 0; width > 0; width--, (*text)++) {
		if (**text < '0' || **text > '9')
			return false;
		*part = *part * 10 + (**text - '0');
	}
	return !*separators || (**text && strchr(separators, *(*text)++));
}

/* timegm() would do, but it takes a lock and consults the time zone at every call. */
static int64_t days_since_1970(int64_t year, int64_t month, int64_t day)
{
	/* With years that start in March, a leap day is a year's last. */
	int64_t years = year - (month <= 2), months = (month + 9) % 12;

	return years * 365 + years / 4 - years / 100 + years / 400 + (153 * months + 2) / 5 + day - 719469;
}

static bool take_zone(const char *text, int64_t *seconds_east)
{
	int64_t hours, minutes;
	char sign = *text++;

	*seconds_east = 0;
	if (sign == 'Z' || sign == 'z')
		return *text == '\0';
	if ((sign != '+' && sign != '-') || !take_part(&text, 2, ":", &hours) ||
	    !take_part(&text, 2, "", &minutes))
		return false;
	*seconds_east = (hours * 60 + minutes) * (sign == '+' ? 60 : -60);
	return *text == '\0';
}

bool time_parse(const char *text, int64_t *time_us)
{
	int64_t year, month, day, hour, minute, second, fraction = 0, zone;

	if (!take_part(&text, 4, "-", &year) || !take_part(&text, 2, "-", &month) ||
	    !take_part(&text, 2, "Tt ", &day) || !take_part(&text, 2, ":", &hour) ||
	    !take_part(&text, 2, ":", &minute) || !take_part(&text, 2, "", &second))
		return false;
	if (*text == '.')
		for (int64_t scale = 100000; *++text >= '0' && *text <= '9'; scale /= 10)
			fraction += (*text - '0') * scale;
	if (!take_zone(text, &zone) || month < 1 || month > 12 || day < 1 || day > 31)
		return false;
	second += ((days_since_1970(year, month, day) * 24 + hour) * 60 + minute) * 60 - zone;
	*time_us = second * 1000000 + fraction;
	return second >= 0;
}
