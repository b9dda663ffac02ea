"""Model files that 0.1.0 wrote from generated data, beside what its `inspect --json` printed of them."""

import base64
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from edge_ids.cli import main

FOLDER = Path(__file__).with_name("model-1")


def printed(tmp_path, name, *arguments):
    model = tmp_path / "model.onnx"
    model.write_bytes(base64.b64decode((FOLDER / f"{name}.onnx.base64").read_text()))
    result = CliRunner().invoke(main, [*arguments, "--model", str(model), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize("name", ["own", "flows", "captures"])
def test_all_of_the_metadata_is_still_there(tmp_path, name):
    now, then = printed(tmp_path, name, "inspect"), json.loads((FOLDER / f"{name}.inspect.json").read_text())
    for record in ("training", "thresholds"):
        assert then.pop(record).items() <= now[record].items()
    assert then.items() <= now.items()
    assert (now["daemon_refusal"] is None) == (name != "own")


@pytest.mark.parametrize("name", ["own", "flows"])
def test_a_table_is_read_and_scored_as_it_was(tmp_path, name):
    scores = printed(tmp_path, name, "evaluate", "--data", str(FOLDER / f"{name}.csv"))
    assert scores["confusion"] == [[15, 0], [0, 15]]
