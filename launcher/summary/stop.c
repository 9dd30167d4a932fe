/* `stop-on = alert`. */
#include "launcher/summary/summary.h"

void stop_on_alert(void *cause, const struct incident *incident)
{
	const char **stopped_on = cause;

	if (*stopped_on)
		return;
	if (concern_kinds[incident->concern].is_alert)
		*stopped_on = "alert";
	/* After one of these gaps an alert would go unseen. */
	else if (!incident->concern &&
	         matches_any("events observer secrets", field_text(incident->fields, "what")))
		*stopped_on = "gap";
}
