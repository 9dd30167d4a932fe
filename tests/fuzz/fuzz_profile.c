/* The profile reader, through merging and on to the verdicts and the JSON. */
#include <string.h>

#include "common/cleanup.h"
#include "policy/environment.h"
#include "policy/merge.h"
#include "policy/verdict.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Every name but "other" means the input itself. */
static int find(void *context, const char *reference, const char *referrer, struct profile_text *found,
                struct error *error)
{
	const struct cursor *input = context;

	found->identity = must_strdup(reference);
	if (strcmp(reference, "other") == 0)
		buffer_append_text(&found->text, "[profile]\nalone = third\n[net]\nport = 443\n");
	else
		buffer_append(&found->text, input->next, input->left);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *variables[] = { "HOME=/home/me", "A=/a*", "URL=https://me:secret@example.org:8/x", NULL };
	struct profile_source source = { find, &CURSOR_OVER(data, size), { NULL, variables } };
	AUTO(json_writer_free) struct json_writer json = JSON_WRITER_UP_TO(1 << 20);
	AUTO(strings_free) struct strings inside = { 0 };
	AUTO(policy_free) struct policy policy = { 0 };
	struct error error = { "" };

	if (policy_merge_addon(&policy, "input", &source, &error) < 0 && !strchr(error.text, ':'))
		abort();
	policy_judge_path(&policy, ACCESS_WRITE, "/home/me/x");
	policy_judge_peer(
	        &policy,
	        &(struct peer){ .name = "a.example.org", .address = &(struct address){ 0 }, .port = 443 });
	environment_build(&policy, variables, &inside);
	policy_put_json(&policy, &json, NULL);
	return 0;
}
