#include <cap-ng.h>
#include <sys/prctl.h>

#include "launcher/confine/confine.h"

int capabilities_drop(struct confinement *confinement, struct error *error)
{
	(void)confinement;
	/* With this set, exec cannot give back what is dropped here, not even to root. */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return FAIL_ERRNO(error, "cannot set no_new_privs");

	/* The library remembers the process it last looked at, which after a raw clone is the parent. */
	capng_setpid(0);
	if (capng_get_caps_process() < 0)
		return FAIL_ERRNO(error, "cannot read the capabilities");
	bool may_empty_bounding_set = capng_have_capability(CAPNG_EFFECTIVE, CAP_SETPCAP);
	capng_select_t sets = may_empty_bounding_set ? CAPNG_SELECT_BOTH : CAPNG_SELECT_CAPS;

	/* The ambient set empties along with the permitted one. */
	capng_clear(sets);
	if (capng_apply(sets) < 0)
		return FAIL_ERRNO(error, "cannot drop the capabilities");
	return 0;
}
