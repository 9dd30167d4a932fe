#include "observer/worker/core_client.h"

#include <string.h>

#include "common/cleanup.h"
#include "common/message.h"

/* Returns the descriptor that came with the answer, or 0 if none did. */
static int ask(int core, const struct request *request)
{
	struct answer answer = { .result = -EPROTO };
	int fd = -1;
	int r = message_send(core, request, sizeof(*request), NULL, 0);

	if (r == 0)
		r = message_receive(core, &answer, sizeof(answer), &fd, 1);
	if (r < 0)
		return r;
	return fd >= 0 ? fd : answer.result;
}

int core_open_maps(int core, pid_t pid)
{
	return ask(core, &(struct request){ .kind = REQUEST_OPEN_MAPS, .pid = pid });
}

int core_open_mapped(int core, pid_t pid, struct mapping_range mapping)
{
	return ask(core, &(struct request){ .kind = REQUEST_OPEN_MAPPED, .pid = pid, .mapping = mapping });
}

int core_open_arguments(int core, pid_t pid)
{
	return ask(core, &(struct request){ .kind = REQUEST_OPEN_ARGUMENTS, .pid = pid });
}

int core_open_runtime_file(int core, pid_t pid)
{
	return ask(core, &(struct request){ .kind = REQUEST_OPEN_RUNTIME_FILE, .pid = pid });
}

int core_attach(int core, pid_t pid, struct mapping_range mapping, const struct probe_point *points,
                size_t count)
{
	struct request request = {
		.kind = REQUEST_ATTACH, .pid = pid, .mapping = mapping, .point_count = count
	};

	if (count > PROBE_POINTS_MAX)
		return -E2BIG;
	memcpy(request.points, points, count * sizeof(*points));
	return ask(core, &request);
}
