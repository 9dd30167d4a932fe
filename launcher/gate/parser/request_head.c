#include "launcher/gate/parser/request_head.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/cleanup.h"
#include "common/memory.h"
#include "common/text.h"
#include "common/units.h"

#define CRLF_SIZE 2
#define CHUNK_DIGITS_MAX 15
#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define TOKEN LETTERS_AND_DIGITS "!#$%&'*+-.^_`|~"

int request_line_length(const char *bytes, size_t length)
{
	size_t usable = length < REQUEST_HEAD_MAX ? length : REQUEST_HEAD_MAX;

	for (size_t i = 0; i < usable; i++) {
		if (bytes[i] == '\r' && i + 1 < usable)
			return bytes[i + 1] == '\n' ? (int)i + CRLF_SIZE : -EBADMSG;
		if ((uint8_t)bytes[i] < ' ' && bytes[i] != '\t' && bytes[i] != '\r')
			return -EBADMSG;
	}
	return usable == REQUEST_HEAD_MAX ? -EBADMSG : -EAGAIN;
}

/* "host", "host:port" or "[address]:port". The port is left alone if none is given. */
static bool read_authority(char *text, char host[REQUEST_HOST_SIZE], uint16_t *port)
{
	bool bracketed = text[0] == '[';
	char *start = text + bracketed;
	size_t length = strspn(start, bracketed ? "0123456789abcdefABCDEF:." : LETTERS_AND_DIGITS "-._");
	const char *rest = start + length;
	uint64_t number = *port;

	if (length == 0 || length >= REQUEST_HOST_SIZE || (bracketed && *rest++ != ']'))
		return false;
	if (*rest && (*rest != ':' || !parse_number(rest + 1, UINT16_MAX, &number) || number == 0))
		return false;
	for (size_t i = 0; i < length; i++)
		host[i] = (char)tolower((uint8_t)start[i]);
	host[length] = '\0';
	*port = (uint16_t)number;
	return true;
}

static bool read_target(char *target, struct request_head *head)
{
	static const struct {
		const char *prefix;
		uint16_t port;
	} schemes[] = { { "http://", 80 }, { "https://", 443 }, { "ws://", 80 } };

	if (head->is_connect)
		return read_authority(target, head->host, &head->port) && head->port != 0;
	for (size_t i = 0; i < COUNT_OF(schemes); i++) {
		size_t length = strlen(schemes[i].prefix);

		if (strncasecmp(target, schemes[i].prefix, length) == 0) {
			target[length + strcspn(target + length, "/")] = '\0';
			head->port = schemes[i].port;
			return read_authority(target + length, head->host, &head->port);
		}
	}
	return target[0] == '/' || text_equals(target, "*");
}

struct reading {
	struct request_head *head;
	bool is_http_1_0;
	bool has_host;
	bool has_framing;
};

static bool read_request_line(struct reading *reading, char *line)
{
	const char *method = strsep(&line, " ");
	char *target = strsep(&line, " ");

	if (!target || !line || !*method || method[strspn(method, TOKEN)] || strchr(target, '\t'))
		return false;
	reading->is_http_1_0 = text_equals(line, "HTTP/1.0");
	reading->head->is_connect = strcasecmp(method, "CONNECT") == 0;
	return (reading->is_http_1_0 || text_equals(line, "HTTP/1.1")) && read_target(target, reading->head);
}

/* If the target names a host too, the two must agree. */
static bool read_host(struct reading *reading, char *value)
{
	char host[REQUEST_HOST_SIZE] = "";
	uint16_t ignored = 0;

	if (reading->has_host || !read_authority(value, host, &ignored))
		return false;
	reading->has_host = true;
	if (reading->head->host[0])
		return text_equals(host, reading->head->host);
	memcpy(reading->head->host, host, sizeof(host));
	return true;
}

static bool read_header(struct reading *reading, char *line)
{
	struct request_head *head = reading->head;
	size_t name_length = strspn(line, TOKEN);

	if (name_length == 0 || line[name_length] != ':')
		return false;
	line[name_length] = '\0';

	char *value = text_trim(line + name_length + 1);
	bool is_length = strcasecmp(line, "content-length") == 0;
	if (strcasecmp(line, "host") == 0)
		return read_host(reading, value);
	head->asks_upgrade |= strcasecmp(line, "upgrade") == 0;
	if (!is_length && strcasecmp(line, "transfer-encoding") != 0)
		return true;
	if (reading->has_framing)
		return false;
	reading->has_framing = true;
	if (is_length)
		return parse_number(value, REQUEST_BODY_MAX, &head->body_length);
	head->is_chunked = true;
	return strcasecmp(value, "chunked") == 0 && !reading->is_http_1_0;
}

int request_head_parse(const char *bytes, size_t length, struct request_head *head)
{
	size_t usable = length < REQUEST_HEAD_MAX ? length : REQUEST_HEAD_MAX;
	struct reading reading = { .head = head };

	*head = (struct request_head){ 0 };
	for (size_t at = 0;;) {
		int size = request_line_length(bytes + at, usable - at);

		if (size < 0)
			return usable == REQUEST_HEAD_MAX ? -EBADMSG : size;
		if (size == CRLF_SIZE && at > 0)
			return head->is_connect && (head->is_chunked || head->body_length > 0)
			               ? -EBADMSG
			               : (int)at + size;

		AUTO_FREE char *line = must_strndup(bytes + at, (size_t)size - CRLF_SIZE);
		if (!(at == 0 ? read_request_line(&reading, line) : read_header(&reading, line)))
			return -EBADMSG;
		at += (size_t)size;
	}
}

int request_chunk_line_parse(const char *bytes, size_t length, uint64_t *size)
{
	int line = request_line_length(bytes, length);
	int digits = 0;

	if (line < 0)
		return line;
	for (*size = 0; isxdigit((uint8_t)bytes[digits]) && digits < CHUNK_DIGITS_MAX; digits++) {
		int digit = tolower((uint8_t)bytes[digits]);

		*size = *size * 16 + (uint64_t)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
	}
	/* Parsers disagree on whether a quoted extension can hold the end of a line. */
	if (memchr(bytes, '"', (size_t)line))
		return -EBADMSG;
	return digits > 0 && (bytes[digits] == '\r' || bytes[digits] == ';') ? line : -EBADMSG;
}
