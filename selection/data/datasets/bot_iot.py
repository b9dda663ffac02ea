"""BoT-IoT: Argus records in the raw 35-column layout, the 5% subset's 46 columns, or the "10 best"."""

import numpy as np

from edge_ids.batch.arrays import Array, Columns
from edge_ids.decode.packets import TCP
from selection.data.datasets.benchmark import (
    Benchmark,
    Download,
    is_multicast,
    port_numbers,
    protocol_numbers,
    times,
)
from selection.data.tables.cells import TableBatch
from selection.data.tables.leaks import SECOND_LABEL

_RAW_COLUMNS = """pkSeqID stime flgs proto saddr sport daddr dport pkts bytes state ltime seq dur mean stddev
    smac dmac sum min max soui doui sco dco spkts dpkts sbytes dbytes rate srate drate attack category
    subcategory"""
_MIRROR = (
    "https://raw.githubusercontent.com/cfoh/IoT-Network-Intrusion-Detection-with-Ensemble-Learners"
    "/48b736592891877fb9816b172c6cd268f7665306"
)
_BLOBS = (
    "0e213254f3f7877a0660a6da81b08ac6fdfce111",
    "5c96590e74f08501ec53fe67c72600703fb30929",
    "13f242f3aa0e601b4005d323057dd2663c98c414",
    "0769162509ce4546d3e8eeb27a56cbebfe4c33fd",
)
_ETHERNET_HEADER, _SHORTEST_FRAME = 14, 60
_TCP_HEADERS, _DATAGRAM_HEADERS = 40, 28
_STATES = {"rst": ("rst", 1), "only_syn": ("req", 3)}  # by name, and as the 5% subset numbers them


def _counters(batch: TableBatch) -> Columns:
    counters: Columns = {}
    if "proto" in batch:
        counters["protocol"] = protocol_numbers(batch.texts("proto"))
    if "daddr" in batch:
        counters["is_multicast"] = is_multicast(batch.texts("daddr"))
    if "dport" in batch and "proto" in batch:
        counters["dst_port"] = port_numbers(batch, "dport", counters["protocol"])
    # Argus shows RST for any flow with a reset, and REQ for one of SYNs alone. Other states hide some flags.
    for flag, (state, number) in _STATES.items():
        if "state" in batch:
            counters[flag] = batch.texts("state").among(state) & (counters.get("protocol", TCP) == TCP)
        elif "state_number" in batch:
            counters[flag] = (batch.numbers("state_number") == number) & (
                counters.get("protocol", TCP) == TCP
            )
    if "dur" not in batch and "srate" in batch:  # the "10 best", whose `drate` is over another duration
        return counters | {"src_packet_rate": batch.numbers("srate")}
    counters |= times(batch.numbers("dur"))
    headers = np.where(counters.get("protocol", TCP) == TCP, _TCP_HEADERS, _DATAGRAM_HEADERS)
    for side in ("src", "dst"):
        packets = counters[f"{side}_packets"] = batch.numbers(f"{side[0]}pkts")
        counters[f"{side}_bytes"] = _ip_bytes(batch.numbers(f"{side[0]}bytes"), packets, headers)
    return counters


def _ip_bytes(frame_bytes: Array, packets: Array, headers: Array) -> Array:
    """Argus counts frames. Where all were padded to Ethernet's minimum, they are taken as bare headers."""
    padded = frame_bytes == _SHORTEST_FRAME * packets
    return np.where(padded, headers * packets, frame_bytes - _ETHERNET_HEADER * packets)


BOT_IOT = Benchmark(
    title="BoT-IoT",
    credit="BoT-IoT, UNSW Canberra: Koroniotis, Moustafa, Sitnikova and Turnbull, FGCS 100, 2019.",
    terms="Free for academic research; commercial use must be agreed with the authors.",
    home_page="https://research.unsw.edu.au/projects/bot-iot-dataset",
    downloads=[
        Download(f"{_MIRROR}/UNSW_2018_IoT_Botnet_Full5pc_{number}.zip", f"git-blob:{blob}")
        for number, blob in enumerate(_BLOBS, 1)
    ],
    marks=("category", "attack"),
    headerless={35: _RAW_COLUMNS.split()},
    not_features=dict.fromkeys(("attack", "subcategory"), SECOND_LABEL),
    label_columns=("category",),
    counter_columns="proto daddr dport state state_number dur spkts dpkts sbytes dbytes srate",
    counters=_counters,
    live="""is_tcp is_udp is_icmp is_multicast dest_port duration packets src_packets dst_packets bytes
        src_bytes dst_bytes src_mean_size dst_mean_size packet_rate src_packet_rate dst_packet_rate byte_rate
        mean_gap answered was_reset only_syn""",
)
