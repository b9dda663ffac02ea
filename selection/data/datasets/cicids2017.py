"""CICIDS-2017: CICFlowMeter's records, in the two original layouts or the corrected one of 2022."""

import re

import numpy as np

from edge_ids.batch.arrays import Columns
from edge_ids.decode.packets import TCP, UDP
from selection.data.datasets.benchmark import Benchmark, Download, times
from selection.data.tables.cells import TableBatch, Texts
from selection.data.tables.leaks import SECOND_LABEL

# The dash in "Web Attack - XSS" is a hyphen, an en dash, a control code, or a byte of Windows-1252.
_DASH = re.compile(r" (\\x96|[^\w\s]+|ï¿1.2) ")
_PADDING = (2, 6)  # what a bare TCP header of 24 or 20 bytes lacks to fill an Ethernet frame
_FLAGS = ("fin", "rst", "psh", "ack")
_SIDES = {"src": "fwd", "dst": "bwd"}


def _labels(batch: TableBatch) -> Texts:
    """The corrected release marks attacks that sent no payload as attempted; those count as benign."""
    labels = batch.texts("label")
    names = ["BENIGN" if name.casefold().endswith("attempted") else name for name in labels.values]
    return Texts([_DASH.sub(" - ", name) for name in names], labels.codes)


def _counters(batch: TableBatch) -> Columns:
    corrected = "fwd_rst_flags" in batch
    if "protocol" in batch:
        protocol = batch.numbers("protocol")
    else:  # only TCP has a window
        protocol = np.where(batch.numbers("init_win_bytes_forward") >= 0, TCP, UDP)
    counters = times(batch.numbers("flow_duration") / 1e6)
    counters["protocol"] = np.where(protocol == 0, np.nan, protocol)
    counters["max_gap_ms"] = np.round(batch.numbers("flow_iat_max") / 1000)
    for side, way in _SIDES.items():
        largest = batch.numbers(f"{way}_packet_length_max")
        # The original meter counts Ethernet's padding as payload.
        empty = (protocol == TCP) & np.isin(largest, () if corrected else _PADDING)
        counters[f"{side}_packets"] = batch.numbers(f"total_{way}_packets")
        counters[f"{side}_payload"] = np.where(empty, 0, batch.numbers(f"total_length_of_{way}_packets"))
        counters[f"{side}_max_payload"] = np.where(empty, 0, largest)
    if corrected:  # the original's flag counts are only 0 or 1, and come from the first packet
        counters |= {flag: batch.numbers(f"{flag}_flag_count") for flag in _FLAGS}
        counters["syn_packets"] = batch.numbers("syn_flag_count")
        counters["only_syn"] = (counters["syn_packets"] == counters["src_packets"]) & (
            counters["dst_packets"] == 0
        )
    return counters


CICIDS2017 = Benchmark(
    title="CICIDS-2017",
    credit="CICIDS-2017, Canadian Institute for Cybersecurity: Sharafaldin, Lashkari and Ghorbani, "
    "ICISSP 2018. Corrected release: Liu, Engelen and others, IEEE CNS 2022.",
    terms="Public for researchers; cite the paper.",
    home_page="https://www.unb.ca/cic/datasets/ids-2017.html",
    downloads=[
        Download(
            "https://huggingface.co/datasets/bencorn/CICIDS2017/resolve"
            "/811c007f08d693a8a8b4226c197c138391806ce6/csvs/MachineLearningCSV.zip",
            "sha256:c3f26274b36c837ccf28ffd2dbf4582941c30b3ee70a635c6e5b2f87c4727928",
        )
    ],
    marks=("label", "flow_duration"),
    aliases={
        "total_fwd_packet": "total_fwd_packets",
        "total_backward_packets": "total_bwd_packets",
        "total_length_of_fwd_packet": "total_length_of_fwd_packets",
        "total_length_of_bwd_packet": "total_length_of_bwd_packets",
    },
    not_features={"attempted_category": SECOND_LABEL, "fwd_header_length_1": "a repeated column"},
    labels=_labels,
    counter_columns="""protocol init_win_bytes_forward flow_iat_max total_fwd_packets total_bwd_packets
        total_length_of_fwd_packets total_length_of_bwd_packets fwd_packet_length_max bwd_packet_length_max
        fwd_rst_flags syn_flag_count fin_flag_count rst_flag_count psh_flag_count ack_flag_count""",
    counters=_counters,
    live="""is_tcp is_udp duration packets src_packets dst_packets src_payload_bytes dst_payload_bytes
        src_mean_payload dst_mean_payload src_max_payload dst_max_payload packet_rate src_packet_rate
        dst_packet_rate mean_gap max_gap answered syn_packets fin_packets rst_packets psh_packets ack_packets
        was_reset finished only_syn""",
)
