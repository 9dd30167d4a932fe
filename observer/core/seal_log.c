#include "observer/core/seal_log.h"

#include <syslog.h>

#include "common/record.h"
#include "common/seal.h"

static bool consists_of(const char *text, size_t size, const char *characters)
{
	return strnlen(text, size) == size - 1 && strspn(text, characters) == size - 1;
}

void seal_log(const struct observer_seal *seal, uid_t uid)
{
	if (consists_of(seal->run, RUN_ID_SIZE, "0123456789abcdef-") &&
	    consists_of(seal->digest, sizeof(struct digest), "0123456789abcdef"))
		syslog(LOG_AUTHPRIV | LOG_NOTICE, "sealed run %s of uid %u: sha256:%s", seal->run, uid,
		       seal->digest);
}
