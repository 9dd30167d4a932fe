#include "report/export/otlp_client.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <zlib.h>

#include "common/cleanup.h"
#include "common/record.h"
#include "common/text.h"
#include "common/units.h"
#include "report/export/protobuf.h"
#include "report/record/table.h"

#define TRACES_PATH "/v1/traces"
#define RESPONSE_MAX ((size_t)64 << 10)
#define BACKOFF_FIRST_US 500000
#define BACKOFF_MAX_US 30000000
#define GZIP_WINDOW_BITS (15 + 16)

static const char *variable_value(const char *variable)
{
	const char *value = getenv(variable);

	return value && *value ? value : NULL;
}

const char *otlp_setting(const char *name)
{
	AUTO_FREE char *specific = must_format("OTEL_EXPORTER_OTLP_TRACES_%s", name);
	AUTO_FREE char *general = must_format("OTEL_EXPORTER_OTLP_%s", name);

	return variable_value(specific) ?: variable_value(general);
}

bool otel_switch_is_on(const char *variable)
{
	return strcasecmp(variable_value(variable) ?: "", "true") == 0;
}

static int parse_setting(const char *name, const char *text, uint64_t *number, struct error *error)
{
	if (!text || parse_number(text, INT32_MAX, number))
		return 0;
	return FAIL(error, EINVAL, "%s is \"%s\", which is not a number", name, text);
}

static void add_unescaped(struct strings *list, char *text)
{
	char *plain = curl_easy_unescape(NULL, text_trim(text), 0, NULL);

	strings_add(list, plain ?: "");
	curl_free(plain);
}

/* "key=value,key=value", percent-encoded. The error leaves out the text, which may hold a token. */
static int parse_pairs(const char *name, const char *text, struct strings *pairs, struct error *error)
{
	AUTO_FREE char *copy = must_strdup(text ?: "");

	for (char *rest = copy, *value; (value = strsep(&rest, ","));) {
		char *key = text_trim(strsep(&value, "="));

		if (!*key && !value)
			continue;
		if (!*key || !value)
			return FAIL(error, EINVAL, "%s is not a list of key=value", name);
		add_unescaped(pairs, key);
		add_unescaped(pairs, value);
	}
	return 0;
}

static int set_headers(struct otlp_client *client, struct error *error)
{
	AUTO(strings_free) struct strings pairs = { 0 };
	int r = parse_pairs("OTEL_EXPORTER_OTLP_HEADERS", otlp_setting("HEADERS"), &pairs, error);

	for (size_t i = 0; r >= 0 && i < pairs.count; i += 2) {
		AUTO_FREE char *header = must_format("%s: %s", pairs.items[i], pairs.items[i + 1]);

		if (strpbrk(header, "\r\n"))
			return FAIL(error, EINVAL, "OTEL_EXPORTER_OTLP_HEADERS has a line break in it");
		client->headers = curl_slist_append(client->headers, header);
	}
	client->headers = curl_slist_append(client->headers, "Content-Type: application/x-protobuf");
	client->headers = curl_slist_append(client->headers, "Expect:");
	if (client->compresses)
		client->headers = curl_slist_append(client->headers, "Content-Encoding: gzip");
	curl_easy_setopt(client->curl, CURLOPT_HTTPHEADER, client->headers);
	return r;
}

static int set_url(struct otlp_client *client, const char *given, struct error *error)
{
	const char *exact = given ? NULL : variable_value("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT");
	const char *base = given ?: otlp_setting("ENDPOINT");

	if (!base || (!text_after(base, "http://") && !text_after(base, "https://")))
		return FAIL(error, EINVAL,
		            "the OTLP endpoint must be an http:// or https:// URL, such as "
		            "http://localhost:4318");
	AUTO_FREE char *url = exact || text_ends_with(base, TRACES_PATH)
	                              ? must_strdup(base)
	                              : must_format("%s%s", base, &TRACES_PATH[text_ends_with(base, "/")]);
	curl_easy_setopt(client->curl, CURLOPT_URL, url);
	return 0;
}

