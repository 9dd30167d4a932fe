/* The input is a series of events from the ring, each after two bytes of length. */
#include <fcntl.h>
#include <string.h>

#include "common/cleanup.h"
#include "observer/worker/attached.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	AUTO_FREE struct recorder *recorder = must_calloc(1, sizeof(*recorder));
	AUTO(run_settings_free) struct run_settings settings = { .home = must_strdup("/home/me") };
	AUTO_CLOSE int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
	struct cursor input = CURSOR_OVER(bytes, length);

	recorder_open(recorder, &(struct recorder_terms){ .settings = &settings,
	                                                  .folder = -1,
	                                                  .events = nowhere,
	                                                  .core = -1,
	                                                  .root = -1,

	                                                  .cache = -1 });
	/* Inputs of an odd length are of an attached cgroup. */
	struct recording *attached = length % 2 ? recording_new(recorder, -1, RUN_ATTACHED) : NULL;
	while (!input.overrun) {
		struct cursor event = cursor_slice(&input, cursor_little_endian(&input, 2));
		/* Aligned as in the ring, and with nothing readable after it. */
		AUTO_FREE void *copy = malloc(event.left);

		if (event.left > 0 && attached)
			recording_take(attached, memcpy(copy, event.next, event.left), event.left);
		else if (event.left > 0)
			recorder_take(recorder, memcpy(copy, event.next, event.left), event.left);
	}
	recording_free(attached);
	recorder_close(recorder);
	return 0;
}
