/* Looking up the network tables, and reading DNS to know which names lead where.
 *
 * Answers are read here and not in the worker, since the connect follows within microseconds, and since
 * it must go on when the observer is gone. */
#pragma once

#include "bpf/enforcement.h"

#define RULE_TABLE(name, kind, key_type, value_type)                                                         \
	struct {                                                                                             \
		__uint(type, kind);                                                                          \
		__uint(map_flags, BPF_F_NO_PREALLOC);                                                        \
		__uint(max_entries, RULE_ENTRIES_MAX);                                                       \
		__type(key, key_type);                                                                       \
		__type(value, value_type);                                                                   \
	} name SEC(".maps")

RULE_TABLE(rule_ports, BPF_MAP_TYPE_HASH, __u32, struct port_entry);
RULE_TABLE(rule_addresses, BPF_MAP_TYPE_LPM_TRIE, struct address_key, struct address_entry);
RULE_TABLE(rule_names, BPF_MAP_TYPE_LPM_TRIE, struct name_key, struct name_entry);

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, LEARNT_ADDRESSES_MAX);
	__type(key, struct address_key);
	__type(value, union name_says);
} learnt SEC(".maps");

/* From the hosts file. Apart from the answers, since nothing would bring one back once it had given way. */
RULE_TABLE(rule_hosts, BPF_MAP_TYPE_HASH, struct address_key, union name_says);

#define WHOLE_ADDRESS 128
#define IPV4_MARK bpf_htonl(0xffff)
#define IPV4_KEY(word) ((struct address_key){ WHOLE_ADDRESS, { 0, 0, IPV4_MARK, word } })

static __always_inline const struct port_entry *port_rules(__u32 port)
{
	return bpf_map_lookup_elem(&rule_ports, &port) ?: bpf_map_lookup_elem(&rule_ports, &(__u32){ 0 });
}

static __always_inline __u32 names_say(void *table, const struct address_key *address, __u32 class)
{
	const union name_says *says = bpf_map_lookup_elem(table, address);

	return says ? says->by_class[class & (PORT_CLASSES - 1)] : 0;
}

/* With `is_old`, the name was looked up before anyone listened, so it may have been any. */
static __noinline bool rules_allow_peer(const struct address_key *address, __u32 number, bool is_old)
{
	const struct address_entry *place = bpf_map_lookup_elem(&rule_addresses, address);
	const struct port_entry *port = port_rules(number);

	if (!place || !port)
		return false;
	__u32 by_address = place->says[port->class & (PORT_CLASSES - 1)];
	__u32 by_name =
	        names_say(&learnt, address, port->class) | names_say(&rule_hosts, address, port->class);
	if (is_old)
		by_name |= port->some_name_says;
	by_name >>= SAYS_SHIFT(place->reach & 3);
	if (by_address & SAYS_REFUSE)
		return false;
	return by_name & SAYS_ALLOW || (by_address & SAYS_ALLOW && !(by_name & SAYS_REFUSE));
}

enum {
	DNS_HEADER_SIZE = 12,
	DNS_LABEL_MAX = 63,
	DNS_NAME_MAX = 254,
	DNS_POINTER = 0xc0,
	DNS_IS_REPLY = 0x8000,
	DNS_ERROR_BITS = 0xf,
	DNS_TYPE_A = 1,
	DNS_TYPE_AAAA = 28,
	/* Labels and records, in one answer. */
	DNS_STEPS_MAX = 2048,
};

struct dns_header {
	__be16 id, flags, questions, answers, others[2];
};

struct dns_record {
	__be16 type, class, lifetime[2], length;
};

/* A pass over a message. */
struct dns_walk {
	struct __sk_buff *packet;
	struct name_key *name;
	const struct name_entry *rules;
	/* Of the question's name. */
	__u32 start, size;
	/* In the question, where the next label starts. In the records, the next byte. */
	__u32 at;
	__u32 records_left;
	__u32 is_spoilt;
};

/* Older verifiers follow a loop's first turn only, and would cut out what they think the counters rule out.
 * Passing those through a helper leaves them knowing nothing. */
static __always_inline void walk_loop(struct dns_walk *walk, __u32 turns, void *step)
{
	bpf_probe_read_kernel(&walk->start, sizeof(*walk) - offsetof(struct dns_walk, start), &walk->start);
	bpf_loop(turns, step, walk, 0);
}

