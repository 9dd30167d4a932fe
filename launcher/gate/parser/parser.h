/* The supervisor's side of the parser.
 *
 * The supervisor can open all of the user's files, so it does not parse what the jail sends. Another process
 * does, which can open nothing. It is started on first need, by exec and with no environment, so it has none
 * of the supervisor's memory. It only says what the bytes name: the supervisor checks the form of the answer,
 * and gives the verdict. It keeps no state, so one that fails is simply replaced. */
#pragma once

#include "launcher/gate/core/state.h"
#include "launcher/gate/parser/parse.h"

/* Returns parsed->length, or -ECHILD if the parser gave no valid answer. Nothing may pass on that, even
 * under --audit. */
int parser_ask(struct gate *gate, enum parse_kind kind, const void *bytes, size_t length,
               struct parsed *parsed);
void parser_close(struct gate *gate);

#define PARSER_FAILURE_REASON "the gate's parser failed, so this could not be read"
