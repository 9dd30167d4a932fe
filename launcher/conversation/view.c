#include "launcher/conversation/view.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/record.h"
#include "common/text.h"
#include "plan/notice.h"
#include "policy/environment.h"

#define VIEW_SIZE_MAX ((size_t)64 << 20)
/* Past this, refusals are only in the record. That is about 100,000 of them. */
#define REFUSALS_END ((off_t)16 << 20)
#define FIELD_COUNT_MAX 6

/* Keys are written by number, so the reader must be the same release. */
enum entry_kind {
	ENTRY_HEAD = 'h', /* version, workspace, home, agent, a letter for each of gate, mounts and audit */
	ENTRY_PROFILE = 'p', /* name */
	ENTRY_RULE = 'r',    /* key, kind of origin, value, origin */
	ENTRY_REFUSAL = 'd', /* time, description */
};

static size_t field_count(enum entry_kind kind)
{
	return kind == ENTRY_HEAD ? 5 : kind == ENTRY_RULE ? 4 : kind == ENTRY_REFUSAL ? 2 : 1;
}

static void put_entry(struct buffer *out, enum entry_kind kind, const char *const *fields)
{
	buffer_append(out, (char[]){ (char)kind, '\0' }, 2);
	for (size_t i = 0; i < field_count(kind); i++)
		buffer_append(out, fields[i], strlen(fields[i]) + 1);
}

static void put_rule(struct buffer *out, const struct rule *rule, const char *value)
{
	const char key[] = { (char)(rule->key + 1), '\0' }, kind[] = { (char)(rule->origin_kind + 1), '\0' };

	put_entry(out, ENTRY_RULE, (const char *[]){ key, kind, value, rule->origin });
}

static void put_plan(struct buffer *out, const struct plan *plan)
{
	const char switches[] = { plan->layers[LAYER_GATE] ? 'g' : '-',
		                  plan->layers[LAYER_MOUNTS] ? 'm' : '-', plan->options->audit ? 'a' : '-',
		                  '\0' };

	put_entry(out, ENTRY_HEAD,
	          (const char *[]){ AGENTJAIL_VERSION, plan->workspace, plan->places.home, plan->agent ?: "",
	                            switches });
	for (size_t i = 0; i < plan->policy.profiles.count; i++)
		put_entry(out, ENTRY_PROFILE, (const char *[]){ plan->policy.profiles.items[i] });
	for (size_t i = 0; i < plan->policy.count; i++) {
		const struct rule *rule = plan->policy.rules[i];
		AUTO(buffer_free) struct buffer redacted = BUFFER_UP_TO(VIEW_SIZE_MAX);
		AUTO_FREE char *shown = rule_shown_value(&plan->policy, rule);
		bool may_hold_secret = !rule_is_built_in(rule) && !rule->host && !rule_names_path(rule);

		if (may_hold_secret && redact(&plan->redactor, shown, strlen(shown), &redacted) > 0)
			put_rule(out, rule, buffer_text(&redacted));
		else
			put_rule(out, rule, shown);
	}
}

static int create_file(const char *path, const char *bytes, size_t length, struct error *error)
{
	const int flags = O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC;
	AUTO_FREE char *folder = path_parent(path);
	AUTO_CLOSE int fd = open(path, flags, 0400);

	if (fd < 0 && errno == ENOENT && make_directories(folder, 0700) == 0)
		fd = open(path, flags, 0400);
	if (fd < 0 || write_all(fd, bytes, length) < 0)
		return FAIL_ERRNO(error, "cannot write %s", path);
	return take_fd(&fd);
}

int view_create(const struct plan *plan, struct error *error)
{
	AUTO(buffer_free) struct buffer out = BUFFER_UP_TO(VIEW_SIZE_MAX - (size_t)REFUSALS_END);
	char *const *files = plan->notice_files.items;

	for (size_t i = 0; i < plan->notice_files.count; i += 2) {
		AUTO_CLOSE int fd = create_file(files[i], files[i + 1], strlen(files[i + 1]), error);

		if (fd < 0)
			return fd;
	}
	put_plan(&out, plan);
	return create_file(plan->view_file, out.data, out.length, error);
}

void view_add_rule(int view, const struct rule *rule)
{
	AUTO(buffer_free) struct buffer out = BUFFER_UP_TO(VIEW_SIZE_MAX);

	put_rule(&out, rule, rule->value);
	if (view >= 0)
		(void)write_all(view, out.data, out.length);
}

