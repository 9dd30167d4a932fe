/* Where keys and tokens usually lie. These lists shape advice, and what the private home refuses rather than
 * leaves out. They open nothing. */
#include <fnmatch.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "policy/verdict.h"

const char *const credential_places[] = {
	".aws",
	".azure",
	".cargo/credentials*",
	".claude/.credentials.json",
	".cline/data/settings/providers.json",
	".codex/auth.json",
	".config/doctl",
	".config/gcloud",
	".config/gh",
	".config/git/credentials",
	".config/glab-cli",
	".config/google-chrome",
	".config/chromium",
	".config/hub",
	".config/op",
	".config/rclone",
	".config/sops",
	".cache/huggingface/token",
	".copilot/config.json",
	".docker",
	".gem/credentials",
	".gemini/oauth_creds.json",
	".gnupg",
	".gradle/gradle.properties",
	".kube",
	".local/share/keyrings",
	".local/share/opencode/auth.json",
	".m2/settings.xml",
	".mozilla",
	".my.cnf",
	".npmrc",
	".oci",
	".password-store",
	".pgpass",
	".pi/agent/auth.json",
	".pypirc",
	".qwen/oauth_creds.json",
	".ssh",
	".terraform.d",
	".vault-token",
	".*_history",
	NULL,
};

static const char *const in_system[] = {
	"/etc/shadow*",     "/etc/gshadow*",        "/etc/krb5.keytab", "/etc/ssh/ssh_host_*_key",
	"/etc/ssl/private", "/etc/pki/tls/private", "/proc/*/environ",  "/proc/*/mem",
	"/run/secrets",     "/var/run/secrets",
};

static const char *const by_name[] = {
	".env",   ".env.local", ".env.production", ".git-credentials", ".netrc",
	"id_dsa", "id_ecdsa*",  "id_ed25519*",     "id_rsa*",          "*.key",
	"*.p12",  "*.pfx",      "*.kdbx",
};

static bool matches_any(const char *const *patterns, size_t count, const char *path)
{
	for (size_t i = 0; i < count; i++)
		if (fnmatch(patterns[i], path, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
			return true;
	return false;
}

bool name_is_credential(const char *name)
{
	return matches_any(by_name, COUNT_OF(by_name), name);
}

bool path_is_credential(const char *path, const char *home)
{
	if (home && path_is_beneath(path, home)) {
		const char *relative = path + strlen(home);

		if (matches_any(credential_places, COUNT_OF(credential_places) - 1,
		                relative + (*relative == '/')))
			return true;
	}
	return matches_any(in_system, COUNT_OF(in_system), path) || name_is_credential(path_name(path));
}

bool path_holds_credential_place(const char *folder, const char *home)
{
	for (size_t i = 0; credential_places[i]; i++) {
		AUTO_FREE char *place = path_join(home, credential_places[i]);

		if (path_is_beneath(place, folder))
			return true;
	}
	return false;
}
