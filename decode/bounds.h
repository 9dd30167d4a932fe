/* Every bound on what a peer can make the decoder hold or store. agentjail-record(5) states them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define KIB(count) ((size_t)(count) << 10)
#define MIB(count) ((size_t)(count) << 20)

#define BODY_BYTES_DEFAULT MIB(64)
#define RUN_BYTES_DEFAULT ((uint64_t)2 << 30)

#define CONNECTION_MEMORY_MAX MIB(192)
#define RUN_MEMORY_MAX MIB(512)

/* The header fields of one request or response. */
#define HEAD_BYTES_MAX KIB(256)
#define OPEN_EXCHANGES_MAX 1024
/* Bytes that wait for the other direction to say what they are. */
#define WAITING_BYTES_MAX KIB(256)
#define HPACK_TABLE_MAX MIB(1)

/* What is read whole: a WebSocket message, or a model's request or answer. Anthropic's API takes 32 MB. */
#define MESSAGE_BYTES_MAX MIB(40)
/* A longer WebSocket message goes to a file. */
#define INLINE_TEXT_MAX KIB(16)
/* How much of a model's stream is held, to find secrets that are spread over its deltas. */
#define HELD_STREAM_MAX MIB(8)

/* In an `llm` event: the prompt, the reply, and all tool arguments together. */
#define LLM_TEXT_MAX MIB(1)
#define LLM_TOOL_CALLS_MAX 256

/* Of a tool's result in its event, and of all those that are kept to look for a command in. */
#define RESULT_TEXT_MAX KIB(4)
#define KEPT_RESULT_BYTES_MAX MIB(4)
