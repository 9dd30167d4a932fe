#include "decode/budget.h"

static bool has_room(const struct budget *budget, size_t size)
{
	for (; budget; budget = budget->parent)
		if (budget->used + size > budget->limit)
			return false;
	return true;
}

bool budget_charge(struct budget *budget, size_t *charged, size_t size)
{
	bool fits = size <= *charged || has_room(budget, size - *charged);

	for (; budget; budget = budget->parent)
		budget->used = budget->used - *charged + size;
	*charged = size;
	return fits;
}

bool budget_append(struct budget *budget, struct buffer *buffer, const void *bytes, size_t length)
{
	size_t charged = buffer->capacity;

	/* A buffer that grows doubles, or takes what it needs. */
	if (buffer->length + length >= charged && !has_room(budget, charged > length ? charged : length))
		return false;
	bool appended = buffer_append(buffer, bytes, length);
	if (buffer->capacity != charged)
		budget_charge(budget, &charged, buffer->capacity);
	return appended;
}

void budget_release(struct budget *budget, struct buffer *buffer)
{
	size_t charged = buffer->capacity;

	budget_charge(budget, &charged, 0);
	buffer_free(buffer);
}
