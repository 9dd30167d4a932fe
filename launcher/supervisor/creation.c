#include "launcher/supervisor/creation.h"

#include <fcntl.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/store.h"
#include "plan/earlier_runs.h"

static int create_for_rule(const struct rule *rule)
{
	AUTO_FREE char *parent = path_parent(rule->value);

	if (rule->key != KEY_STATE_JSON)
		return make_directories(rule->value, 0700);
	int r = make_directories(parent, 0700);
	AUTO_CLOSE int fd = r < 0 ? -1 : open(rule->value, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return r < 0 || errno == EEXIST ? r : negative_errno();
	return write_all(fd, "{}\n", 3);
}

static bool is_needed(const struct plan *plan, const struct rule *rule)
{
	for (size_t i = 0; rule->key == KEY_HIDE && i < plan->hidden_count; i++)
		if (plan->hidden[i].rule == rule)
			return true;
	return rule->key != KEY_HIDE;
}

int create_planned_files(const struct plan *plan, struct error *error)
{
	AUTO_FREE char *live = store_part_path(&plan->places, STORE_LIVE, NULL);
	int r = make_directories(live, 0700);

	if (r < 0)
		return FAIL(error, EACCES,
		            "cannot make %s: %s; set XDG_STATE_HOME to a folder that you can write", live,
		            strerror(-r));
	if (plan->record_folder && (r = make_directories(plan->record_folder, 0700)) < 0)
		return FAIL(error, -r, "cannot make the run folder %s: %s", plan->record_folder,
		            strerror(-r));
	for (size_t i = 0; i < plan->policy.count; i++) {
		const struct rule *rule = plan->policy.rules[i];

		if (rule->is_missing && is_needed(plan, rule) && (r = create_for_rule(rule)) < 0 &&
		    !rule->optional)
			return FAIL(error, ENOENT, "%s: %s: %s", rule->origin, rule->value, strerror(-r));
	}
	repository_remember(&plan->repository, plan->workspace, &plan->places);
	remember_written_folders(plan);
	return 0;
}
