#include "launcher/supervisor/machine.h"

#include <inttypes.h>
#include <sys/random.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/resolve.h"
#include "launcher/confine/confine.h"

static char *name_temporary_folder(void)
{
	const char *outer = getenv("TMPDIR");
	AUTO_FREE char *parent = resolve_to_text(outer && outer[0] == '/' ? outer : "/tmp");
	uint64_t random = 0;

	/* Others can write there, so they must not be able to guess it. */
	if (getrandom(&random, sizeof(random), GRND_INSECURE) < 0)
		random = (uint64_t)getpid();
	AUTO_FREE char *name = must_format("agentjail-%012" PRIx64, random >> 16);
	return path_join(parent, name);
}

int machine_examine(struct machine *machine, const struct options *options, struct error *error)
{
	cgroup_tree_find(&machine->cgroups);
	machine->request = (struct plan_request){
		.options = options,
		.temporary_folder = name_temporary_folder(),
		.cgroup_mounts = machine->cgroups.all_mounts,
		.landlock_abi = landlock_abi(),
	};
	return places_find(&machine->request.places, error);
}

void machine_free(struct machine *machine)
{
	cgroup_tree_free(&machine->cgroups);
	places_free(&machine->request.places);
	free(machine->request.temporary_folder);
}

int inspection_make(struct inspection *inspection, const struct options *options, struct error *error)
{
	struct machine *machine = &inspection->machine;
	int r = machine_examine(machine, options, error);

	if (r < 0)
		return r;
	if (mounts_probe(&machine->obstacle) < 0)
		machine->request.mounts_obstacle = machine->obstacle.text;
	return plan_make(&inspection->plan, &machine->request, error);
}

void inspection_free(struct inspection *inspection)
{
	plan_free(&inspection->plan);
	machine_free(&inspection->machine);
}
