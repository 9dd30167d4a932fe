/* Amazon's binary event stream, in which Bedrock streams its answers, turned into server-sent events.
 *
 * The record keeps that text and not the frames: they hold the answer in pieces of base64, where redaction
 * would find no secret. */
#pragma once

#include "decode/connection.h"

/* By the checksum of the first frame's lengths. */
enum likeness aws_frames_likeness(const char *bytes, size_t length);
/* Appends the event for the frame that `bytes` start with, and returns the frame's size. Returns 0 if the
 * frame is not whole yet, and -1 if it is damaged. */
int64_t aws_frames_take(const char *bytes, size_t length, struct buffer *text);
