/* What the launcher reads of the files that an agent writes, and of the record that holds its words. */
#include <string.h>
#include <sys/mman.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "policy/mcp.h"
#include "policy/queue.h"
#include "policy/toml.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = must_strndup((const char *)data, size);
	AUTO_FREE char *value = toml_find(text, (const char *[]){ "a", "b", NULL });
	AUTO(buffer_free) struct buffer content = BUFFER_UP_TO(1 << 20);
	AUTO(mcp_servers_free) struct mcp_servers servers = { 0 };
	AUTO(queue_free) struct queue queue = QUEUE_NONE;
	int events = memfd_create("events", 0);

	toml_append_content(&content, value ?: text);
	mcp_read_toml(text, &servers);
	mcp_read_json(text, strlen(text), "/p", &servers);
	if (write_all(events, data, size) < 0 || lseek(events, 0, SEEK_SET) < 0)
		abort();
	queue_open(&queue, events);
	for (size_t i = 0; i < queue.count; i++)
		if (queue.items[i].is_host && strchr(queue.items[i].subject, '*'))
			abort();
	return 0;
}
