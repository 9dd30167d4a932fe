#include "observer/locate/locate.h"

#include <stdio.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "observer/locate/stack.h"

/* A file may hold several stacks, but two rows of one family would capture the same bytes twice. So in
 * each family the first row that fits wins. */
static const struct stack {
	const char *name;
	const char *family;
	stack_finder *find;
} stacks[] = {
	{ "openssl", "libssl", find_openssl },
	{ "boringssl", "libssl", find_stripped_boringssl },
	{ "openssl", "libssl", find_stripped_openssl },
	{ "gnutls", "gnutls", find_gnutls },
	{ "nss", "nss", find_nss },
	{ "rustls", "rustls", find_rustls_aead },
	{ "rustls", "rustls", find_stripped_rustls_aead },
	{ "rustls", "rustls", find_rustls },
	{ "go", "go", find_go },
};

const char *tls_stack_name(uint32_t stack)
{
	return stack < COUNT_OF(stacks) ? stacks[stack].name : "unknown";
}

bool plan_has_hook(const struct probe_plan *plan, uint32_t stack, enum tls_hook hook)
{
	for (size_t i = 0; i < plan->count; i++)
		if (plan->probes[i].stack == stack && plan->probes[i].hook == hook)
			return true;
	return false;
}

bool plan_address(struct search *search, enum tls_hook hook, uint64_t address)
{
	const struct region *code = region_at(&search->binary->code, address);
	struct probe_plan *plan = search->plan;

	if (!code || plan->count == PLAN_PROBES_MAX)
		return false;
	uint64_t offset = code->offset + (address - code->address);
	for (size_t i = 0; i < plan->count; i++)
		if (plan->probes[i].offset == offset)
			return false;
	plan->probes[plan->count++] = (struct planned_probe){ offset, hook, search->stack };
	return true;
}

bool plan_symbol(struct search *search, enum tls_hook hook, const char *pattern)
{
	struct span function = binary_function(search->binary, pattern);

	return function.size && plan_address(search, hook, function.address);
}

bool holds_text(const struct search *search, const char *text)
{
	return binary_find(search->binary, text, strlen(text), 0);
}

static bool family_is_planned(const struct probe_plan *plan, const char *family)
{
	for (size_t i = 0; i < plan->count; i++)
		if (text_equals(stacks[plan->probes[i].stack].family, family))
			return true;
	return false;
}

static void plan_stacks(const struct binary *binary, struct probe_plan *plan)
{
	const char *refusals[COUNT_OF(stacks)] = { 0 };

	for (uint32_t i = 0; i < COUNT_OF(stacks); i++) {
		struct search search = { .binary = binary, .plan = plan, .stack = i };
		uint64_t before = plan->count;

		if (family_is_planned(plan, stacks[i].family) || stacks[i].find(&search))
			continue;
		plan->count = before;
		refusals[i] = search.refusal;
	}
	for (size_t i = 0; i < COUNT_OF(stacks) && !plan->refusal[0]; i++)
		if (refusals[i] && !family_is_planned(plan, stacks[i].family))
			snprintf(plan->refusal, sizeof(plan->refusal), "%s", refusals[i]);
}

int locate_tls(int fd, struct probe_plan *plan)
{
	AUTO(binary_close) struct binary binary;
	int result = binary_open(&binary, fd);

	memset(plan, 0, sizeof(*plan));
	if (result < 0)
		return result;
	if (binary.machine != EM_X86_64 && binary.machine != EM_AARCH64)
		return -ENOEXEC;
	plan_stacks(&binary, plan);
	if (!binary_was_truncated())
		return 0;
	plan->count = 0;
	return -ESTALE;
}
