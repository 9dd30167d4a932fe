#include "common/cleanup.h"
#include "common/path.h"
#include "launcher/reader/reader.h"

static bool jail_may_read(const struct plan *plan, const char *path)
{
	return path && policy_judge_path(&plan->policy, ACCESS_READ, path).allowed;
}

static void add_readable(struct buffer *request, enum reader_term term, const char *path)
{
	reader_add_term(request, TERM_READABLE, path);
	if (term != TERM_READABLE)
		reader_add_term(request, term, path);
}

static void add_git_config(struct buffer *request, const struct plan *plan, const char *folder,
                           const char *name)
{
	AUTO_FREE char *path = folder ? path_join(folder, name) : NULL;

	if (jail_may_read(plan, path))
		add_readable(request, TERM_GIT_CONFIG, path);
}

void secrets_add_workspace(struct buffer *request, const struct plan *plan)
{
	const struct repository *repository = &plan->repository;
	const char *top = jail_may_read(plan, repository->root) ? repository->root : plan->workspace;

	if (jail_may_read(plan, top))
		add_readable(request, TERM_SEARCHED, top);
	if (jail_may_read(plan, repository->git))
		add_readable(request, TERM_READABLE, repository->git);
	add_git_config(request, plan, repository->git, "config");
	add_git_config(request, plan, plan->places.home, ".gitconfig");
	add_git_config(request, plan, plan->places.config_home, "git/config");
	for (size_t i = 0; i < plan->policy.count; i++) {
		const struct rule *rule = plan->policy.rules[i];

		if (rule->key == KEY_HIDE)
			reader_add_term(request, TERM_HIDDEN, rule->value);
		else if (rule->key == KEY_FIXTURE)
			add_readable(request, TERM_FIXTURE, rule->value);
		/* An env file may be a symlink into one of these. */
		else if ((rule->key == KEY_READ || rule->key == KEY_WRITE) && !rule_is_built_in(rule))
			add_readable(request, TERM_READABLE, rule->value);
	}
}

/* The run can go on, but its record must not pass for one that would have shown a leak. */
static void own_up(const char *reason, struct buffer *line)
{
	AUTO(json_writer_free) struct json_writer gap = event_begin(NULL, time_now_us(), "gap", "launcher");

	say("warning: the workspace's secrets are unknown, so a leak of one will go unseen: %s", reason);
	json_put_string(&gap, "what", "secrets");
	json_put_string(&gap, "reason", reason);
	event_finish(&gap);
	buffer_append(line, gap.out.data, gap.out.length);
}

int secrets_learn(const struct plan *plan, bool is_captured, struct redactor *redactor, struct buffer *event,
                  struct error *error)
{
	const struct rule *rule, *named = policy_find(&plan->policy, KEY_SECRET_FILE);

	if (!is_captured && !plan->options->quiet && (named || policy_find(&plan->policy, KEY_STOP_ON)))
		say("without --observe, only the names that the jail looks up are searched for secrets");
	if (!is_captured && !named)
		return 0;
	AUTO(buffer_free) struct buffer request = reader_request(plan, &(struct redactor){ 0 });
	AUTO(buffer_free) struct buffer answer = BUFFER_UP_TO(READER_BYTES_MAX);
	FOR_EACH_RULE(rule, &plan->policy, KEY_SECRET_FILE)
		add_readable(&request, TERM_SECRET_FILE, rule->value);
	if (is_captured)
		secrets_add_workspace(&request, plan);

	int r = reader_ask(plan, READER_JOB_SECRETS, &request, &answer, error);
	if (r < 0 && !named)
		own_up(error->text, event);
	if (r < 0)
		return named ? r : 0;
	struct cursor rest = CURSOR_OVER(answer.data, answer.length);
	redactor_unpack(redactor, &rest);
	buffer_append(event, rest.next, rest.left);
	return 0;
}
