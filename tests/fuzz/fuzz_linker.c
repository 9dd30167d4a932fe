/* The first line is a tool call's arguments, and the rest is a script. Whatever they are, an exec that hands
 * a shell the very command is linked. */
#include <assert.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "decode/linker.h"
#include "decode/shell_tools.h"

static bool runs(struct linker *linker, int32_t pid, char *script)
{
	AUTO(json_writer_free) struct json_writer event = JSON_WRITER_UP_TO(1024);
	struct process_key lineage[] = { { pid, 1 }, { 1, 1 } };

	return linker_explain(
	        linker, &(struct linker_exec){ lineage, 2, (char *[]){ "sh", "-c", script, NULL }, true, 0 },
	        &event);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = must_strndup((const char *)data, size);
	AUTO(strings_free) struct strings commands = { 0 };
	size_t first_line = strcspn(text, "\n");
	struct linker *linker = linker_new();

	shell_commands_of("exec", view_of((const char *)data, first_line), &commands);
	for (size_t i = 0; i < commands.count; i++) {
		char *command = text_trim(commands.items[i]);
		struct linker_call call = { "id", command, { 1, 1 }, 0, 0 };

		linker_add_call(linker, &call);
		runs(linker, 100 + i, text + first_line);
		linker_add_call(linker, &call);
		assert(runs(linker, 200 + i, command) || command[0] == '\0' || command[0] == '-');
	}
	linker_free(linker);
	return 0;
}
