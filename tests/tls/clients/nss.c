#include <nspr.h>
#include <nss.h>
#include <private/pprio.h>
#include <ssl.h>

#include "exchange.h"

static size_t send_some(void *layer, const char *bytes, size_t size)
{
	int sent = mode_is("send") ? PR_Send(layer, bytes, size, 0, PR_INTERVAL_NO_TIMEOUT)
	                           : PR_Write(layer, bytes, size);

	if (sent < 0)
		errx(1, "cannot write: %d", PR_GetError());
	/* The same call on a file, which must not be captured. */
	PR_Write(PR_STDERR, ".", 1);
	return sent;
}

static size_t receive_some(void *layer, char *bytes, size_t size)
{
	if (mode_is("send"))
		PR_Recv(layer, bytes, size, PR_MSG_PEEK, PR_INTERVAL_NO_TIMEOUT);
	int received = mode_is("send") ? PR_Recv(layer, bytes, size, 0, PR_INTERVAL_NO_TIMEOUT)
	                               : PR_Read(layer, bytes, size);
	return received < 0 ? 0 : received;
}

static SECStatus trust_anyone(void *context, PRFileDesc *layer, PRBool check_signature, PRBool is_server)
{
	return SECSuccess;
}

int main(int argc, char **argv)
{
	read_arguments(argc, argv);
	NSS_NoDB_Init(NULL);
	for (int i = 3; i < argc; i++) {
		PRFileDesc *layer = SSL_ImportFD(NULL, PR_ImportTCPSocket(dial(argv[i])));

		SSL_AuthCertificateHook(layer, trust_anyone, NULL);
		SSL_SetURL(layer, argv[i]);
		SSL_ResetHandshake(layer, PR_FALSE);
		exchange(layer, argv[i]);
		PR_Close(layer);
	}
	return 0;
}
