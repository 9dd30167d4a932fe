/* agentjail-reader: the launcher's way to learn what is in files that an agent may have written, without
 * parsing them itself. It can read the paths that it is given, and write to its standard streams. */
#include "common/cleanup.h"
#include "common/file.h"
#include "common/sandbox.h"
#include "common/text.h"
#include "reader/secrets/search.h"
#include "reader/sessions/files.h"

static const struct {
	const char *name;
	int (*run)(const struct terms *terms, struct buffer *answer, struct error *error);
} jobs[] = {
	{ READER_JOB_SECRETS, search_secrets },
	{ READER_JOB_SESSION, read_sessions },
};

static int read_terms(struct terms *terms, struct error *error)
{
	AUTO(buffer_free) struct buffer bytes = BUFFER_UP_TO(READER_BYTES_MAX);
	int r = read_all(STDIN_FILENO, &bytes);
	struct cursor rest = CURSOR_OVER(bytes.data, bytes.length);

	redactor_unpack(&terms->redactor, &rest);
	while (rest.left > 0 && !rest.overrun) {
		struct strings *list = &terms->lists[cursor_big_endian(&rest, 1) % COUNT_OF(terms->lists)];

		strings_add(list, cursor_text(&rest));
	}
	return r < 0 || rest.overrun ? FAIL(error, EPROTO, "cannot read what the launcher asks") : 0;
}

static int confine(const struct strings *readable, struct error *error)
{
	AUTO_FREE struct sandbox_path *paths = must_calloc(readable->count + 1, sizeof(*paths));

	for (size_t i = 0; i < readable->count; i++)
		paths[i] = (struct sandbox_path){ readable->items[i], .rights = SANDBOX_READ };
	return sandbox_enter(
	        &(struct sandbox){ .paths = paths, .path_count = readable->count, .groups = SANDBOX_OPEN },
	        error);
}

int main(int argc, char **argv)
{
	static struct terms terms;
	AUTO(buffer_free) struct buffer answer = BUFFER_UP_TO(READER_BYTES_MAX);
	struct error error;
	size_t job = 0;

	while (job < COUNT_OF(jobs) && !(argc == 2 && text_equals(argv[1], jobs[job].name)))
		job++;
	if (job == COUNT_OF(jobs)) {
		say(READER_PROGRAM " is started by agentjail, and has no use of its own");
		return EXIT_OWN_FAILURE;
	}
	if (read_terms(&terms, &error) < 0 || confine(&terms.lists[TERM_READABLE], &error) < 0 ||
	    jobs[job].run(&terms, &answer, &error) < 0) {
		(void)write_all(STDOUT_FILENO, error.text, strlen(error.text));
		return EXIT_OWN_FAILURE;
	}
	return write_all(STDOUT_FILENO, answer.data, answer.length) < 0 ? EXIT_OWN_FAILURE : EXIT_SUCCESS;
}
