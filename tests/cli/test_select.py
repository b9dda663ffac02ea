"""`select`, `inspect` and `evaluate --data`."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from edge_ids.cli import main
from edge_ids.detectors.model import ModelDetector
from edge_ids.incidents.policy import Policy
from edge_ids.model.file import Model
from edge_ids.pipeline import Pipeline
from tests.builders import detect, probes

QUICK = ("--evaluations", 120, "--population", 10)


def run(*arguments, status=0):
    """In this process, which spares each test the imports."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def write_table(path, seed, giveaway=False):
    """The class depends on `bytes` and `colour` together, and on nothing else."""
    random = np.random.default_rng(seed)
    lines = ["id,bytes,colour,noise,hint,Outcome"]
    for number in range(600):
        large, red = random.random(2) < 0.5
        bad = large != red
        hint = random.normal(10 * bad * giveaway)
        size = random.uniform(1, 5) * (1000 if large else 1)
        colour, outcome = "red" if red else "blue", "bad" if bad else "benign"
        lines.append(f"{number},{size},{colour},{random.random()},{hint},{outcome}")
    path.write_text("\n".join(lines))
    return path


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_table(tmp_path_factory.mktemp("select") / "table.csv", seed=0)


def select(table, out, *more):
    return run("select", "--data", table, "--label", "outcome", "--out", out, *QUICK, *more)


@pytest.mark.parametrize("classifier", ["knn", "svm", "tree", "forest"])
def test_finds_the_features_that_matter_and_the_model_scores_another_table(table, tmp_path, classifier):
    out = tmp_path / "m.onnx"
    result = json.loads(select(table, out, "--classifier", classifier, "--json").stdout)
    assert (result["features"], result["rows"], result["evaluations"]) == (["bytes", "colour"], 600, 120)
    assert result["test_accuracy"] > 0.95
    assert result["test"]["rows"] == result["all_features_test"]["rows"] < 125
    other = write_table(tmp_path / "other.csv", seed=1)
    scores = json.loads(run("evaluate", "--data", other, "--model", out, "--json").stdout)
    assert scores["rows"] == 600
    assert scores["accuracy"] > 0.95


def test_the_same_seed_gives_the_same_file(table, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        printed = select(table, tmp_path / name, "--seed", seed).stdout
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() != (tmp_path / "c").read_bytes()
    assert all(words in printed for words in ("bytes, colour", "All features", "benign", "Attack or normal"))


def test_a_table_s_own_bytes_are_not_taken_for_the_catalogue_s(table, tmp_path):
    select(table, tmp_path / "m.onnx", "--rule", "r13")
    facts = json.loads(run("inspect", tmp_path / "m.onnx", "--json").stdout)
    assert facts["optimizer"] == "R13"
    assert "table:bytes" in facts["daemon_refusal"]
    assert "cannot compute" in run("inspect", tmp_path / "m.onnx").stdout


def test_a_column_that_gives_the_label_away_is_named(table, tmp_path):
    leaky = write_table(tmp_path / "leaky.csv", seed=0, giveaway=True)
    assert "'hint' alone gives the label away" in select(leaky, tmp_path / "m.onnx").stderr
    assert "alone gives" not in select(table, tmp_path / "m.onnx").stderr


def test_a_class_that_the_model_lacks_counts_as_missed_but_as_an_attack(table, tmp_path):
    select(table, tmp_path / "m.onnx")
    (tmp_path / "new.csv").write_text(table.read_text().replace("bad", "worse").replace("benign", "Normal"))
    printed = run("evaluate", "--data", tmp_path / "new.csv", "--model", tmp_path / "m.onnx", "--json").stdout
    scores = json.loads(printed)
    assert (scores["classes"]["worse"]["recall"], scores["classes"]["benign"]["recall"]) == (0, 1)
    assert scores["attack_accuracy"] == 1


def test_evaluate_names_an_input_that_it_cannot_read(table, tmp_path):
    select(table, tmp_path / "m.onnx")
    (tmp_path / "new.csv").write_text(table.read_text().replace(",red,", ",,").replace(",blue,", ",,"))
    said = run("evaluate", "--data", tmp_path / "new.csv", "--model", tmp_path / "m.onnx").stderr
    assert "'colour' has no value" in said


def test_another_table_gives_the_test_rows(table, tmp_path):
    other = write_table(tmp_path / "other.csv", seed=1)
    other.write_text(other.read_text().replace("noise", "hum").replace("bad", "worse", 30))
    result = json.loads(
        select(table, tmp_path / "m.onnx", "--test-data", other, "--drop", "hint", "--json").stdout
    )
    assert (result["candidates"], result["test"]["rows"], result["test"]["attack_accuracy"]) == (2, 600, 1)
    assert result["test_accuracy"] == 570 / 600
    assert json.loads(run("inspect", tmp_path / "m.onnx", "--json").stdout)["classes"] == ["benign", "bad"]


def test_a_balanced_score_keeps_the_feature_of_a_rare_class(tmp_path):
    kinds = ["normal"] * 480 + ["flood"] * 480 + ["rare"] * 40
    lines = [
        f"{(kind == 'flood') + n % 7 / 99},{(kind == 'rare') + n % 5 / 99},{kind}"
        for n, kind in enumerate(kinds)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["loud,odd,outcome", *lines]))

    def chosen(score):
        settings = ("--score", score, "--fitness-weight", 0.8, "--json")
        return json.loads(select(tmp_path / "t.csv", tmp_path / "m.onnx", *settings).stdout)["features"]

    assert (chosen("accuracy"), chosen("balanced")) == (["loud"], ["loud", "odd"])


