#include "policy/request_path.h"

#include <ctype.h>

#include "common/cleanup.h"
#include "common/memory.h"
#include "common/text.h"

static bool is_escape(const char *text)
{
	return text[0] == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);
}

static const char *decode_segment(const char *segment, struct buffer *out)
{
	for (const char *next = segment; *next; next++) {
		unsigned char byte = (unsigned char)*next;

		if (byte == '%') {
			if (!is_escape(next))
				return "the path has a % that starts no escape";
			byte = (unsigned char)strtoul((char[]){ next[1], next[2], '\0' }, NULL, 16);
			next += 2;
		}
		if (byte < ' ' || byte == 0x7f)
			return "the path has a control character";
		if (byte == '\\' || byte == ';')
			return "the path has a backslash or a semicolon";
		buffer_append_char(out, byte == '/' ? ENCODED_SLASH : (char)byte);
	}
	return NULL;
}

/* What a server that decodes twice, decodes before it splits, or trims would take for something else. */
static const char *check_decoded(const char *decoded)
{
	const char separators[] = { '/', ENCODED_SLASH, '\0' };
	size_t length = strlen(decoded);
	uint32_t code;

	for (size_t at = 0, width; at < length; at += width) {
		width = utf8_decode(decoded + at, length - at, &code);
		if (width == 0)
			return "the path is not UTF-8";
		if (is_escape(decoded + at))
			return "the path is escaped twice";
	}
	for (const char *part = decoded; *part; part += strcspn(part, separators)) {
		size_t size = strcspn(++part, separators);

		if (size == 0 && *part)
			return "the path has an empty segment";
		if (size > 0 && strspn(part, ". ") == size)
			return "the path has a disguised dot segment";
	}
	return NULL;
}

static const char *remove_dot_segments(char *path, struct buffer *out)
{
	for (char *rest = path + 1, *segment; (segment = strsep(&rest, "/"));) {
		bool is_parent = text_equals(segment, "..");

		if (!*segment && rest)
			return "the path has an empty segment";
		if (is_parent && out->length == 0)
			return "the path climbs above the root";
		if (is_parent)
			buffer_truncate(out, (size_t)(strrchr(out->data, '/') - out->data));
		if (!is_parent && !text_equals(segment, "."))
			buffer_printf(out, "/%s", segment);
		else if (!rest)
			buffer_append_char(out, '/');
	}
	return NULL;
}

const char *request_path_parse(const char *target, struct request_path *path)
{
	size_t length = strcspn(target, "?");
	AUTO_FREE char *written = must_strndup(target, length);
	AUTO(buffer_free) struct buffer plain = BUFFER_UP_TO(length + 1), decoded = BUFFER_UP_TO(length + 1);

	*path = (struct request_path){ .query = "" };
	if (target[0] != '/')
		return "the target is not a path";
	for (const char *next = target; *next; next++)
		if (*next == '#' || (unsigned char)*next <= ' ')
			return "the target has a space, a control character or a #";

	const char *problem = remove_dot_segments(written, &plain);
	if (problem)
		return problem;
	path->target = must_join((const char *[]){ plain.data, target + length, NULL });
	path->query = path->target + plain.length + (target[length] == '?');
	for (char *rest = plain.data + 1, *segment; !problem && (segment = strsep(&rest, "/"));) {
		buffer_append_char(&decoded, '/');
		problem = decode_segment(segment, &decoded);
	}
	path->decoded = must_strdup(buffer_text(&decoded));
	return problem ?: check_decoded(path->decoded);
}

void request_path_free(struct request_path *path)
{
	free(path->target);
	free(path->decoded);
	*path = (struct request_path){ 0 };
}

static bool ends_segment(char byte)
{
	return byte == '/' || byte == '\0';
}

/* Both loops go back only to the latest wildcard, so no path makes them slow. */
static bool segment_matches(const char *pattern, const char *text)
{
	const char *star = NULL, *resume = NULL;

	while (!ends_segment(*text)) {
		if (*pattern == '*') {
			star = ++pattern;
			resume = text;
		} else if (*pattern == *text) {
			pattern++;
			text++;
		} else if (star && *resume != ENCODED_SLASH) {
			pattern = star;
			text = ++resume;
		} else {
			return false;
		}
	}
	return ends_segment(pattern[strspn(pattern, "*")]);
}

static bool starts_with_any_depth(const char *pattern)
{
	return text_after(pattern, "/**") && ends_segment(pattern[3]);
}

static const char *next_segment(const char *path)
{
	return strchrnul(path + 1, '/');
}

bool request_path_matches(const char *pattern, const char *path)
{
	const char *star = NULL, *resume = NULL;

	if (text_equals(pattern, "/**"))
		return true;
	while (*path) {
		if (starts_with_any_depth(pattern)) {
			star = pattern = next_segment(pattern);
			resume = path;
		} else if (*pattern && segment_matches(pattern + 1, path + 1)) {
			pattern = next_segment(pattern);
			path = next_segment(path);
		} else if (star && segment_matches("*", resume + 1)) {
			pattern = star;
			path = resume = next_segment(resume);
		} else {
			return false;
		}
	}
	while (starts_with_any_depth(pattern))
		pattern = next_segment(pattern);
	return !*pattern;
}

bool request_path_resembles(const char *pattern, const char *path)
{
	AUTO_FREE char *loose = must_strdup(path);
	size_t length = strlen(loose);

	for (char *next = loose; *next; next++)
		*next = *next == ENCODED_SLASH ? '/' : (char)tolower((unsigned char)*next);
	if (length > 1 && loose[length - 1] == '/')
		loose[length - 1] = '\0';
	return request_path_matches(pattern, loose);
}

const char *request_path_after(const char *path, const char *prefix)
{
	const char *rest = text_after(path, prefix);

	return rest && ends_segment(*rest) ? rest : NULL;
}
