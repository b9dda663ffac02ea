"""The benchmarks by name."""

from selection.data.datasets.bot_iot import BOT_IOT
from selection.data.datasets.cicids2017 import CICIDS2017
from selection.data.datasets.ciciot2023 import CICIOT2023
from selection.data.datasets.edge_iiotset import EDGE_IIOTSET
from selection.data.datasets.netflow import NETFLOW
from selection.data.datasets.nsl_kdd import NSL_KDD
from selection.data.datasets.unsw_nb15 import UNSW_NB15
from selection.data.datasets.zeek import IOT_23, TON_IOT, ZEEK

BENCHMARKS = {
    "bot-iot": BOT_IOT,
    "nsl-kdd": NSL_KDD,
    "unsw-nb15": UNSW_NB15,
    "cicids2017": CICIDS2017,
    "zeek": ZEEK,
    "ton-iot": TON_IOT,
    "iot-23": IOT_23,
    "netflow": NETFLOW,
    "edge-iiotset": EDGE_IIOTSET,
    "ciciot2023": CICIOT2023,
}
# What meters in common use write. A table that has their columns is live under any label.
METER_LAYOUTS = (ZEEK, NETFLOW)
