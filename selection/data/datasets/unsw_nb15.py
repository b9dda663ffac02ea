"""UNSW-NB15: the 45-column training and testing sets, or the raw 49 columns with no header."""

import numpy as np

from edge_ids.batch.arrays import Columns
from edge_ids.decode.packets import TCP
from selection.data.datasets.benchmark import Benchmark, Download, protocol_numbers, times
from selection.data.tables.cells import TableBatch, Texts
from selection.data.tables.leaks import SECOND_LABEL

_RAW_COLUMNS = """srcip sport dstip dsport proto state dur sbytes dbytes sttl dttl sloss dloss service sload
    dload spkts dpkts swin dwin stcpb dtcpb smean dmean trans_depth response_body_len sjit djit stime ltime
    sinpkt dinpkt tcprtt synack ackdat is_sm_ips_ports ct_state_ttl ct_flw_http_mthd is_ftp_login ct_ftp_cmd
    ct_srv_src ct_srv_dst ct_dst_ltm ct_src_ltm ct_src_dport_ltm ct_dst_sport_ltm ct_dst_src_ltm attack_cat
    label"""
_MIRROR = "https://huggingface.co/datasets/Mouwiya/UNSW-NB15/resolve/main"


def _labels(batch: TableBatch) -> Texts:
    """The raw files leave the category of normal rows empty, and spell Backdoor in two ways."""
    categories = batch.texts("attack_cat")
    names = ["Backdoor" if name.casefold() == "backdoors" else name for name in categories.values]
    normal = batch.texts("label").among("0", "0.0")
    return Texts([*names, "Normal"], np.where(normal, len(names), categories.codes))


def _counters(batch: TableBatch) -> Columns:
    # These byte counts are IP bytes already: the smallest mean sizes are below any Ethernet frame's.
    protocol = protocol_numbers(batch.texts("proto"))
    return times(batch.numbers("dur")) | {
        "protocol": protocol,
        "only_syn": batch.texts("state").among("req") & (protocol == TCP),
        "src_packets": batch.numbers("spkts"),
        "dst_packets": batch.numbers("dpkts"),
        "src_bytes": batch.numbers("sbytes"),
        "dst_bytes": batch.numbers("dbytes"),
    }


UNSW_NB15 = Benchmark(
    title="UNSW-NB15",
    credit="UNSW-NB15, UNSW Canberra: Moustafa and Slay, MilCIS 2015.",
    terms="Free for academic research; commercial use must be agreed with the authors.",
    home_page="https://research.unsw.edu.au/projects/unsw-nb15-dataset",
    downloads=[
        Download(
            f"{_MIRROR}/UNSW_NB15_training-set.csv",
            "sha256:bec7dd5ec88dc2a0ccc7a07879d338395ed7421750f675fd0339e07dfe0648fa",
        ),
        # The testing set, which this mirror has under the other's name. The checksum is the table's own.
        Download(
            "https://raw.githubusercontent.com/vincentlemaire-labs/CAID2025"
            "/6c2c870554ecbdef36b4909a1b9fa8efaa722592/UNSW_NB15_training-set.zip",
            "member-sha256:734fe6642edf758f7c94d7d9149426b49d202fe8e7bf0bef47392489c3c0a559",
        ),
    ],
    marks=("attack_cat", "label"),
    aliases={
        "smeansz": "smean",
        "dmeansz": "dmean",
        "res_bdy_len": "response_body_len",
        "sintpkt": "sinpkt",
        "dintpkt": "dinpkt",
    },
    headerless={49: _RAW_COLUMNS.split()},
    not_features={"label": SECOND_LABEL},
    official_test_rows=82_332,
    label_columns=("attack_cat",),
    labels=_labels,
    counter_columns="proto state dur spkts dpkts sbytes dbytes",
    counters=_counters,
    # No other flags: here Argus shows FIN or CON for nearly every TCP flow, with or without a reset.
    live="""is_tcp is_udp is_icmp duration packets src_packets dst_packets bytes src_bytes dst_bytes
        src_mean_size dst_mean_size packet_rate src_packet_rate dst_packet_rate byte_rate mean_gap
        answered only_syn""",
)
