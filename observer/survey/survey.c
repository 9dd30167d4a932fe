#include "observer/survey/survey.h"

#include <fcntl.h>
#include <ifaddrs.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/message.h"
#include "common/observer_protocol.h"
#include "observer/shared/attach_facts.h"
#include "observer/shared/read_only.h"
#include "observer/shared/requests.h"
#include "observer/survey/workload.h"
#include "policy/environment.h"
#include "policy/worker_settings.h"

#define WORKLOAD_FILE_MAX ((size_t)4 << 20)

/* The launcher gives a jail its own of these. A container has them already. */
static void find_own_folders(struct survey *survey, int root)
{
	static const char *const folders[] = { "/tmp", "/dev/shm", "/dev/pts" };
	struct stat ours, theirs;

	for (size_t i = 0; i < COUNT_OF(folders); i++)
		if (fstatat(root, folders[i] + 1, &theirs, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISDIR(theirs.st_mode) &&
		    (stat(folders[i], &ours) < 0 || ours.st_dev != theirs.st_dev ||
		     ours.st_ino != theirs.st_ino))
			strings_add(&survey->own_folders, folders[i]);
}

static void find_own_addresses(struct network_facts *facts)
{
	char text[INET6_ADDRSTRLEN];
	struct ifaddrs *all = NULL;

	(void)getifaddrs(&all);
	for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
		int family = each->ifa_addr ? each->ifa_addr->sa_family : AF_UNSPEC;
		struct address address;

		if (family == AF_INET)
			address = address_from_ipv4(&((const struct sockaddr_in *)each->ifa_addr)->sin_addr);
		else if (family == AF_INET6)
			memcpy(&address, &((const struct sockaddr_in6 *)each->ifa_addr)->sin6_addr,
			       sizeof(address));
		else
			continue;
		address_format(&address, text);
		if (address_kind(&address) == ADDRESS_PUBLIC)
			strings_add(&facts->own_addresses, text);
	}
	freeifaddrs(all);
}

/* What concerns this machine, and takes calls that are refused afterwards. */
static int look_at_host(struct survey *survey, const struct survey_order *order, struct error *error)
{
	if (order->root >= 0) {
		survey->cwd = order->cwd;
		survey->root = order->root_path;
		find_own_folders(survey, order->root);
	}
	if (order->has_more_processes)
		strings_add_owned(&survey->notes,
		                  must_format("only the secret variables of the first %d processes "
		                              "are redacted by their values",
		                              ENVIRONMENTS_MAX));
	(void)container_id_of(survey->cgroup, survey->container.id);
	find_own_addresses(&survey->facts);
	survey->observer = getppid();
	(void)process_read_status(survey->observer, &survey->observer_status);
	/* Or the C library would read the workload's time zone file. */
	tzset();
	return places_find(&survey->places, error);
}

static void read_list(int file, struct strings *list)
{
	AUTO(buffer_free) struct buffer bytes = BUFFER_UP_TO(WORKLOAD_FILE_MAX);

	(void)read_all(file, &bytes);
	workload_split(bytes.data, bytes.length, list);
}

static void collect_secrets(struct survey *survey, const struct survey_order *order)
{
	AUTO(strings_free) struct strings all = { 0 };

	for (size_t i = 0; i < survey->environment.count; i++)
		strings_add(&all, survey->environment.items[i]);
	for (size_t i = 1, distinct = all.count; i < order->environment_count; i++) {
		read_list(order->environments[i], &all);
		/* Processes mostly have the same variables. */
		if (all.count > 2 * distinct) {
			strings_make_set(&all);
			distinct = all.count;
		}
	}
	strings_make_set(&all);
	environment_collect_secrets(&survey->policy, all.items, &survey->redactor);
	environment_collect_secrets(&survey->policy, survey->options->variables.items, &survey->redactor);
}

static void read_network_file(const char *path, void (*parse)(char *text, struct network_facts *facts),
                              struct network_facts *facts)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(WORKLOAD_FILE_MAX);

	if (read_file_at(AT_FDCWD, path, &text) == 0)
		parse(text.data, facts);
}

