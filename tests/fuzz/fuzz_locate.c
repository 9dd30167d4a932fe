/* Any file: the locator ends, and every probe that it plans lies within the file. */
#include <assert.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/file.h"
#include "observer/locate/locate.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int file = memfd_create("input", MFD_CLOEXEC);
	struct probe_plan plan;

	assert(write_all(file, data, size) == 0);
	int result = locate_tls(file, &plan);
	close(file);
	assert(plan.count <= PLAN_PROBES_MAX && (result == 0 || plan.count == 0));
	assert(strnlen(plan.refusal, sizeof(plan.refusal)) < sizeof(plan.refusal));
	for (size_t i = 0; i < plan.count; i++)
		assert(plan.probes[i].offset < size && plan.probes[i].hook < HOOK_COUNT);
	return 0;
}
