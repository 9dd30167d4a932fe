/* The first and last words of the notice to the agent, by which the decoder knows it in a request. */
#pragma once

#define NOTICE_START "You are running inside agentjail"
#define NOTICE_END "opened only for the next run."
