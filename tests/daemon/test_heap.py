import subprocess
import sys

SCRIPT = """
import numpy as np, psutil
from edge_ids.daemon import heap
from edge_ids.model.file import Model

model, process = Model.load(), psutil.Process()
rows = np.random.default_rng(0).exponential(50, (500, len(model.info.inputs)))
scores, before = model.score(rows), process.memory_info().shared
heap.unmap_spent_code()
assert (model.score(rows) == scores).all() and Model.load().digest == model.digest
heap.unmap_spent_code()
print(before - process.memory_info().shared)
"""


def test_spent_code_leaves_the_process_and_still_runs():
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    assert int(result.stdout) > 5_000_000
