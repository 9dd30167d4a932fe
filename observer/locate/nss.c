/* NSS exports no read or write of its own. It is a layer on a descriptor of NSPR, whose calls these are. */
#include "observer/locate/stack.h"

bool find_nss(struct search *search)
{
	return plan_symbol(search, HOOK_NSPR_WRITE, "PR_Write") &&
	       plan_symbol(search, HOOK_NSPR_WRITE, "PR_Send") &&
	       plan_symbol(search, HOOK_NSPR_READ, "PR_Read") &&
	       plan_symbol(search, HOOK_NSPR_RECEIVE, "PR_Recv") &&
	       plan_symbol(search, HOOK_FREE, "PR_Close");
}
