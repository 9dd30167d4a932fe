/* replay_connection ROUNDS FILE...: feeds the decoder one connection, ROUNDS times, and prints the CPU
 * seconds that took. The files are sent and received in turn. With 0 rounds it prints the events instead. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <time.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/record.h"
#include "decode/decoder.h"

/* The most that one TLS record holds. */
#define PIECE_BYTES 16384
#define FILES_MAX 16

static void take_event(void *printing, struct json_writer *event)
{
	if (event_finish(event) && *(bool *)printing)
		fputs(event->out.data, stdout);
	json_writer_free(event);
}

static int drop_body(void *context, const char *name, const char *bytes, size_t length)
{
	return 0;
}

static void replay(struct decoder *decoder, const struct buffer *files, int count)
{
	struct connection *connection =
	        connection_open(decoder, &(struct decode_origin){ .conn = 1, .tls = true });

	for (int i = 0; i < count; i++)
		for (size_t at = 0; at < files[i].length; at += PIECE_BYTES)
			connection_feed(connection, i % 2 ? DIRECTION_RECEIVED : DIRECTION_SENT,
			                files[i].data + at, MIN(files[i].length - at, PIECE_BYTES),
			                time_now_us());
	connection_close(connection, time_now_us());
}

int main(int argc, char **argv)
{
	static struct buffer files[FILES_MAX];
	AUTO(redactor_free) struct redactor redactor = { 0 };

	if (argc < 3 || argc > 2 + FILES_MAX)
		return 2;
	for (int i = 2; i < argc; i++) {
		files[i - 2] = BUFFER_UP_TO((size_t)1 << 30);
		if (read_file_at(AT_FDCWD, argv[i], &files[i - 2]) < 0)
			return 2;
	}
	for (char **variable = environ; *variable; variable++)
		redactor_add_variable(&redactor, *variable);

	int rounds = atoi(argv[1]);
	bool printing = rounds == 0;
	struct linker *linker = linker_new();
	struct decoder *decoder = decoder_new(&(struct decode_config){
	        .sink = { &printing, take_event, drop_body },
	        .redactor = &redactor,
	        .linker = linker,
	        .environment = environ,
	        .run_bytes_max = UINT64_MAX,
	});
	clock_t started = clock();
	for (int round = 0; round < MAX(rounds, 1); round++)
		replay(decoder, files, argc - 2);
	if (!printing)
		printf("%f\n", (double)(clock() - started) / CLOCKS_PER_SEC);
	decoder_free(decoder);
	linker_free(linker);
	return 0;
}
