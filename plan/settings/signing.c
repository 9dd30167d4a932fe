/* Signed commits. The jail gets the public keys and a way to the agent, never a private key. */
#include <string.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"
#include "plan/settings/job.h"
#include "policy/environment.h"

/* The one meant for forwarding to other machines: it signs and decrypts, but exports and changes no key. */
#define RESTRICTED_SOCKET "S.gpg-agent.extra"

static const char *const public_files[] = { "pubring.kbx", "pubring.gpg", "public-keys.d/pubring.db",
	                                    "trustdb.gpg" };

static char *find_socket(const struct plan *plan, const char *folder)
{
	AUTO_FREE char *usual = path_join(plan->places.home, ".gnupg");
	AUTO_FREE char *in_run = must_format("/run/user/%u/gnupg/" RESTRICTED_SOCKET, getuid());
	AUTO_FREE char *in_folder = path_join(folder, RESTRICTED_SOCKET);
	const struct rule *rule;

	FOR_EACH_RULE(rule, &plan->policy, KEY_SOCKET)
		if (text_ends_with(rule->value, "/" RESTRICTED_SOCKET))
			return must_strdup(rule->value);
	if (text_equals(folder, usual) && access(in_run, F_OK) == 0)
		return resolve_to_text(in_run);
	return access(in_folder, F_OK) == 0 ? resolve_to_text(in_folder) : NULL;
}

static bool could_be_planted(const struct plan *plan, const char *path)
{
	AUTO(resolved_free) struct resolved resolved = resolve_path(path);

	return plan_find_writable_link(plan, &resolved);
}

static void link_into_jails_folder(struct plan *plan, const char *name, const char *target)
{
	AUTO_FREE char *link = path_join("gnupg", name);

	home_link_in_cache(plan, link, target);
}

int lead_to_gpg_agent(struct job *job, struct error *error)
{
	struct plan *plan = job->plan;
	const char *named = getenv("GNUPGHOME");
	AUTO_FREE char *folder = places_absolute(&plan->places, named && *named ? named : "~/.gnupg");
	AUTO_FREE char *in_folder = path_join(folder, RESTRICTED_SOCKET), *socket = find_socket(plan, folder);

	if (!socket || could_be_planted(plan, in_folder)) {
		error_set(error,
		          "gpg: gpg-agent's socket is not found; start it with gpgconf --launch gpg-agent");
		notes_add(&plan->notes, NOTE_WARNING, "%s", error->text);
		return plan->will_run ? -ENOENT : 0;
	}
	if (!plan_is_writable_outside(plan, plan->home.cache))
		return FAIL(error, EINVAL, "gpg: the add-on needs the toolchains profile");
	policy_add_path(&plan->policy, KEY_SOCKET, socket, "gpg");
	home_folder_in_cache(plan, "gnupg");
	link_into_jails_folder(plan, "S.gpg-agent", socket);
	for (size_t i = 0; i < COUNT_OF(public_files); i++) {
		AUTO_FREE char *path = path_join(folder, public_files[i]), *real = resolve_to_text(path);

		if (access(real, F_OK) < 0 || could_be_planted(plan, path))
			continue;
		policy_add_path(&plan->policy, KEY_READ, real, "gpg")->optional = true;
		link_into_jails_folder(plan, public_files[i], real);
	}
	AUTO_FREE char *own = path_join(plan->home.cache, "gnupg");
	environment_set(&plan->environment, "GNUPGHOME", own);
	return 0;
}

void note_signing(struct job *job)
{
	const char *add_on = tools[TOOL_GPG].profile;
	bool signs = false;

	for (size_t i = 0; i < job->trusted.count; i++) {
		const struct setting *setting = &job->trusted.items[i];

		if (key_matches(setting->key, "commit.gpgSign"))
			signs = !key_matches(setting->value, "false no off 0");
		else if (key_matches(setting->key, "gpg.format"))
			add_on = tools[text_equals(setting->value, "ssh") ? TOOL_SSH : TOOL_GPG].profile;
	}
	if (signs && job->plan->repository.git && !strings_contain(&job->plan->policy.profiles, add_on) &&
	    !policy_find(&job->plan->policy, KEY_SOCKET) && !policy_find(&job->plan->policy, KEY_READONLY))
		notes_add(&job->plan->notes, NOTE_INFO, "git: commit.gpgSign is on, so a commit needs -p %s",
		          add_on);
}