void view_add_refusal(int view, const char *description)
{
	AUTO(buffer_free) struct buffer out = BUFFER_UP_TO(VIEW_SIZE_MAX);
	AUTO_FREE char *time = must_format("%lld", (long long)time_now_us());

	put_entry(&out, ENTRY_REFUSAL, (const char *[]){ time, description });
	if (view >= 0 && lseek(view, 0, SEEK_END) < REFUSALS_END)
		(void)write_all(view, out.data, out.length);
}

void view_remove(const char *file)
{
	AUTO_FREE char *notice = must_format("%s" NOTICE_ENDING, file);

	unlink(file);
	(void)remove_tree_at(AT_FDCWD, notice);
}

static void take_head(struct view_content *content, const char *const *fields)
{
	struct plan *plan = &content->plan;

	plan->workspace = must_strdup(fields[1]);
	free(plan->places.home);
	plan->places.home = must_strdup(fields[2]);
	plan->agent = *fields[3] ? must_strdup(fields[3]) : NULL;
	plan->layers[LAYER_GATE] = strchr(fields[4], 'g');
	plan->layers[LAYER_MOUNTS] = strchr(fields[4], 'm');
	content->options.audit = strchr(fields[4], 'a');
}

static void take_rule(struct policy *policy, const char *const *fields)
{
	unsigned key = (uint8_t)*fields[0] - 1U, kind = (uint8_t)*fields[1] - 1U;
	struct error ignored;

	/* A value that was redacted may no longer parse, and is still to be shown. */
	if (key < KEY_COUNT && policy_add(policy, key, fields[2], kind, fields[3], NULL, &ignored) < 0 &&
	    key_table[key].type != VALUE_HOST && key_table[key].type != VALUE_URL)
		policy_add_path(policy, key, fields[2], fields[3]);
}

static void take_entry(struct view_content *content, enum entry_kind kind, const char *const *fields)
{
	if (kind == ENTRY_HEAD && !content->plan.workspace && text_equals(fields[0], AGENTJAIL_VERSION)) {
		take_head(content, fields);
	} else if (kind == ENTRY_PROFILE) {
		strings_add(&content->plan.policy.profiles, fields[0]);
	} else if (kind == ENTRY_RULE) {
		take_rule(&content->plan.policy, fields);
	} else if (kind == ENTRY_REFUSAL) {
		content->refusals =
		        must_grow(content->refusals, content->refusal_count, sizeof(*content->refusals));
		content->refusals[content->refusal_count++] =
		        (struct view_refusal){ strtoll(fields[0], NULL, 10), fields[1] };
	}
}

int view_read(struct view_content *content, struct error *error)
{
	const char *path = getenv(VIEW_VARIABLE), *fields[FIELD_COUNT_MAX];

	*content = (struct view_content){ .plan.options = &content->options,
		                          .file = BUFFER_UP_TO(VIEW_SIZE_MAX) };
	if (!path)
		return getenv("AGENTJAIL_RUN")
		               ? FAIL(error, ENOENT,
		                      "this jail was given no copy of its policy; ask outside it")
		               : 0;
	int r = places_find(&content->plan.places, error);
	if (r < 0)
		return r;
	if ((r = read_file_at(AT_FDCWD, path, &content->file)) < 0)
		return FAIL(error, EIO, "cannot read this jail's policy in %s: %s", path, strerror(-r));

	for (struct cursor cursor = CURSOR_OVER(content->file.data, content->file.length);
	     cursor.left > 0 && !cursor.overrun;) {
		enum entry_kind kind = (uint8_t)*cursor_text(&cursor);

		for (size_t i = 0; i < FIELD_COUNT_MAX; i++)
			fields[i] = i < field_count(kind) ? cursor_text(&cursor) : "";
		/* The last entry may be only half written. */
		if (!cursor.overrun)
			take_entry(content, kind, fields);
	}
	return content->plan.workspace
	               ? 1
	               : FAIL(error, EINVAL, "another release of agentjail started this jail; ask that one");
}

void view_content_free(struct view_content *content)
{
	places_free(&content->plan.places);
	plan_free(&content->plan);
	buffer_free(&content->file);
	free(content->refusals);
}
