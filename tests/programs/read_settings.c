/* read_settings git FILE: prints the settings as `git config --list --null` does. */
#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "policy/git_config.h"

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

int main(int argc, char **argv)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(GIT_CONFIG_SIZE_MAX);

	if (argc != 3 || read_file_at(AT_FDCWD, argv[2], &text) < 0)
		return 2;
	return list_git(&text);
}
