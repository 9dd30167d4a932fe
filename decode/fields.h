/* Header fields, kept in a buffer as NAME, NUL, VALUE, NUL. Both HTTP versions write the request line and
 * the status as HTTP/2 does: as fields named ":method", ":path" and so on. */
#pragma once

#include "common/json.h"
#include "decode/budget.h"

struct field {
	const char *name;
	const char *value;
};

bool fields_add(struct budget *budget, struct buffer *fields, const char *name, size_t name_length,
                const char *value, size_t value_length);
/* Steps through the fields, from a zeroed `field`. */
bool fields_next(const struct buffer *fields, struct field *field);
/* The first value with that name in any letter case, or NULL. */
const char *fields_get(const struct buffer *fields, const char *name);
/* Writes [[name, value]], with a mark for each secret value and without the fields that start with ":". */
void fields_put(struct json_writer *event, const char *key, const struct buffer *fields);
