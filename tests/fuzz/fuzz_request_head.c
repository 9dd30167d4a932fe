/* A client's stream, after one byte that says whether it goes to a proxy and what the server replies.
 * The hosts that the inspector finds must not depend on how the stream is cut into segments. */
#include <assert.h>
#include <errno.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "launcher/gate/relay/inspector.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void follow(const char *stream, size_t size, uint8_t choices, size_t segment, struct buffer *found)
{
	static const char *const replies[] = { "HTTP/1.1 200", "HTTP/1.1 101", "HTTP/1.0 407",
		                               "not a status" };
	struct inspector inspector = { .to_proxy = choices & 1 };

	for (size_t at = 0, shown = 0; at < size;) {
		struct parsed parsed;
		struct claim claim;

		if (inspector_awaits_reply(&inspector))
			inspector_read_reply(&inspector, replies[(choices >>= 1) & 3]);
		shown = shown + segment < size - at ? shown + segment : size - at;

		if (inspector.stage == STAGE_OPAQUE)
			return;

		enum parse_kind kind = inspector_expects(&inspector, stream[at]);
		parse_bytes(kind, stream + at, shown, &parsed);
		assert(parsed_is_valid(kind, shown, &parsed));
		int64_t allowance = inspector_advance(&inspector, kind, &parsed, &claim);
		if (allowance == -EAGAIN && shown < size - at)
			continue;
		buffer_printf(found, "%zu %lld %d %s %u\n", at, (long long)allowance, claim.kind, claim.host,
		              claim.port);
		assert(allowance != 0);
		/* Nothing passes before a host has been named. */
		assert(at > 0 || allowance < 0 || claim.kind != CLAIM_NONE);
		if (allowance < 0 || (uint64_t)allowance >= size - at)
			return;
		at += allowance;
		shown = 0;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(buffer_free) struct buffer whole = BUFFER_UP_TO(1 << 20), cut = BUFFER_UP_TO(1 << 20);

	if (size < 2)
		return 0;
	follow((const char *)data + 1, size - 1, data[0], size, &whole);
	follow((const char *)data + 1, size - 1, data[0], 1 + size / 50, &cut);
	assert(text_equals(buffer_text(&whole), buffer_text(&cut)));
	return 0;
}
