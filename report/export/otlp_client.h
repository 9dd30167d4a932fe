/* OTLP over HTTP, with the settings, batching and retries that the OpenTelemetry specification gives. */
#pragma once

#include <curl/curl.h>

#include "common/buffer.h"
#include "common/error.h"
#include "common/memory.h"

struct otlp_client {
	CURL *curl;
	struct curl_slist *headers;
	bool compresses;
	uint64_t retry_for_us;
	uint64_t batch_size;
	uint64_t delay_ms;
	/* Of an attribute's value, in characters. */
	uint64_t value_limit;
	/* From OTEL_RESOURCE_ATTRIBUTES and OTEL_SERVICE_NAME: a key, its value, the next key... */
	struct strings resource;
	uint64_t spans_sent;
	/* Of those. The specification forbids sending them again, but not going on with the rest. */
	uint64_t spans_rejected;
};

/* The variable OTEL_EXPORTER_OTLP_TRACES_name, or else OTEL_EXPORTER_OTLP_name; NULL if both are empty. */
const char *otlp_setting(const char *name);
bool otel_switch_is_on(const char *variable);

/* `url` may be NULL if the environment has one. Call otlp_client_free() whether or not it succeeds. */
int otlp_client_open(struct otlp_client *client, const char *url, struct error *error);
/* Posts an ExportTraceServiceRequest. A partial success is said, and counted in `spans_rejected`. */
int otlp_client_send(struct otlp_client *client, const struct buffer *request, struct error *error);
void otlp_client_free(struct otlp_client *client);
