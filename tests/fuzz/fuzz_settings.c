#include "common/cleanup.h"
#include "policy/settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const paths[] = { "/.claude.json", "/settings.json", "/config.toml" };

	for (size_t i = 0; i < COUNT_OF(paths); i++) {
		AUTO(buffer_free) struct buffer essence = BUFFER_UP_TO(1 << 20);

		settings_essence(paths[i], (const char *)data, size, &essence);
	}
	return 0;
}
