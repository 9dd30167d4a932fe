#include "launcher/commands/subject.h"

static bool describes_a_run(const struct options *options)
{
	return options->profiles.count > 0 || options->rule_count > 0 || options->agent ||
	       options->workspace || options->command || options->no_gate || options->audit;
}

int subject_find(struct subject *subject, const struct options *options, struct error *error)
{
	int r = describes_a_run(options) ? 0 : view_read(&subject->live, error);

	subject->plan = r != 0 ? &subject->live.plan : &subject->inspection.plan;
	return r != 0 ? r : inspection_make(&subject->inspection, options, error);
}

void subject_free(struct subject *subject)
{
	inspection_free(&subject->inspection);
	view_content_free(&subject->live);
}