static int look_around(struct survey *survey, const struct survey_order *order, struct error *error)
{
	const struct strings *resolvers = &survey->options->resolvers;

	if (order->root >= 0) {
		read_list(order->arguments, &survey->argv);
		read_list(order->environments[0], &survey->environment);
	}
	if (order->runtime_file >= 0)
		container_read_names(&survey->container, order->runtime_file);
	int r = survey_merge_profiles(survey, error);
	if (r < 0)
		return r;
	collect_secrets(survey, order);
	if (order->root >= 0 && (fchdir(order->root) < 0 || chroot(".") < 0))
		return FAIL_ERRNO(error, "cannot enter the workload's root");
	read_network_file("/etc/resolv.conf", workload_parse_resolver, &survey->facts);
	read_network_file("/etc/hosts", workload_parse_hosts, &survey->facts);
	if (resolvers->count > 0)
		strings_free(&survey->facts.resolvers);
	for (size_t i = 0; i < resolvers->count; i++)
		strings_add(&survey->facts.resolvers, resolvers->items[i]);
	return 0;
}

static void add_facts(struct buffer *settings, const char *name, const struct strings *values)
{
	for (size_t i = 0; i < values->count; i++)
		worker_settings_add(settings, SETTING_FACT, (const char *[]){ name, values->items[i] }, 2);
}

static int write_out(int file, const struct buffer *bytes, const char *what, struct error *error)
{
	int r = bytes->overflowed ? -E2BIG : write_all(file, bytes->data, bytes->length);

	return r < 0 ? FAIL(error, -r, "cannot pass on %s: %s", what, strerror(-r)) : 0;
}

static int write_settings(const struct survey *survey, int file, struct error *error)
{
	AUTO(buffer_free) struct buffer settings = BUFFER_UP_TO(OBSERVER_SETTINGS_MAX / 2);
	AUTO(strings_free) struct strings hosts = { 0 };
	const struct strings *pairs = &survey->facts.hosts;

	worker_settings_add_run(&settings, survey->home, &survey->environment, &survey->redactor,
	                        &survey->policy);
	for (size_t i = 0; i + 1 < pairs->count; i += 2)
		strings_add_owned(&hosts, must_format("%s %s", pairs->items[i], pairs->items[i + 1]));
	add_facts(&settings, FACT_HOST, &hosts);
	add_facts(&settings, FACT_PORT, &survey->options->ports);
	add_facts(&settings, FACT_NETWORK, &survey->options->networks);
	return write_out(file, &settings, "the workload's variables", error);
}

static int write_rows(struct survey *survey, int file, struct error *error)
{
	AUTO(buffer_free) struct buffer rows = BUFFER_UP_TO(TABLE_ROWS_SIZE_MAX);
	int r = survey_settle_rules(survey, error);

	if (r == 0)
		r = tables_compile_network(&survey->policy, &survey->facts, &rows, error);
	if (r == 0 && survey_applies_file_rules(survey))
		r = tables_compile_paths(&survey->policy, &rows, error);
	return r < 0 ? r : write_out(file, &rows, "the rules", error);
}

/* The process ends with this, so nothing is freed. */
int survey_main(int argc, char **argv)
{
	static struct attach_options options;
	static struct survey_order order;
	static struct survey survey = { .options = &options, .cgroup = order.cgroup, .run = order.run };
	static struct error lsm_missing;
	struct survey_result outcome = { 0 };
	struct error *error = &outcome.error;
	int events;

	if (message_receive(CORE_SOCKET, &order, sizeof(order), NULL, 0) < 0)
		return EXIT_OWN_FAILURE;
	int r = attach_options_parse(&options, argc, argv, false, error);
	if (r == 0)
		r = look_at_host(&survey, &order, error);
	if (r == 0)
		r = confine_to_reading(error);
	if (r == 0)
		r = look_around(&survey, &order, error);
	if (message_receive(CORE_SOCKET, &lsm_missing, sizeof(lsm_missing), &events, 1) < 0)
		return EXIT_OWN_FAILURE;
	survey.lsm_missing = lsm_missing.text[0] ? lsm_missing.text : NULL;
	if (r == 0 && options.profiles.count > 0)
		r = write_rows(&survey, order.rows, error);
	if (r == 0)
		r = write_settings(&survey, order.settings, error);
	if (r == 0)
		r = survey_record_start(&survey, events, error);
	for (size_t i = 0; r == 0 && i < survey.notes.count; i++)
		say("%s", survey.notes.items[i]);
	outcome.result = r;
	outcome.is_incomplete = survey.is_incomplete;
	return message_send(CORE_SOCKET, &outcome, sizeof(outcome), NULL, 0) < 0 ? EXIT_OWN_FAILURE : 0;
}
