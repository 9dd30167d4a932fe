/* The input is each file of a workload's that the surveyor or the worker reads. */
#include "common/cleanup.h"
#include "observer/survey/container.h"
#include "observer/survey/workload.h"
#include "observer/worker/host_names.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	AUTO_FREE char *resolver = must_strndup((const char *)bytes, length), *hosts = must_strdup(resolver);
	AUTO(container_free) struct container container = { 0 };
	AUTO(host_names_free) struct host_names names = { 0 };
	AUTO(network_facts_free) struct network_facts facts = { 0 };
	AUTO(strings_free) struct strings variables = { 0 };
	AUTO(policy_free) struct policy policy = { 0 };
	AUTO(buffer_free) struct buffer rows = BUFFER_UP_TO(TABLE_ROWS_SIZE_MAX);
	struct error error;

	container_id_of(resolver, container.id);
	container_parse_names(&container, (const char *)bytes, length);
	host_names_take_answer(&names, NULL, NULL, bytes, length);
	workload_split((const char *)bytes, length, &variables);
	workload_parse_resolver(resolver, &facts);
	workload_parse_hosts(hosts, &facts);
	policy_add(&policy, KEY_HOST, "*.example.com:443", ORIGIN_FLAG, "fuzz", NULL, &error);
	/* It is a hundred times slower than the rest. */
	if (length % 16 == 0)
		tables_compile_network(&policy, &facts, &rows, &error);
	return 0;
}
