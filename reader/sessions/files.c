/* An agent keeps the sessions of all its runs together, and another may be going in the same workspace.
 * This run's are taken to be those that began during it, one after the other; or, if none did, the one that
 * it resumed. */
#include "reader/sessions/files.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/record.h"
#include "common/record_reader.h"
#include "common/text.h"
#include "reader/secrets/search.h"
#include "reader/sessions/session.h"

#define FILE_COUNT_MAX 256
#define READ_BYTES_MAX ((uint64_t)1 << 30)
#define EVENT_BYTES_MAX ((size_t)48 << 20)
/* File times come from a coarser clock, and agents write milliseconds. */
#define FILE_TIME_SLACK_SECONDS 2
#define LINE_TIME_SLACK_US 1000

static const struct session_format *const formats[] = { &claude_format, &codex_format, &gemini_format };

struct reading {
	const struct terms *terms;
	/* The launcher's secrets, and from the first file on the workspace's too. */
	struct redactor redactor;
	bool has_searched;
	const struct session_format *format;
	/* What each session starts from. */
	struct session blank;
	struct found {
		struct buffer events;
		int64_t first_time, last_time;
		bool is_resumed, is_subagents;
	} found[FILE_COUNT_MAX];
	size_t count;
	uint64_t read_bytes;
	size_t event_bytes;
	bool is_cut;
};

static bool is_of_other_workspace(const struct reading *reading, const char *path)
{
	AUTO(buffer_free) struct buffer root = BUFFER_UP_TO(4096);
	AUTO_FREE char *folder = path_parent(path);
	const char *name = reading->format->workspace_file;
	AUTO_FREE char *file = name ? path_join(folder, name) : NULL;

	return file && read_file_at(AT_FDCWD, file, &root) == 0 && root.length > 0 &&
	       !path_is_within(text_trim(root.data), reading->blank.workspace);
}

static void read_lines(struct reading *reading, struct reader *reader, struct session *session)
{
	session_begin(session);
	for (struct raw_line line; !session->is_elsewhere && reader_next(reader, &line) > 0;) {
		reading->read_bytes += line.length;
		reading->is_cut |= !line.bytes || reading->read_bytes > READ_BYTES_MAX;
		if (reading->read_bytes > READ_BYTES_MAX)
			break;
		if (line.bytes)
			reading->format->read(session, view_of(line.bytes, line.length));
	}
	session_finish(session);
}

/* An agent that has read .env puts its values in commands, and a plain run has not learnt them. */
static void learn_secrets_once(struct reading *reading)
{
	AUTO(buffer_free) struct buffer packed = BUFFER_UP_TO(READER_BYTES_MAX);

	if (reading->has_searched)
		return;
	reading->has_searched = true;
	redactor_pack(&reading->terms->redactor, &packed);
	struct cursor known = CURSOR_OVER(packed.data, packed.length);
	redactor_unpack(&reading->redactor, &known);
	search_workspace(reading->terms, &reading->redactor);
}

static void read_file(struct reading *reading, const char *path, bool is_subagents)
{
	struct stat status;

	if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
	    status.st_mtime + FILE_TIME_SLACK_SECONDS < reading->blank.since / 1000000 ||
	    is_of_other_workspace(reading, path))
		return;
	/* A sparse file can be endless without a line in it. */
	if (reading->count == FILE_COUNT_MAX || (uint64_t)status.st_size > READ_BYTES_MAX) {
		reading->is_cut = true;
		return;
	}
	learn_secrets_once(reading);
	AUTO(reader_free)
	struct reader reader = reader_of(open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
	struct session session = reading->blank;

	session.events = BUFFER_UP_TO(EVENT_BYTES_MAX - reading->event_bytes);
	read_lines(reading, &reader, &session);
	if (session.is_elsewhere || session.events.length == 0) {
		buffer_free(&session.events);
		return;
	}
	reading->is_cut |= session.events.overflowed;
	reading->event_bytes += session.events.length;
	reading->found[reading->count++] =
	        (struct found){ session.events, session.first_time, session.last_time,
		                session.is_older_than_run, is_subagents || session.is_subagents };
}

