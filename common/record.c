#include "common/record.h"

#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/uio.h>
#include <time.h>

#include "common/cleanup.h"
#include "common/error.h"

static int64_t clock_us(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t time_now_us(void)
{
	return clock_us(CLOCK_REALTIME);
}

int64_t time_monotonic_us(void)
{
	return clock_us(CLOCK_MONOTONIC);
}

/* As gmtime_r(), which would first read the time zone's file. The years here begin in March, so that a
 * leap day is the last day of its year, and 400 of them have 146097 days. */
static struct tm utc_of(int64_t seconds)
{
	int64_t of_day = (seconds % 86400 + 86400) % 86400;
	int64_t days = (seconds - of_day) / 86400 + 719468;
	int64_t of_cycle = (days % 146097 + 146097) % 146097;
	int64_t year = (of_cycle - of_cycle / 1460 + of_cycle / 36524 - of_cycle / 146096) / 365;
	int64_t of_year = of_cycle - (365 * year + year / 4 - year / 100);
	int64_t month = (5 * of_year + 2) / 153;

	return (struct tm){
		.tm_year = (int)((days - of_cycle) / 146097 * 400 + year + (month >= 10) - 1900),
		.tm_mon = (int)((month + 2) % 12),
		.tm_mday = (int)(of_year - (153 * month + 2) / 5 + 1),
		.tm_hour = (int)(of_day / 3600),
		.tm_min = (int)(of_day / 60 % 60),
		.tm_sec = (int)(of_day % 60),
	};
}

void time_format(int64_t time_us, char text[TIME_TEXT_SIZE])
{
	/* Events come in bursts, so the text of the last second is kept. */
	static _Thread_local char kept[TIME_TEXT_SIZE];
	static _Thread_local time_t kept_seconds;
	time_t seconds = time_us / 1000000;

	if (!kept[0] || seconds != kept_seconds) {
		struct tm utc = utc_of(seconds);

		strftime(kept, sizeof(kept), "%Y-%m-%dT%H:%M:%S.000000Z", &utc);
		kept_seconds = seconds;
	}
	char *digit = stpcpy(text, kept) - strlen("0Z");
	for (int64_t fraction = time_us % 1000000; fraction > 0; fraction /= 10)
		*digit-- = (char)('0' + fraction % 10);
}

void record_choose_id(char id[RUN_ID_SIZE])
{
	struct tm utc = utc_of(time(NULL));
	uint32_t random = (uint32_t)getpid();

	size_t used = strftime(id, RUN_ID_SIZE, "%Y%m%d-%H%M%S", &utc);
	if (getrandom(&random, sizeof(random), GRND_INSECURE) < 0)
		random ^= (uint32_t)time_now_us();
	snprintf(id + used, RUN_ID_SIZE - used, "-%06x", random & 0xffffff);
}

struct json_writer event_begin(const struct redactor *redactor, int64_t time_us, const char *type,
                               const char *source)
{
	struct json_writer event = JSON_WRITER_UP_TO(RECORD_LINE_MAX);
	char time[TIME_TEXT_SIZE];

	time_format(time_us, time);
	json_open_object(&event, NULL);
	json_put_string(&event, "time", time);
	json_put_string(&event, "type", type);
	json_put_string(&event, "source", source);
	event.redactor = redactor;
	return event;
}

void event_put_conn(struct json_writer *event, uint64_t cookie)
{
	buffer_append_text(&event->out, ",\"conn\":\"");
	buffer_append_decimal(&event->out, cookie);
	buffer_append_char(&event->out, '"');
}

bool event_finish(struct json_writer *event)
{
	return buffer_append_text(&event->out, "}\n");
}

static uint64_t count_lines(const char *bytes, size_t length)
{
	uint64_t count = 0;

	for (size_t i = 0; i < length; i++)
		count += bytes[i] == '\n';
	return count;
}

/* One system call, so that no other writer's line can land inside these. Returns how many bytes of
 * `lines` were written. */
static size_t append_lines(struct record *record, const char *lines, size_t length)
{
	size_t mend = record->torn ? 1 : 0;
	struct iovec parts[] = { { (void *)"\n", mend }, { (void *)lines, length } };
	ssize_t result = TEMP_FAILURE_RETRY(writev(record->fd, parts, COUNT_OF(parts)));

	if (result <= 0) {
		record->lost_cause = -negative_errno();
		return 0;
	}
	size_t written = (size_t)result - mend;
	record->torn = written > 0 && lines[written - 1] != '\n';
	if (written < length)
		record->lost_cause = ENOSPC;
	return written;
}

static bool report_loss(struct record *record)
{
	AUTO(json_writer_free)
	struct json_writer gap = event_begin(NULL, time_now_us(), "gap", record->source);

	json_put_string(&gap, "what", "events");
	json_put_int(&gap, "count", (int64_t)record->lost);
	json_put_string(&gap, "reason", strerror(record->lost_cause));
	event_finish(&gap);
	if (append_lines(record, gap.out.data, gap.out.length) < gap.out.length)
		return false;
	record->lost = 0;
	return true;
}

int record_write_lines(struct record *record, const char *lines, size_t length)
{
	size_t written = 0;

	if ((record->lost == 0 || report_loss(record)) && length > 0)
		written = append_lines(record, lines, length);
	if (written == length)
		return 0;
	record->lost += count_lines(lines + written, length - written);
	return -record->lost_cause;
}

int record_write(struct record *record, struct json_writer *event)
{
	int r = -EMSGSIZE;

	if (event_finish(event)) {
		r = record_write_lines(record, event->out.data, event->out.length);
	} else {
		record->lost++;
		record->lost_cause = EMSGSIZE;
	}
	json_writer_free(event);
	return r;
}
