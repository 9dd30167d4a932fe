/* The server name that opens a TLS connection. */
#pragma once

#include <stddef.h>

/* The most bytes, record headers included, in which a ClientHello must end. */
#define CLIENT_HELLO_MAX 32768
#define SERVER_NAME_SIZE 256
/* The first byte of a TLS connection. */
#define TLS_HANDSHAKE_RECORD 0x16

/* Reads the start of a client's stream, in which the hello may be split over any number of records.
 * Returns how many bytes the hello's records take, with `name` empty if it names no server;
 * -EAGAIN if more bytes are needed; or -EBADMSG. A name is printable ASCII and not otherwise checked. */
int client_hello_parse(const void *bytes, size_t length, char name[SERVER_NAME_SIZE]);
