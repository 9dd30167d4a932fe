#include "policy/providers.h"

#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"
#include "policy/request_path.h"

/* clang-format off */
const struct provider_key provider_keys[] = {
	{ "ANTHROPIC_API_KEY",       { "api.anthropic.com" },             { "ANTHROPIC_BASE_URL" } },
	{ "ANTHROPIC_AUTH_TOKEN",    { "api.anthropic.com" },
	                             { "ANTHROPIC_BASE_URL", "ANTHROPIC_BEDROCK_BASE_URL",
	                               "ANTHROPIC_VERTEX_BASE_URL", "ANTHROPIC_FOUNDRY_BASE_URL" } },
	{ "CLAUDE_CODE_OAUTH_TOKEN", { "api.anthropic.com" },             { "ANTHROPIC_BASE_URL" } },
	{ "CODEX_API_KEY",           { "api.openai.com", "chatgpt.com" }, { "OPENAI_BASE_URL" } },
	{ "CODEX_ACCESS_TOKEN",      { "api.openai.com", "chatgpt.com" }, { "OPENAI_BASE_URL" } },
	{ "OPENAI_API_KEY",          { "api.openai.com", "chatgpt.com" }, { "OPENAI_BASE_URL" } },
	{ "GEMINI_API_KEY",          { "generativelanguage.googleapis.com" },
	                             { "GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL" } },
	{ "GOOGLE_GENERATIVE_AI_API_KEY", { "generativelanguage.googleapis.com" }, { NULL } },
	{ "OPENCODE_API_KEY",        { "opencode.ai" },      { NULL } },
	{ "OPENROUTER_API_KEY",      { "openrouter.ai" },    { NULL } },
	{ "DEEPSEEK_API_KEY",        { "api.deepseek.com" }, { NULL } },
	{ "GROQ_API_KEY",            { "api.groq.com" },     { NULL } },
	{ "MISTRAL_API_KEY",         { "api.mistral.ai" },   { NULL } },
	{ "XAI_API_KEY",             { "api.x.ai" },         { NULL } },
	{ "COPILOT_GITHUB_TOKEN",    { "api.githubcopilot.com", "api.individual.githubcopilot.com",
	                               "api.business.githubcopilot.com", "api.enterprise.githubcopilot.com",
	                               "api.github.com" },   { NULL } },
	{ "COPILOT_PROVIDER_API_KEY",      { NULL },         { "COPILOT_PROVIDER_BASE_URL" } },
	{ "COPILOT_PROVIDER_BEARER_TOKEN", { NULL },         { "COPILOT_PROVIDER_BASE_URL" } },
	{ "DASHSCOPE_API_KEY",       { "dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com",
	                               "dashscope-us.aliyuncs.com", "cn-hongkong.dashscope.aliyuncs.com" },
	                             { "OPENAI_BASE_URL" } },
	{ "BAILIAN_CODING_PLAN_API_KEY", { "coding.dashscope.aliyuncs.com",
	                                   "coding-intl.dashscope.aliyuncs.com" }, { NULL } },
	{ "BAILIAN_TOKEN_PLAN_API_KEY",  { "token-plan.ap-southeast-1.maas.aliyuncs.com",
	                                   "token-plan.cn-beijing.maas.aliyuncs.com" }, { NULL } },
	{ NULL,                      { NULL },               { NULL } },
};
/* clang-format on */

