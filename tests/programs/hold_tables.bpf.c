/* Lets hold_tables.c put questions to the same lookups that the enforcing programs make. Never attached. */
#include "bpf/call.h"
#include "bpf/network_rules.h"
#include "bpf/path_rules.h"

#define ETHERNET_HEADER_SIZE 14

SEC("raw_tp")
int ask_peer(struct bpf_raw_tracepoint_args *question)
{
	const __u64 halves[] = { question->args[0], question->args[1] };
	struct address_key address = { WHOLE_ADDRESS };

	__builtin_memcpy(address.words, halves, sizeof(halves));
	return rules_allow_peer(&address, question->args[2], false);
}

SEC("raw_tp")
int ask_listen(struct bpf_raw_tracepoint_args *question)
{
	const struct port_entry *port = port_rules(question->args[0]);

	return port && port->may_listen;
}

SEC("raw_tp")
int ask_path(struct bpf_raw_tracepoint_args *question)
{
	const struct file *file = file_of_fd(question->args[0]);

	return path_rights(BPF_CORE_READ(file, f_path.mnt), BPF_CORE_READ(file, f_path.dentry), false);
}

SEC("tc")
int ask_lookup(struct __sk_buff *packet)
{
	struct name_key name = {};
	struct dns_walk walk = { .packet = packet, .name = &name };
	struct dns_header header;
	const struct name_entry *rules = read_question(&walk, ETHERNET_HEADER_SIZE, &header);

	return rules && rules->may_look_up;
}

SEC("tc")
int tell_answer(struct __sk_buff *packet)
{
	learn_from_answer(packet, ETHERNET_HEADER_SIZE);
	return 0;
}
