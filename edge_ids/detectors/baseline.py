from edge_ids.site.baseline import BASELINE_FILE as BASELINE_FILE
from edge_ids.site.baseline import Baseline as Baseline