static int read_settings(struct otlp_client *client, uint64_t *timeout_ms, struct error *error)
{
	const char *protocol = otlp_setting("PROTOCOL"), *compression = otlp_setting("COMPRESSION") ?: "none";
	const struct {
		const char *variable;
		uint64_t *number;
	} numbers[] = {
		{ "OTEL_EXPORTER_OTLP_TIMEOUT", timeout_ms },
		{ "OTEL_EXPORTER_OTLP_TRACES_TIMEOUT", timeout_ms },
		{ "OTEL_BSP_MAX_EXPORT_BATCH_SIZE", &client->batch_size },
		{ "OTEL_BSP_SCHEDULE_DELAY", &client->delay_ms },
		{ "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", &client->value_limit },
		{ "OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT", &client->value_limit },
	};
	int r = 0;

	if (protocol && !text_equals(protocol, "http/protobuf"))
		return FAIL(error, EINVAL,
		            "OTEL_EXPORTER_OTLP_PROTOCOL is %s, and agentjail speaks only http/protobuf "
		            "(usually port 4318)",
		            protocol);
	client->compresses = text_equals(compression, "gzip");
	if (!client->compresses && !text_equals(compression, "none"))
		return FAIL(error, EINVAL, "OTEL_EXPORTER_OTLP_COMPRESSION is %s, not gzip or none",
		            compression);
	for (size_t i = 0; r >= 0 && i < COUNT_OF(numbers); i++)
		r = parse_setting(numbers[i].variable, variable_value(numbers[i].variable), numbers[i].number,
		                  error);
	if (variable_value("OTEL_SERVICE_NAME")) {
		strings_add(&client->resource, "service.name");
		strings_add(&client->resource, variable_value("OTEL_SERVICE_NAME"));
	}
	return r < 0 ? r
	             : parse_pairs("OTEL_RESOURCE_ATTRIBUTES", getenv("OTEL_RESOURCE_ATTRIBUTES"),
	                           &client->resource, error);
}

static size_t keep_response(char *bytes, size_t size, size_t count, void *response)
{
	buffer_append(response, bytes, size * count);
	return size * count;
}

int otlp_client_open(struct otlp_client *client, const char *url, struct error *error)
{
	static const struct {
		const char *name;
		CURLoption option;
	} files[] = {
		{ "CERTIFICATE", CURLOPT_CAINFO },
		{ "CLIENT_CERTIFICATE", CURLOPT_SSLCERT },
		{ "CLIENT_KEY", CURLOPT_SSLKEY },
	};
	uint64_t timeout_ms = 10000;

	*client = (struct otlp_client){
		.curl = curl_easy_init(), .batch_size = 512, .delay_ms = 1000, .value_limit = 65536
	};
	if (!client->curl)
		return FAIL(error, ENOMEM, "cannot start libcurl");
	int r = read_settings(client, &timeout_ms, error);
	if (r < 0 || (r = set_url(client, url, error)) < 0)
		return r;
	for (size_t i = 0; i < COUNT_OF(files); i++)
		if (otlp_setting(files[i].name))
			curl_easy_setopt(client->curl, files[i].option, otlp_setting(files[i].name));
	curl_easy_setopt(client->curl, CURLOPT_TIMEOUT_MS, (long)timeout_ms);
	curl_easy_setopt(client->curl, CURLOPT_USERAGENT, "agentjail/" AGENTJAIL_VERSION);
	curl_easy_setopt(client->curl, CURLOPT_WRITEFUNCTION, keep_response);
	return set_headers(client, error);
}

static bool compress_gzip(const struct buffer *plain, struct buffer *packed)
{
	z_stream stream = { .next_in = (Bytef *)plain->data, .avail_in = (uInt)plain->length };

	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, 8,
	                 Z_DEFAULT_STRATEGY) != Z_OK)
		return false;
	stream.avail_out = (uInt)deflateBound(&stream, plain->length);
	stream.next_out = (Bytef *)buffer_reserve(packed, stream.avail_out);
	bool is_whole = stream.next_out && deflate(&stream, Z_FINISH) == Z_STREAM_END;
	if (is_whole)
		buffer_commit(packed, stream.total_out);
	deflateEnd(&stream);
	return is_whole;
}

