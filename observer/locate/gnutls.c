/* GnuTLS with symbols. */
#include "observer/locate/stack.h"

bool find_gnutls(struct search *search)
{
	/* Since 3.6.3, gnutls_record_send() only passes its arguments on. */
	if (!plan_symbol(search, HOOK_WRITE, "gnutls_record_send2") &&
	    !plan_symbol(search, HOOK_WRITE, "gnutls_record_send"))
		return false;
	if (!plan_symbol(search, HOOK_READ, "gnutls_record_recv"))
		return refuse(search, "it has GnuTLS's send function, but not its receive function");
	plan_symbol(search, HOOK_HANDSHAKE, "gnutls_handshake");
	plan_symbol(search, HOOK_FLUSH, "gnutls_record_uncork");
	plan_symbol(search, HOOK_FREE, "gnutls_deinit");
	return true;
}
