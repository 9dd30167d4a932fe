/* The cleaners of tool settings. The first byte chooses the kind of file. A copy must be understood in its
 * turn, and hold nothing more to withhold. */
#include <string.h>

#include "common/cleanup.h"
#include "policy/tools/cleaner.h"
#include "policy/tools/fallback.h"
#include "policy/tools/logins.h"
#include "policy/tools/secrets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* By tool and format, so that a new row in the table leaves the corpus its meaning. */
static const struct tool_file *find_kind(uint8_t choice)
{
	for (const struct tool_file *file = tool_files; file < tool_files + tool_file_count; file++)
		if (choice == file->tool * 16 + file->format)
			return file;
	return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct tool_file *file = size > 0 ? find_kind(data[0]) : NULL;

	if (!file)
		return 0;
	char *variables[] = { "A=https://a.test/", "TOKEN=decoy", NULL };
	AUTO(cleaner_free) struct cleaner first = { .tool = &tools[file->tool], .variables = variables };
	AUTO(cleaner_free) struct cleaner second = { .tool = first.tool };
	AUTO(registry_credentials_free) struct registry_credentials logins = { 0 };
	AUTO_FREE char *netrc = must_strndup((const char *)data, size);

	(void)script_holds_secret(netrc);
	if (cleaner_run(&first, file->format, (const char *)data + 1, size - 1) < 0)
		return 0;
	logins_find(file->tool, &first.settings, netrc, &logins);
	for (size_t i = 0; i < logins.count; i++)
		if (strpbrk(logins.items[i].value, "\r\n"))
			abort();
	char *withheld[] = { (char[]){ "a.test" }, NULL };
	AUTO(fallback_free)
	struct fallback fallback = fallback_find(file->tool, &first.settings,
	                                         &(struct known_logins){ .withheld = { withheld, 1 } });
	if (strings_contain(&fallback.to, withheld[0]))
		abort();
	if (cleaner_run(&second, file->format, buffer_text(&first.copy), first.copy.length) == -EINVAL)
		abort();
	for (size_t i = 0; i < second.settings.count; i++)
		if (second.settings.items[i].role == ROLE_SECRET && second.settings.items[i].has_secret)
			abort();
	return 0;
}
