/* agentjail-worker: all of the observer that parses. agentjail-observer starts it, in one of three parts. */
#include <cap-ng.h>
#include <sys/prctl.h>

#include "common/text.h"
#include "observer/locate/locate.h"
#include "observer/shared/requests.h"
#include "observer/survey/survey.h"
#include "observer/worker/worker.h"

/* An exec makes a process dumpable again, and so open to the other processes of its user. */
static bool become_private(const char *name)
{
	return prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_NAME, name) == 0;
}

static bool drop_capabilities(void)
{
	capng_clear(CAPNG_SELECT_CAPS);
	return capng_apply(CAPNG_SELECT_CAPS) == 0;
}

int main(int argc, char **argv)
{
	const char *part = argc > 1 ? argv[1] : "";

	say_as("agentjail-observer");
	if (text_equals(part, "locate"))
		return locate_command(argc - 2, argv + 2);
	if (text_equals(part, "attach"))
		return become_private("observer-survey") ? survey_main(argc - 1, argv + 1) : EXIT_OWN_FAILURE;
	if (text_equals(part, "run"))
		return become_private("observer-worker") && drop_capabilities() ? worker_main(CORE_SOCKET)
		                                                                : EXIT_OWN_FAILURE;
	say("agentjail-worker is not meant to be run by hand; see agentjail-observer --help");
	return EXIT_OWN_FAILURE;
}
