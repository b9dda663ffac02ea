"""The benchmarks by name."""

from selection.data.datasets.bot_iot import BOT_IOT
from selection.data.datasets.cicids2017 import CICIDS2017
from selection.data.datasets.nsl_kdd import NSL_KDD
from selection.data.datasets.unsw_nb15 import UNSW_NB15
from selection.options import DATASET_NAMES

BENCHMARKS = dict(zip(DATASET_NAMES, (BOT_IOT, NSL_KDD, UNSW_NB15, CICIDS2017), strict=True))
