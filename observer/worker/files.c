#include "observer/worker/files.h"

#include "common/cleanup.h"
#include "observer/worker/texts.h"

static const char *const change_names[] = {
	[FILE_WRITE] = "write",
	[FILE_CREATE] = "create",
	[FILE_REMOVE] = "remove",
	[FILE_RENAME] = "rename",
};

void record_file_change(struct output *output, const struct file_event *change, struct cursor texts)
{
	if (change->operation >= COUNT_OF(change_names))
		return;
	struct json_writer event = output_begin(output, &change->header, "file", "kernel");
	AUTO_FREE char *from = change->operation == FILE_RENAME ? take_named_path(&texts, path_from) : NULL;
	AUTO_FREE char *path = take_named_path(&texts, path_from);
	json_put_string(&event, "op", change_names[change->operation]);
	json_put_string(&event, "path", path);
	if (from)
		json_put_string(&event, "from", from);
	output_event(output, &event);
}
