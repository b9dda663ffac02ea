"""NSL-KDD: Bro's connection records of 1998, with no header."""

from edge_ids.batch.arrays import Columns
from selection.data.datasets.benchmark import Benchmark, Download, protocol_numbers, zeek_flags
from selection.data.tables.cells import TableBatch, Texts
from selection.data.tables.leaks import SECOND_LABEL

_COLUMNS = """duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot
    num_failed_logins logged_in num_compromised root_shell su_attempted num_root num_file_creations num_shells
    num_access_files num_outbound_cmds is_host_login is_guest_login count srv_count serror_rate
    srv_serror_rate rerror_rate srv_rerror_rate same_srv_rate diff_srv_rate srv_diff_host_rate dst_host_count
    dst_host_srv_count dst_host_same_srv_rate dst_host_diff_srv_rate dst_host_same_src_port_rate
    dst_host_srv_diff_host_rate dst_host_serror_rate dst_host_srv_serror_rate dst_host_rerror_rate
    dst_host_srv_rerror_rate label difficulty"""
_FAMILIES = {
    "Normal": "normal",
    "DoS": "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    "Probe": "ipsweep mscan nmap portsweep saint satan",
    "R2L": """ftp_write guess_passwd imap multihop named phf sendmail snmpgetattack snmpguess spy warezclient
        warezmaster worm xlock xsnoop""",
    "U2R": "buffer_overflow httptunnel loadmodule perl ps rootkit sqlattack xterm",
}
_FAMILY_OF = {attack: family for family, attacks in _FAMILIES.items() for attack in attacks.split()}
_MIRROR = "https://raw.githubusercontent.com/defcom17/NSL_KDD/27bbbdf5c5cccf9970b8b6037a0f19dc09c5a0a9"


def _labels(batch: TableBatch) -> Texts:
    attacks = batch.texts("label")
    return Texts([_FAMILY_OF.get(name.casefold(), name) for name in attacks.values], attacks.codes)


def _counters(batch: TableBatch) -> Columns:
    protocol = protocol_numbers(batch.texts("protocol_type"))
    return zeek_flags(batch.texts("flag"), protocol) | {
        "protocol": protocol,
        "src_payload": batch.numbers("src_bytes"),
        "dst_payload": batch.numbers("dst_bytes"),
    }


NSL_KDD = Benchmark(
    title="NSL-KDD",
    credit="NSL-KDD, Canadian Institute for Cybersecurity: Tavallaee, Bagheri, Lu and Ghorbani, CISDA 2009.",
    terms="See the publisher's page, and cite the paper.",
    home_page="https://www.unb.ca/cic/datasets/nsl.html",
    downloads=[
        Download(
            f"{_MIRROR}/KDDTrain+.txt",
            "sha256:1b86d2f957b33082081bba410fe129b475efebcc13c9014c3f447c8271aadf95",
        ),
        Download(
            f"{_MIRROR}/KDDTest+.txt",
            "sha256:fa46b0935342616aa83b7c2578db355b6a7aaabbc492248172c7a1e8b7ab8f84",
        ),
    ],
    marks=("label", "protocol_type", "flag"),
    aliases=dict.fromkeys(("class", "attack", "labels", "outcome"), "label")
    | dict.fromkeys(("level", "difficulty_level", "last_flag"), "difficulty"),
    headerless={width: _COLUMNS.split()[:width] for width in (42, 43)},
    not_features={"difficulty": SECOND_LABEL},
    extracts=("-21", "20percent", "20 percent"),
    labels=_labels,
    counter_columns="src_bytes dst_bytes",
    counters=_counters,
    # No duration: the set counts whole seconds, and the catalogue milliseconds.
    live="is_tcp is_udp is_icmp src_payload_bytes dst_payload_bytes was_reset refused handshake only_syn",
)