/* `state` is the agent's folder, or the part of it with which the pattern starts. */
static void read_matches(struct reading *reading, const char *state, const char *pattern, bool is_subagents)
{
	AUTO_CLOSE int folder = open(state, O_PATH | O_DIRECTORY | O_CLOEXEC);
	const char *rest = pattern ? text_after(pattern, path_name(state)) : NULL;
	glob_t matches;

	if (!pattern || folder < 0 || fchdir(folder) < 0 ||
	    glob(rest && *rest == '/' ? rest + 1 : pattern, 0, NULL, &matches) != 0)
		return;
	for (size_t i = 0; i < matches.gl_pathc; i++) {
		AUTO_FREE char *path = path_join(state, matches.gl_pathv[i]);

		read_file(reading, path, is_subagents);
	}
	globfree(&matches);
}

static int compare_found(const void *a, const void *b)
{
	const struct found *first = a, *second = b;

	if (first->is_subagents != second->is_subagents)
		return first->is_subagents - second->is_subagents;
	if (first->is_resumed != second->is_resumed)
		return first->is_resumed - second->is_resumed;
	return (first->first_time > second->first_time) - (first->first_time < second->first_time);
}

static bool overlap(const struct found *a, const struct found *b)
{
	return a->first_time <= b->last_time && b->first_time <= a->last_time;
}

static void choose(struct reading *reading, struct buffer *answer)
{
	const struct found *chosen[FILE_COUNT_MAX];
	size_t count = 0;

	qsort(reading->found, reading->count, sizeof(struct found), compare_found);
	for (const struct found *found = reading->found; found < reading->found + reading->count; found++) {
		bool meets_chosen = false;

		for (size_t i = 0; i < count; i++)
			meets_chosen |= overlap(found, chosen[i]);
		if (found->is_subagents ? !meets_chosen : meets_chosen || (found->is_resumed && count > 0))
			continue;
		if (!found->is_subagents)
			chosen[count++] = found;
		buffer_append(answer, found->events.data, found->events.length);
	}
}

static void report_limit(struct buffer *answer)
{
	AUTO(json_writer_free) struct json_writer gap = event_begin(NULL, time_now_us(), "gap", "launcher");

	json_put_string(&gap, "what", "session");
	json_put_string(&gap, "reason", "the agent's session files are past a limit of size or number");
	event_finish(&gap);
	buffer_append(answer, gap.out.data, gap.out.length);
}

int read_sessions(const struct terms *terms, struct buffer *answer, struct error *error)
{
	static struct reading reading;
	const struct strings *states = &terms->lists[TERM_STATE];

	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (text_equals(formats[i]->agent, terms_first(terms, TERM_AGENT)))
			reading.format = formats[i];
	if (!reading.format)
		return FAIL(error, ENOTSUP, "the session files of %s are not known",
		            terms_first(terms, TERM_AGENT));
	reading.terms = terms;
	reading.blank = (struct session){
		.redactor = &reading.redactor,
		.workspace = terms_first(terms, TERM_WORKSPACE),
		.since = strtoll(terms_first(terms, TERM_SINCE), NULL, 10) - LINE_TIME_SLACK_US,
		.until = time_now_us(),
		.metadata_only = terms->lists[TERM_METADATA_ONLY].count > 0,
	};
	for (size_t i = 0; i < states->count; i++) {
		read_matches(&reading, states->items[i], reading.format->main_files, false);
		read_matches(&reading, states->items[i], reading.format->subagent_files, true);
	}
	choose(&reading, answer);
	if (reading.is_cut)
		report_limit(answer);
	for (size_t i = 0; i < reading.count; i++)
		buffer_free(&reading.found[i].events);
	redactor_free(&reading.redactor);
	return 0;
}
