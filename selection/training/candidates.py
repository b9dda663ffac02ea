"""The features that a search on captures chooses among.

Other hosts' harmless traffic must never remove an alert. So each of these describes the flow itself or its
source's own flows, which no other host can change, or else it counts something at the target that other
hosts can only add to, and the trees may only grow more suspicious as it rises. Shares of a target's traffic
and counts of its clients are left out, as are the bare port and sizes that depend on a network's stacks.
"""

# These cost nothing to compute. Trees need them to tell a login from a poll, which the KNN of the search does
# not always notice.
_KIND_OF_FLOW = (
    *(
        "is_udp",
        "is_icmp",
        "is_ping",
        "is_multicast",
        "futile",
        "closed",
        "bare_syn",
        "low_ttl",
        "src_same_size",
    ),
    *("to_service_port", "from_service_port", "to_guessed_port", "to_ssh_port", "to_mqtt_port"),
    *("to_http_port", "to_https_port", "to_dns_port"),
    *("duration", "src_messages", "src_payload_bytes", "dst_payload_bytes"),
)
# Each is all that shows one kind of attack, which has too few of the search's rows to be safe from its luck.
_SIGNS = (
    *("pair_futile_long", "pair_futile_known_long", "pair_crafted_long"),
    *(
        "sweep_futile_long",
        "sweep_futile_share_long",
    ),
    *("service_flows_short", "service_packets_short", "service_open_long", "service_logins_long"),
    *("target_futile_long", "target_futile_packets_short", "target_flows_short", "target_logins_long"),
)
_DETAILS = (
    *("answered", "refused", "handshake", "malformed", "opened_by_syn", "opened_by_reply"),
    *("src_packets", "dst_packets", "dst_messages"),
    *("src_mean_payload", "src_max_payload", "dst_max_payload"),
    *("target_futile_flows_short", "target_flows_long"),
    *("service_flows_long", "service_bytes_short", "service_half_open_long"),
    "service_irregularity_long",
)
ALWAYS_KEPT = (*_KIND_OF_FLOW, *_SIGNS)
CANDIDATES = [*ALWAYS_KEPT, *_DETAILS]
