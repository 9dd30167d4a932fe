/* read_settings git FILE: prints the settings as `git config --list --null` does.
 * read_settings KIND FILE [NETRC]: cleans the file, and prints the result as JSON. KIND is how the path ends
 * in the table of files. */
#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/json.h"
#include "common/text.h"
#include "policy/git_config.h"
#include "policy/tools/cleaner.h"
#include "policy/tools/logins.h"

static int list_git(const struct buffer *text)
{
	AUTO(git_config_free) struct git_config config;
	int r = git_config_parse(&config, buffer_text(text), text->length);

	for (size_t i = 0; i < config.count; i++) {
		const struct git_setting *setting = &config.settings[i];

		if (setting->subsection)
			printf("%s.%s.", setting->section, setting->subsection);
		else if (*setting->section)
			printf("%s.", setting->section);
		for (const char *letter = setting->key; *letter; letter++)
			putchar(tolower(*letter));
		if (setting->value)
			printf("\n%s", setting->value);
		putchar('\0');
	}
	if (r < 0)
		fprintf(stderr, "bad line %zu\n", config.bad_line);
	return r < 0;
}

static int clean(const struct tool_file *file, const struct buffer *text, const char *netrc)
{
	AUTO(cleaner_free) struct cleaner cleaner = { .tool = &tools[file->tool], .variables = environ };
	AUTO(registry_credentials_free) struct registry_credentials logins = { 0 };
	AUTO(json_writer_free) struct json_writer json = JSON_WRITER_UP_TO(64 << 20);
	int r = cleaner_run(&cleaner, file->format, buffer_text(text), text->length);

	if (r < 0) {
		fprintf(stderr, r == -EFBIG ? "too large\n" : "bad line %zu\n", cleaner.line);
		return 1;
	}
	json_open_object(&json, NULL);
	json_put_string(&json, "copy", buffer_text(&cleaner.copy));
	json_put_bool(&json, "differs", cleaner.differs);
	json_put_int(&json, "skipped_line", (int64_t)cleaner.skipped_line);
	json_open_object(&json, "kept");
	for (size_t i = 0; i < cleaner.settings.count; i++)
		json_put_string(&json, cleaner.settings.items[i].key, cleaner.settings.items[i].kept);
	json_close_object(&json);
	logins_find(file->tool, &cleaner.settings, netrc, &logins);
	json_open_object(&json, "logins");
	for (size_t i = 0; i < logins.count; i++) {
		const struct registry_credential *login = &logins.items[i];
		AUTO_FREE char *url = must_format("%s://%s:%u%s", login->is_tls ? "https" : "http",
		                                  login->host, login->port, login->path_prefix);

		json_put_string(&json, url, login->value);
	}
	json_close_object(&json);
	json_close_object(&json);
	return json_print(&json, STDOUT_FILENO) < 0;
}

int main(int argc, char **argv)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(GIT_CONFIG_SIZE_MAX);

	if (argc < 3 || read_file_at(AT_FDCWD, argv[2], &text) < 0)
		return 2;
	if (text_equals(argv[1], "git"))
		return list_git(&text);
	for (size_t i = 0; i < tool_file_count; i++)
		if (text_ends_with(tool_files[i].path, argv[1]))
			return clean(&tool_files[i], &text, argc > 3 ? argv[3] : "");
	return 2;
}
