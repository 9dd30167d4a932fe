/* Whatever the jail sends, a server must read exactly the requests that were allowed, and find the credential
 * only in a header that is meant for one. */
#include <assert.h>
#include <sys/param.h>

#include "broker/request.h"
#include "common/broker_protocol.h"
#include "common/cleanup.h"

#define SECRET "the-real-value"

static struct policy policy;
static struct credentials credentials;

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	static const char bindings[] = BINDING_VARIABLE "\0T\0" SECRET "\0a.test\0";
	struct error error;

	assert(policy_add(&policy, KEY_REQUEST, "* a.test/in/**/*.txt", ORIGIN_FLAG, "", NULL, &error) == 0);
	assert(policy_add(&policy, KEY_GIT, "https://a.test/in/r.git", ORIGIN_FLAG, "", NULL, &error) == 0);
	assert(credentials_parse(&credentials, bindings, sizeof(bindings), &error) == 0);
	return 0;
}

static void check_sent(const struct buffer *sent, const struct buffer *body, bool knew_secret)
{
	AUTO(http_reader_free) struct http_reader server = { 0 };
	struct cursor input = CURSOR_OVER(sent->data, sent->length);
	enum http_piece piece;
	size_t length = 0;

	http_reader_begin(&server, HTTP_REQUEST, false);
	while ((piece = http_read(&server, &input)) != PIECE_END) {
		assert(piece == PIECE_HEAD || piece == PIECE_BODY);
		if (piece == PIECE_BODY) {
			assert(memcmp(body->data + length, server.body, server.body_length) == 0);
			length += server.body_length;
		}
	}
	assert(input.left == 0 && length == body->length);

	AUTO(request_path_free) struct request_path path = { 0 };
	assert(!request_path_parse(server.head.line.data, &path) &&
	       text_equals(path.target, server.head.line.data));
	assert(text_after(path.decoded, "/in/") && !strstr(path.decoded, "/../"));
	for (struct field field = { 0 }; !knew_secret && fields_next(&server.head.fields, &field);)
		assert(!strstr(field.value, SECRET) || strcasestr(field.name, "auth") ||
		       strcasestr(field.name, "key") || strcasestr(field.name, "token") ||
		       strcasestr(field.name, "api"));
}

/* False once the connection would be closed. The input comes `step` bytes at a time. */
static bool pass_one(struct cursor *all, size_t step, bool knew_secret)
{
	const struct destination destination = { &policy, &credentials, "a.test", 443, true };
	AUTO(http_reader_free) struct http_reader reader = { 0 };
	AUTO(buffer_free) struct buffer sent = BUFFER_UP_TO(SIZE_MAX / 2), body = BUFFER_UP_TO(SIZE_MAX / 2);
	enum http_piece piece = PIECE_NEEDS_MORE;
	struct form_scanner form = { 0 };

	http_reader_begin(&reader, HTTP_REQUEST, false);
	while (all->left > 0 && piece != PIECE_END && piece != PIECE_MALFORMED) {
		struct cursor input = CURSOR_OVER(all->next, MIN(all->left, step));

		piece = http_read(&reader, &input);
		cursor_bytes(all, (size_t)(input.next - all->next));
		if (piece == PIECE_HEAD) {
			AUTO(ruling_free) struct ruling ruling = request_judge(&destination, &reader.head);

			if (ruling.refusal)
				return false;
			request_put_head(&destination, &reader.head, &ruling, true, &sent);
		} else if (piece == PIECE_BODY) {
			if (form_overrides_method(&form, reader.body, reader.body_length))
				return false;
			http_put_body(&sent, reader.head.framing, reader.body, reader.body_length);
			buffer_append(&body, reader.body, reader.body_length);
		}
	}
	if (piece != PIECE_END)
		return false;
	http_end_body(&sent, reader.head.framing);
	check_sent(&sent, &body, knew_secret);
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	bool knew_secret = size > 0 && memmem(data, size, SECRET, strlen(SECRET));
	const size_t steps[] = { size, 1 + size % 7 };

	for (size_t i = 0; i < COUNT_OF(steps); i++)
		for (struct cursor all = CURSOR_OVER(data, size); pass_one(&all, steps[i], knew_secret);)
			continue;
	return 0;
}
