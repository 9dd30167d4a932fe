#include "common/units.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/cleanup.h"

#define FRACTION_DIGITS_MAX 6

struct unit {
	const char *name;
	uint64_t scale;
};

static bool take_digits(const char **text, uint64_t *value)
{
	const char *start = *text;

	for (*value = 0; isdigit((unsigned char)**text); (*text)++)
		if (__builtin_mul_overflow(*value, 10, value) ||
		    __builtin_add_overflow(*value, **text - '0', value))
			return false;
	return *text > start;
}

/* Takes "1.5" and the unit after it from the front of *text. */
static bool take_quantity(const char **text, const struct unit *units, size_t unit_count, uint64_t *value)
{
	uint64_t whole, fraction = 0, divisor = 1;

	if (!take_digits(text, &whole))
		return false;
	if (**text == '.') {
		const char *digits = ++*text;

		if (!take_digits(text, &fraction) || *text - digits > FRACTION_DIGITS_MAX)
			return false;
		for (; digits < *text; digits++)
			divisor *= 10;
	}
	*text += strspn(*text, " ");
	size_t length = strcspn(*text, "0123456789 ");
	for (size_t i = 0; i < unit_count; i++) {
		if (strlen(units[i].name) != length || strncasecmp(*text, units[i].name, length) != 0)
			continue;
		*text += length;
		return !__builtin_mul_overflow(whole, units[i].scale, value) &&
		       !__builtin_add_overflow(*value, fraction * units[i].scale / divisor, value) &&
		       *value <= INT64_MAX / 2;
	}
	return false;
}

bool parse_number(const char *text, uint64_t max, uint64_t *number)
{
	return take_digits(&text, number) && *text == '\0' && *number <= max;
}

bool parse_size(const char *text, uint64_t *bytes)
{
	static const struct unit units[] = {
		{ "", 1 },
		{ "b", 1 },
		{ "k", 1ULL << 10 },
		{ "kb", 1ULL << 10 },
		{ "kib", 1ULL << 10 },
		{ "m", 1ULL << 20 },
		{ "mb", 1ULL << 20 },
		{ "mib", 1ULL << 20 },
		{ "g", 1ULL << 30 },
		{ "gb", 1ULL << 30 },
		{ "gib", 1ULL << 30 },
		{ "t", 1ULL << 40 },
		{ "tb", 1ULL << 40 },
		{ "tib", 1ULL << 40 },
	};

	return take_quantity(&text, units, COUNT_OF(units), bytes) && *text == '\0';
}

bool parse_duration(const char *text, uint64_t *microseconds)
{
	static const struct unit units[] = {
		{ "ms", 1000 },      { "s", 1000000 },     { "m", 60000000 }, { "min", 60000000 },
		{ "h", 3600000000 }, { "d", 86400000000 }, { "", 1000000 },
	};
	/* Only a lone number may go without a unit: "1h30" could mean minutes or seconds. */
	size_t unit_count = COUNT_OF(units) - (text[strspn(text, "0123456789.")] ? 1 : 0);

	*microseconds = 0;
	do {
		uint64_t part;

		if (!take_quantity(&text, units, unit_count, &part) || part > INT64_MAX / 2 - *microseconds)
			return false;
		*microseconds += part;
		text += strspn(text, " ");
	} while (*text);
	return true;
}

bool parse_thousandths(const char *text, uint64_t *thousandths)
{
	static const struct unit plain = { "", 1000 };

	return take_quantity(&text, &plain, 1, thousandths) && *text == '\0';
}

bool parse_count(const char *text, uint64_t *count)
{
	char number[32];
	size_t length = strspn(text, "0123456789.");
	bool is_millions = strcasecmp(text + length, "m") == 0;

	if (length >= sizeof(number) || (!is_millions && strcasecmp(text + length, "k") != 0))
		return parse_number(text, INT64_MAX, count);
	memcpy(number, text, length);
	number[length] = '\0';
	return parse_thousandths(number, count) &&
	       !__builtin_mul_overflow(*count, is_millions ? 1000 : 1, count);
}
