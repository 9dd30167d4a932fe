/* The parser's own process: the launcher's executable, run under another name. */
#pragma once

#include "common/error.h"

#define PARSER_NAME "agentjail-parser"

/* The first message on the channel. After it, each question is an enum parse_kind in one byte, followed by
 * the bytes to read, and each answer is a struct parsed. */
struct parser_greeting {
	int result;
	struct error error;
};

/* Confines this process, and answers on standard input until that closes. Returns the exit status. */
int parser_main(void);
