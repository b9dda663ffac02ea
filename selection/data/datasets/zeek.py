"""Zeek's conn.log, as a sensor writes it, as IoT-23 labels it, and as TON_IoT renames its columns."""

import re
from dataclasses import replace

import numpy as np

from edge_ids.batch.arrays import Columns
from edge_ids.decode.packets import TCP
from selection.data.datasets.benchmark import (
    Benchmark,
    is_multicast,
    port_numbers,
    protocol_numbers,
    times,
    zeek_flags,
)
from selection.data.tables.cells import TableBatch, Texts
from selection.data.tables.files import Part
from selection.data.tables.leaks import ADDRESS_OR_TIME, SECOND_LABEL

_SIDES = {"src": "orig", "dst": "resp"}
_MARKS = "conn_state proto duration orig_bytes resp_bytes orig_pkts resp_pkts orig_ip_bytes resp_ip_bytes"
_LABELS = ("type", "label", "detailedlabel")
_UNLABELLED = ("unknown", "background", "-")


def _labels(batch: TableBatch) -> Texts:
    """TON_IoT's `type`, or else the detailed label of a malicious row, or else the label."""
    if "type" in batch:
        return batch.texts("type")
    labels = batch.texts("label")
    names = ["" if name.casefold() in _UNLABELLED else name for name in labels.values]
    if "detailedlabel" not in batch:
        return Texts(names, labels.codes)
    details = batch.texts("detailedlabel")
    detailed = labels.among("malicious") & ~details.among("", "-")
    return Texts([*names, *details.values], np.where(detailed, len(names) + details.codes, labels.codes))


def _class_of_file(part: Part) -> str:
    """A sensor's log has no labels, so scan.conn.log and scan/conn.log are both of the class "scan"."""
    return re.split(r"[._-]*(?:conn\b|\.log|\.gz|\.csv)", part.inner_path.name)[0] or part.folder_name


def _counters(batch: TableBatch) -> Columns:
    protocol, state = protocol_numbers(batch.texts("proto")), batch.texts("conn_state")
    # Zeek leaves the duration and the payloads unset where a connection is one packet.
    counters = times(np.nan_to_num(batch.numbers("duration"))) | zeek_flags(state, protocol)
    counters["fin"] = state.among("sf", "s2", "s3", "sh", "shr") & (protocol == TCP)
    # Zeek may see only the responder's packets. To the meter, the one who sent them is the source.
    turned = batch.numbers("orig_pkts") == 0
    for side, own, other in (("src", "orig", "resp"), ("dst", "resp", "orig")):
        packets, size, payload = (
            np.where(turned, batch.numbers(f"{other}_{count}"), batch.numbers(f"{own}_{count}"))
            for count in ("pkts", "ip_bytes", "bytes")
        )
        counters[f"{side}_packets"], counters[f"{side}_bytes"] = packets, size
        # TCP's payload is taken from sequence numbers, and a stray one makes it huge.
        counters[f"{side}_payload"] = np.minimum(np.nan_to_num(payload), size)
    counters["protocol"] = np.where(counters["src_packets"] > 0, protocol, np.nan)
    if "id_resp_p" in batch:
        counters["dst_port"] = port_numbers(batch, "id_resp_p", protocol)
        if "id_orig_p" in batch:
            counters["dst_port"][turned] = port_numbers(batch, "id_orig_p", protocol)[turned]
    if "id_resp_h" in batch:
        counters["is_multicast"] = is_multicast(batch.texts("id_resp_h"))
    return counters


ZEEK = Benchmark(
    title="Zeek conn.log",
    home_page="https://docs.zeek.org/en/master/logs/conn.html",
    marks=_MARKS.split(),
    aliases={"detailed_label": "detailedlabel"}
    | {
        f"{side}_{theirs}": ours.format(end)
        for side, end in _SIDES.items()
        for theirs, ours in {
            "ip": "id_{}_h",
            "port": "id_{}_p",
            "bytes": "{}_bytes",
            "pkts": "{}_pkts",
            "ip_bytes": "{}_ip_bytes",
        }.items()
    },
    not_features=dict.fromkeys(_LABELS, SECOND_LABEL)
    | dict.fromkeys(("id_orig_h", "id_resp_h"), ADDRESS_OR_TIME),
    label_columns=_LABELS,
    labels=_labels,
    class_of_file=_class_of_file,
    counter_columns="id_resp_h id_resp_p id_orig_p",
    counters=_counters,
    live="""is_tcp is_udp is_icmp is_multicast dest_port duration packets src_packets dst_packets bytes
        src_bytes dst_bytes src_payload_bytes dst_payload_bytes src_mean_size dst_mean_size src_mean_payload
        dst_mean_payload packet_rate src_packet_rate dst_packet_rate byte_rate mean_gap answered was_reset
        refused handshake finished only_syn""",
)
TON_IOT = replace(
    ZEEK,
    title="TON_IoT",
    credit="TON_IoT, UNSW Canberra.",
    terms="See the publisher's page, and cite its papers.",
    home_page="https://research.unsw.edu.au/projects/toniot-datasets",
)
IOT_23 = replace(
    ZEEK,
    title="IoT-23",
    credit="IoT-23, Stratosphere Laboratory.",
    terms="See the publisher's page, and cite the dataset.",
    home_page="https://www.stratosphereips.org/datasets-iot23",
)
