/* The names of the SETTING_FACT entries that the worker of an attached cgroup gets. */
#pragma once

/* "ID PATH" of each cgroup that was there at the start, the attached one first. */
#define FACT_CGROUP "cgroup"
/* "ADDRESS NAME", from the workload's hosts file. */
#define FACT_HOST "host"
/* --port and --network. */
#define FACT_PORT "port"
#define FACT_NETWORK "network"
