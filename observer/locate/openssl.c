/* OpenSSL with symbols, shared or built in as in node. LibreSSL, BoringSSL and AWS-LC have the same names. */
#include "observer/locate/stack.h"

bool find_openssl(struct search *search)
{
	/* A static link keeps only the calls that the program uses. */
	bool writes = plan_symbol(search, HOOK_WRITE, "SSL_write");
	bool reads = plan_symbol(search, HOOK_READ, "SSL_read");

	writes |= plan_symbol(search, HOOK_WRITE_EX, "SSL_write_ex");
	reads |= plan_symbol(search, HOOK_READ_EX, "SSL_read_ex");
	if (!writes && !reads)
		return false;
	if (!writes || !reads)
		return refuse(search, "it has only one of OpenSSL's SSL_read and SSL_write");
	if (!plan_symbol(search, HOOK_HANDSHAKE, "SSL_do_handshake"))
		return refuse(search, "it has SSL_read and SSL_write, but not the rest of OpenSSL");
	plan_symbol(search, HOOK_WRITE_EX, "SSL_write_ex2");
	plan_symbol(search, HOOK_FREE, "SSL_free");
	return true;
}