def test_normal_names_the_class_for_select_and_evaluate(table, tmp_path):
    for name in ("calm", "quiet"):
        (tmp_path / f"{name}.csv").write_text(table.read_text().replace("benign", name))
    unnamed = select(tmp_path / "calm.csv", tmp_path / "m.onnx")
    assert "--normal" in unnamed.stderr
    assert "Attack or normal" not in unnamed.stdout
    select(tmp_path / "calm.csv", tmp_path / "m.onnx", "--normal", "calm")
    for name, more in (("calm", ()), ("quiet", ("--normal", "quiet"))):
        printed = run(
            "evaluate", "--data", tmp_path / f"{name}.csv", "--model", tmp_path / "m.onnx", "--json", *more
        )
        assert json.loads(printed.stdout)["attack_accuracy"] == 1


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("--data TABLE", 2, "--label"),
        ("--data TABLE --label outcome --dataset bot-iot", 2, "Give one of"),
        ("--data TABLE --label outcome --optimizer nowhere:Thing", 2, "nowhere"),
        ("--captures TABLE --drop bytes", 2, "are for tables"),
        ("--data TABLE --label outcome --split train", 2, "need --captures"),
        ("--data TABLE --label outcome --rule R1 --optimizer pso", 2, "--rule or --optimizer"),
        ("--data TABLE --label outcome --out TABLE", 2, "overwrite the input"),
        ("--data TABLE --label outcome --out TABLE/m.onnx", 1, "not a folder"),
        ("--data TABLE.gone --label outcome", 1, "does not exist"),
        ("--data TABLE --label outcome --protocol official", 1, "needs a training file"),
        ("--data TABLE --label outcome --benign x.pcap", 1, "--benign needs"),
    ],
)
def test_wrong_requests_are_refused(table, arguments, status, cause):
    assert cause in run("select", *arguments.replace("TABLE", str(table)).split(), status=status).stderr


def alerts(capture, model):
    records = map(json.loads, run("replay", capture, "--model", model, "--json").stdout.splitlines())
    return [record for record in records if record["event_type"] == "alert"]


def test_bot_iot_at_the_paper_s_settings_catches_a_real_scan(cli, data, tmp_path):
    table, out = data / "datasets/bot-iot/bot-iot_raw35_sample.csv.gz", tmp_path / "m.onnx"
    result = json.loads(cli("select", "--dataset", "bot-iot", "--data", table, "--out", out, "--json").stdout)
    assert result["rows"] == 45_009
    assert result["test_accuracy"] >= 0.90
    assert result["test"]["attack_accuracy"] >= 0.99
    raised = alerts(data / "captures/attack/aazh94-nmap/syn_scan.pcapng", out)
    assert 1 <= len(raised) <= 5
    assert {alert["src_ip"] for alert in raised} == {"192.168.56.102"}
    assert json.loads(run("evaluate", "--data", table, "--model", out, "--json").stdout)["accuracy"] >= 0.90


def test_a_binary_model_alone_catches_a_spoofed_flood(data, tmp_path):
    out, flood = tmp_path / "m.onnx", probes(count=3000, gap=1, src=np.arange(100, 3100), dst_port=80)
    run(
        "select",
        "--dataset",
        "bot-iot",
        "--data",
        data / "datasets/bot-iot",
        "--classes",
        "binary",
        "--out",
        out,
    )
    events = detect(Pipeline(Model.load(out), Policy(), detectors=(ModelDetector,)), flood)
    assert {event.attack_class for event in events} == {"ddos"}


@pytest.mark.parametrize("dataset", ["nsl-kdd", "ton-iot"])
def test_the_daemon_runs_each_benchmark_s_model(data, tmp_path, dataset):
    out, benign = tmp_path / "m.onnx", data / "captures/benign/iot-sentinel/HueSwitch_Setup-A-1-STA.pcap"
    settings = ("--classifier", "tree", "--search-rows", 2000, "--benign", benign, *QUICK)
    run("select", "--dataset", dataset, "--data", data / "datasets" / dataset, "--out", out, *settings)
    assert not alerts(benign, out)