static int check_acceptance(struct otlp_client *client, const struct buffer *response, struct error *error)
{
	const char *type = NULL;
	uint64_t rejected = 0;

	curl_easy_getinfo(client->curl, CURLINFO_CONTENT_TYPE, &type);
	if (type && text_after(type, "text/html"))
		return FAIL(error, EPROTO,
		            "the endpoint answered with a web page: it is not an OTLP receiver");
	if (!type || !text_after(type, "application/x-protobuf"))
		return 0;
	struct cursor partial = protobuf_find(CURSOR_OVER(buffer_text(response), response->length), 1, NULL);
	struct cursor message = protobuf_find(partial, 2, NULL);
	protobuf_find(partial, 1, &rejected);
	if (rejected)
		say("the receiver rejected %" PRIu64 " spans: %.*s", rejected, (int)message.left,
		    message.next);
	else if (message.left)
		say("the receiver warns: %.*s", (int)message.left, message.next);
	client->spans_rejected += rejected < UINT32_MAX ? rejected : UINT32_MAX;
	return 0;
}

static bool is_passing_trouble(CURLcode code)
{
	return code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_COULDNT_CONNECT ||
	       code == CURLE_OPERATION_TIMEDOUT || code == CURLE_SEND_ERROR || code == CURLE_RECV_ERROR ||
	       code == CURLE_GOT_NOTHING || code == CURLE_PARTIAL_FILE || code == CURLE_HTTP2_STREAM;
}

/* Returns -EAGAIN if it is worth another try. */
static int post(struct otlp_client *client, struct error *error)
{
	AUTO(buffer_free) struct buffer response = BUFFER_UP_TO(RESPONSE_MAX);
	long status = 0;

	curl_easy_setopt(client->curl, CURLOPT_WRITEDATA, &response);
	CURLcode code = curl_easy_perform(client->curl);
	if (code != CURLE_OK)
		return FAIL(error, is_passing_trouble(code) ? EAGAIN : EIO,
		            "cannot reach the OTLP receiver: %s", curl_easy_strerror(code));
	curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
	if (status / 100 == 2)
		return check_acceptance(client, &response, error);

	/* The body is a google.rpc.Status, from a receiver that keeps to the specification. */
	struct cursor message = protobuf_find(CURSOR_OVER(buffer_text(&response), response.length), 2, NULL);
	return FAIL(error, status == 429 || (status >= 502 && status <= 504) ? EAGAIN : EIO,
	            "the OTLP receiver answered %ld%s%.*s", status, message.left ? ": " : "",
	            (int)message.left, message.next);
}

static uint64_t choose_pause(struct otlp_client *client, uint64_t backoff_us)
{
	curl_off_t asked = 0;

	curl_easy_getinfo(client->curl, CURLINFO_RETRY_AFTER, &asked);
	if (asked > 0)
		return (uint64_t)(asked < INT32_MAX ? asked : INT32_MAX) * 1000000;
	return backoff_us / 2 + hash_number(0, (uint64_t)time_now_us()) % backoff_us;
}

int otlp_client_send(struct otlp_client *client, const struct buffer *request, struct error *error)
{
	AUTO(buffer_free) struct buffer packed = BUFFER_UP_TO(request->limit);
	const struct buffer *body = client->compresses ? &packed : request;
	int64_t started = time_monotonic_us();

	if (request->overflowed || (client->compresses && !compress_gzip(request, &packed)))
		return FAIL(error, EMSGSIZE, "a batch of spans is too large to send");
	curl_easy_setopt(client->curl, CURLOPT_POSTFIELDSIZE, (long)body->length);
	curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, body->data);
	for (uint64_t backoff = BACKOFF_FIRST_US;;
	     backoff = 2 * backoff < BACKOFF_MAX_US ? 2 * backoff : BACKOFF_MAX_US) {
		int r = post(client, error);
		uint64_t pause = choose_pause(client, backoff);

		if (r != -EAGAIN || (uint64_t)(time_monotonic_us() - started) + pause > client->retry_for_us)
			return r;
		nanosleep(&(struct timespec){ (time_t)(pause / 1000000), (long)(pause % 1000000 * 1000) },
		          NULL);
	}
}

void otlp_client_free(struct otlp_client *client)
{
	curl_easy_cleanup(client->curl);
	curl_slist_free_all(client->headers);
	strings_free(&client->resource);
}
