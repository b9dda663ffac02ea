"""The NF-* sets: other benchmarks' captures, metered anew as NetFlow records by nProbe."""

import numpy as np

from edge_ids.batch.arrays import Array, Columns
from edge_ids.decode.packets import FIN, RST, SYN, TCP
from selection.data.datasets.benchmark import Benchmark, is_multicast, port_numbers, times
from selection.data.tables.cells import TableBatch
from selection.data.tables.leaks import SECOND_LABEL

# Some of the sets hold this number less the duration. It is 2**32 microseconds, in milliseconds.
_WRAPPED_MS, _LONGEST_MS = 4_294_967, 4_000_000


def _counters(batch: TableBatch) -> Columns:
    protocol, duration = batch.numbers("protocol"), batch.numbers("flow_duration_milliseconds")
    wrapped = (duration > _LONGEST_MS) & (duration <= _WRAPPED_MS)
    counters = times(np.where(wrapped, _WRAPPED_MS - duration, duration) / 1000) | {"protocol": protocol}
    for side, way in (("src", "in"), ("dst", "out")):
        counters[f"{side}_packets"] = batch.numbers(f"{way}_pkts")
        counters[f"{side}_bytes"] = batch.numbers(f"{way}_bytes")
    if "l4_dst_port" in batch:
        counters["dst_port"] = port_numbers(batch, "l4_dst_port", protocol)
    if "ipv4_dst_addr" in batch:
        counters["is_multicast"] = is_multicast(batch.texts("ipv4_dst_addr"))

    def flags(column: str) -> Array:
        return np.where(protocol == TCP, np.nan_to_num(batch.numbers(column)).clip(0, 0xFFFF), 0).astype(int)

    if "tcp_flags" in batch:
        seen = flags("tcp_flags")
        counters |= {"rst": seen & RST, "fin": seen & FIN}
        counters["only_syn"] = (seen == SYN) & (counters["dst_packets"] == 0)
    if "client_tcp_flags" in batch and "server_tcp_flags" in batch:
        server = flags("server_tcp_flags")
        counters["handshake"] = flags("client_tcp_flags") & server & SYN > 0
        counters["refused"] = server & (RST | SYN) == RST
    return counters


NETFLOW = Benchmark(
    title="NF-* NetFlow",
    credit="NF-* sets, University of Queensland: Sarhan, Layeghy and Portmann, 2021.",
    terms="See the publisher's page and that of the original set, and cite the paper.",
    home_page="https://staff.itee.uq.edu.au/marius/NIDS_datasets/",
    marks=("flow_duration_milliseconds", "protocol", "in_pkts", "out_pkts", "in_bytes", "out_bytes"),
    not_features=dict.fromkeys(("label", "attack", "dataset"), SECOND_LABEL),
    label_columns=("attack", "label"),
    counter_columns="l4_dst_port ipv4_dst_addr tcp_flags client_tcp_flags server_tcp_flags",
    counters=_counters,
    live="""is_tcp is_udp is_icmp is_multicast dest_port duration packets src_packets dst_packets bytes
        src_bytes dst_bytes src_mean_size dst_mean_size packet_rate src_packet_rate dst_packet_rate byte_rate
        mean_gap answered was_reset refused handshake finished only_syn""",
)
