#include "broker/form.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

/* The last two name a part: by Content-Disposition, or failing that by Content-ID. */
static const char *const overrides[] = { "&_method=", ";_method=", "name=_method", "-id:_method", NULL };

static bool take(struct form_scanner *scanner, unsigned char byte)
{
	char *window = scanner->window;
	const size_t last = sizeof(scanner->window) - 2;

	/* One parser or another leaves these, and NUL, out of a name. */
	if (strchr("[]\"'\\+ \t", byte))
		return false;
	memmove(window, window + 1, last);
	/* PHP reads a dot in a name as an underscore. */
	window[last] = byte == '.' ? '_' : (char)tolower(byte);
	for (const char *const *each = overrides; *each; each++)
		if (text_equals(window + last + 1 - strlen(*each), *each))
			return true;
	return false;
}

static bool take_written(struct form_scanner *scanner, unsigned char byte)
{
	if (scanner->awaited_digits == 0 || !isxdigit(byte)) {
		scanner->awaited_digits = byte == '%' ? 2 : 0;
		return byte != '%' && take(scanner, byte);
	}
	scanner->digits[2 - scanner->awaited_digits] = (char)byte;
	if (--scanner->awaited_digits > 0)
		return false;
	byte = (unsigned char)strtoul(scanner->digits, NULL, 16);
	/* An escaped separator is just text. */
	return take(scanner, byte && strchr("&;=:", byte) ? '%' : byte);
}

bool form_overrides_method(struct form_scanner *scanner, const char *bytes, size_t length)
{
	if (!scanner->has_begun)
		(void)take(scanner, '&');
	scanner->has_begun = true;
	for (size_t i = 0; i < length; i++)
		if (take_written(scanner, (unsigned char)bytes[i]))
			return true;
	return false;
}