static __always_inline __u8 packet_byte(struct __sk_buff *packet, __u32 offset, __u8 beyond_end)
{
	__u8 byte;

	return bpf_skb_load_bytes(packet, offset, &byte, 1) < 0 ? beyond_end : byte;
}

static long measure_label(__u64 index, struct dns_walk *walk)
{
	__u8 length = packet_byte(walk->packet, walk->start + walk->at, DNS_POINTER);

	if (length == 0)
		walk->size = walk->at;
	walk->at += length + 1;
	return length == 0 || length > DNS_LABEL_MAX;
}

/* A byte that would make the text stand for another name spoils it. */
static long copy_name_byte(__u64 index, struct dns_walk *walk)
{
	__u8 byte = packet_byte(walk->packet, walk->start + index, 0);

	if ((__u32)index == walk->at) {
		walk->at += byte + 1;
		byte = '.';
	} else if (byte <= ' ' || byte > '~' || byte == '.') {
		walk->is_spoilt = true;
	} else if (byte >= 'A' && byte <= 'Z') {
		byte += 'a' - 'A';
	}
	__u64 place = walk->size - 1 - (__u32)index;
	barrier_var(place);
	walk->name->bytes[place & 0xff] = (__u32)index ? byte : 0;
	return 0;
}

/* Reads the one question of the message at `offset`. Returns its rules, or NULL if it has none such. */
static __always_inline const struct name_entry *read_question(struct dns_walk *walk, __u32 offset,
                                                              struct dns_header *header)
{
	if (bpf_skb_load_bytes(walk->packet, offset, header, sizeof(*header)) < 0 ||
	    header->questions != bpf_htons(1))
		return NULL;
	walk->start = offset + DNS_HEADER_SIZE;
	walk_loop(walk, DNS_NAME_MAX / 2 + 1, measure_label);
	if (walk->size == 0 || walk->size > DNS_NAME_MAX)
		return NULL;
	walk->at = 0;
	walk_loop(walk, walk->size, copy_name_byte);
	walk->name->prefix = 8 * sizeof(walk->name->bytes);
	return walk->is_spoilt ? NULL : bpf_map_lookup_elem(&rule_names, walk->name);
}

static __always_inline void learn_address(const struct address_key *address, const union name_says *says)
{
	bpf_map_update_elem(&learnt, address, says, BPF_NOEXIST);
	union name_says *known = bpf_map_lookup_elem(&learnt, address);

	for (int i = 0; known && i < PORT_CLASSES / 8; i++)
		__sync_fetch_and_or(&known->words[i], says->words[i]);
}

/* Aliases are not followed: all the addresses in an answer are those of the name that was asked for. */
static long read_record_step(__u64 index, struct dns_walk *walk)
{
	__u8 length = packet_byte(walk->packet, walk->at, 0);
	struct address_key address = IPV4_KEY(0);
	struct dns_record record;

	walk->at += length >= DNS_POINTER ? 2 : length + 1;
	if (length > 0 && length < DNS_POINTER)
		return 0;
	if (!walk->records_left || bpf_skb_load_bytes(walk->packet, walk->at, &record, sizeof(record)) < 0)
		return 1;
	walk->records_left--;
	walk->at += sizeof(record);
	long missing = 1;
	if (record.type == bpf_htons(DNS_TYPE_A) && record.length == bpf_htons(4))
		missing = bpf_skb_load_bytes(walk->packet, walk->at, &address.words[3], 4);
	else if (record.type == bpf_htons(DNS_TYPE_AAAA) && record.length == bpf_htons(16))
		missing = bpf_skb_load_bytes(walk->packet, walk->at, address.words, 16);
	if (!missing)
		learn_address(&address, &walk->rules->says);
	walk->at += bpf_ntohs(record.length);
	return 0;
}

static __always_inline void learn_from_answer(struct __sk_buff *packet, __u32 offset)
{
	const __u32 end_of_name = 1, type_and_class = 4;
	struct name_key name = {};
	struct dns_walk walk = { .packet = packet, .name = &name };
	struct dns_header header;
	const struct name_entry *rules = read_question(&walk, offset, &header);

	/* A server may send a query back whole as an error, with any records that the workload put in it. */
	if (!rules || (bpf_ntohs(header.flags) & (DNS_IS_REPLY | DNS_ERROR_BITS)) != DNS_IS_REPLY)
		return;
	walk.rules = rules;
	walk.at = walk.start + walk.size + end_of_name + type_and_class;
	walk.records_left = bpf_ntohs(header.answers);
	walk_loop(&walk, DNS_STEPS_MAX, read_record_step);
}
