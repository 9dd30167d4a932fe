/* The process that reads one run's ring and writes its record. It has the ids of the run's user. */
#pragma once

/* `core` is the socket for observer/shared/requests.h. Returns the exit status. */
int worker_main(int core);
