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
	/* Directly, since the library reads /proc three times to do it. Without CAP_SETPCAP the first call
	 * fails, and then no_new_privs alone keeps the bounding set out of reach. */
	for (unsigned long capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0; capability++)
		continue;

	/* The ambient set empties along with the permitted one. */
	capng_clear(CAPNG_SELECT_CAPS);
	if (capng_apply(CAPNG_SELECT_CAPS) < 0)
		return FAIL_ERRNO(error, "cannot drop the capabilities");
	return 0;
}