static const struct login_format logins[] = {
	{
	        .agent = "claude",
	        .folder_variable = "CLAUDE_CONFIG_DIR",
	        .subfolder = "",
	        .usual_folder = "/.claude",
	        .file = ".credentials.json",
	        .lasting_folders = { "projects", "todos", "plans", "file-history" },
	        .moved_file = ".claude.json",
	        .second_variable = "ANTHROPIC_CONFIG_DIR",
	        .second_folder = "anthropic",
	        .object = "claudeAiOauth",
	        .access = "accessToken",
	        .refresh = "refreshToken",
	        .expiry = "expiresAt",
	        .plain = { "scopes", "subscriptionType", "rateLimitTier", "clientId" },
	        .hosts = { "api.anthropic.com" },
	        .token_host = "platform.claude.com",
	        .token_path = "/v1/oauth/token",
	        .locks = { "/.oauth_refresh.lock", ".lock" },
	},
	{
	        .agent = "codex",
	        .folder_variable = "CODEX_HOME",
	        .subfolder = "",
	        .usual_folder = "/.codex",
	        .file = "auth.json",
	        .other_stores = { ".credentials.json", "shell_snapshots" },
	        .lasting_folders = { "sessions", "archived_sessions", LOGIN_DATABASE_FOLDER },
	        .database_variable = "CODEX_SQLITE_HOME",
	        .object = "tokens",
	        .access = "access_token",
	        .refresh = "refresh_token",
	        .identity = "id_token",
	        .renewed_at = "last_refresh",
	        .api_key = "OPENAI_API_KEY",
	        .plain = { "auth_mode", "account_id" },
	        .hosts = { "chatgpt.com", "api.openai.com" },
	        .token_host = "auth.openai.com",
	        .token_path = "/oauth/token",
	},
	{
	        .agent = "gemini",
	        .folder_variable = "GEMINI_CLI_HOME",
	        .subfolder = "/.gemini",
	        .usual_folder = "/.gemini",
	        .file = "oauth_creds.json",
	        .other_stores = { "gemini-credentials.json", "mcp-oauth-tokens", "a2a-oauth-tokens" },
	        .lasting_folders = { "tmp", "history" },
	        .access = "access_token",
	        .refresh = "refresh_token",
	        .identity = "id_token",
	        .expiry = "expiry_date",
	        .plain = { "scope", "token_type" },
	        .hosts = { "cloudcode-pa.googleapis.com", "oauth2.googleapis.com" },
	        .token_host = "oauth2.googleapis.com",
	        .token_path = "/token",
	        .renews_by_form = true,
	},
};

/* In lower case, and for every provider's host, since a gateway may stand for any of them. */
static const char *const minting_paths[] = {
	/* Anthropic, and the admin API that OpenAI spells the same way. */
	"/**/create_api_key*/**",
	"/**/api_keys/**",
	"/**/oauth/token/**",
	/* OpenAI */
	"/**/admin_api_keys/**",
	"/**/service_accounts/**",
	"/**/realtime/client_secrets/**",
	"/**/realtime/*sessions/**",
	"/**/chatkit/sessions/**",
	"/api/auth/**",
	/* Google */
	"/**/auth_tokens*/**",
	"/**/authtokens*/**",
	/* OpenRouter, and the LiteLLM gateway */
	"/api/v1/keys/**",
	"/api/v1/auth/keys/**",
	"/key/**",
};

const struct trust_variable trust_variables[] = {
	{ "NODE_EXTRA_CA_CERTS", true },
	{ "CODEX_CA_CERTIFICATE", true },
	{ "SSL_CERT_FILE", false },
	{ "CURL_CA_BUNDLE", false },
	{ "REQUESTS_CA_BUNDLE", false },
	{ "GIT_SSL_CAINFO", false },
	{ "npm_config_cafile", false },
	{ "PIP_CERT", false },
	{ "CARGO_HTTP_CAINFO", false },
	{ "AWS_CA_BUNDLE", false },
	{ "YARN_HTTPS_CA_FILE_PATH", false },
	{ "DENO_CERT", true },
	{ NULL, false },
};

const struct login_format *login_format_of(const char *agent)
{
	for (size_t i = 0; agent && i < COUNT_OF(logins); i++)
		if (text_equals(logins[i].agent, agent))
			return &logins[i];
	return NULL;
}

/* Backups and half-written copies have the store's name in theirs. */
static bool holds_tokens(const struct login_format *format, const char *name)
{
	for (const char *const *store = format->other_stores; *store; store++)
		if (strstr(name, *store))
			return true;
	return strstr(name, format->file);
}

enum stand_in login_stand_in_for(const struct login_format *format, const char *name, mode_t mode)
{
	if (path_is_dot_entry(name) || holds_tokens(format, name) || strstr(name, ".lock") ||
	    strstr(name, ".sqlite"))
		return STAND_IN_NOTHING;
	if (S_ISLNK(mode) || (format->moved_file && text_equals(name, format->moved_file)))
		return STAND_IN_LINK;
	/* A log is only appended to. */
	if (S_ISDIR(mode) || (S_ISREG(mode) && text_ends_with(name, ".jsonl")))
		return STAND_IN_SHARED;
	return S_ISREG(mode) ? STAND_IN_COPY : STAND_IN_NOTHING;
}

bool provider_path_mints_keys(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(minting_paths); i++)
		if (request_path_resembles(minting_paths[i], path))
			return true;
	return false;
}
