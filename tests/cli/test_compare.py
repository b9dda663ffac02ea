import csv
import gzip
import json
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from edge_ids.cli import main
from edge_ids.errors import EdgeIdsError
from selection import read_table, run_study

HOSTILE = "=1+1<script>alert(1)</script>"
RUNS = 4
VERSION_1 = Path(__file__).parents[1] / "released/study-1"
DRIFT = """
from drift_steps import step
from selection.optimizers.base import Optimizer

class Drift(Optimizer):
    reach = 1.0

    def iterate(self):
        yield from self.improve(self.best + self.reach * step(self))
"""


def write_table(path, header=(HOSTILE, *"bcdef", "kind"), seed=0, classes=("<b>scan", "normal")):
    """Two of six columns decide the class."""
    x = np.random.default_rng(seed).uniform(1, 2, (400, 6)).round(3)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *np.c_[x, np.where(x[:, 0] + x[:, 1] > 3, *classes)]])
    return path


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    table = write_table(tmp_path_factory.mktemp("table") / "traffic.csv")
    budget = ["--population", 8, "--evaluations", 200, "--runs", RUNS, "--jobs", 1]
    return ["--data", table, "--label", "kind", "--optimizers", "gto-bsa,PSO, forward", *budget]


def compare(*arguments, status=0):
    handler = signal.getsignal(signal.SIGTERM)
    result = CliRunner().invoke(main, ["compare", *map(str, arguments)], catch_exceptions=False)
    signal.signal(signal.SIGTERM, handler)
    assert result.exit_code == status, result.output
    return result


def rows(folder, name="runs.csv"):
    with (folder / name).open(newline="") as file:
        return [{k: v for k, v in row.items() if k != "seconds"} for row in csv.DictReader(file)]


@pytest.fixture(scope="module")
def study(flags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    return folder, json.loads(compare(*flags, "--out", folder, "--json").stdout)


@pytest.fixture
def no_page(study, monkeypatch):
    """Drawing the figures takes longer than all else."""
    monkeypatch.setattr("selection.study.api.write_report", lambda study: None)


@pytest.fixture
def copy(study, tmp_path, no_page):
    return shutil.copytree(study[0], tmp_path / "copy")


def test_writes_a_row_for_each_run_and_prints_the_means(study):
    folder, summary = study
    assert (
        (folder / "runs.csv")
        .read_text()
        .startswith((VERSION_1 / "runs.csv").read_text().splitlines()[0] + ",")
    )
    assert [(row["optimizer"], int(row["run"])) for row in rows(folder)] == [
        (name, run + 1) for name in ("gto-bsa", "pso", "forward") for run in range(RUNS)
    ]
    for row in rows(folder):
        size = len(row["features"].split(";"))
        assert float(row["fitness"]) == pytest.approx(0.99 * (1 - float(row["accuracy"])) + 0.01 * size / 6)
    means = summary["optimizers"]["traffic"]["gto-bsa"]
    assert means["fitness"] == pytest.approx(np.mean([float(row["fitness"]) for row in rows(folder)[:RUNS]]))
    assert means["evaluations"] == 200
    assert means["test_accuracy"] > 0.85


def test_the_page_is_self_contained_and_names_stay_text(study):
    page = (study[0] / "report.html").read_text()
    assert [source[:18] for source in re.findall(r'(?:src|href)="([^#].*?)"', page)] == [
        "data:image/svg+xml"
    ] * 4
    assert "&lt;script&gt;" in page and "<script" not in page and "<b>scan" not in page
    assert any(f"'{HOSTILE}" in row["features"] for row in rows(study[0]))
    assert not any(row["features"].startswith("=") for row in rows(study[0]))


def test_scores_each_class(study):
    run, classes = rows(study[0])[0], rows(study[0], "classes.csv")
    normal, scan = classes[:2]
    assert len(classes) == 2 * 3 * RUNS
    assert (normal["class"], normal["recall"], scan["recall"]) == ("normal", run["test_tnr"], run["test_tpr"])
    tpr, tnr, ppv, npv = (float(row[name]) for name in ("recall", "precision") for row in (scan, normal))
    mcc = (tpr * tnr * ppv * npv) ** 0.5 - ((1 - tpr) * (1 - tnr) * (1 - ppv) * (1 - npv)) ** 0.5
    assert float(run["test_mcc"]) == pytest.approx(mcc)
    assert float(run["test_balanced_accuracy"]) == pytest.approx((tpr + tnr) / 2)


def test_writes_figures_and_tables_for_a_paper(study):
    for name in ("convergence", "spread", "critical-difference-fitness", "critical-difference-held-out"):
        pdf = (study[0] / f"figures/traffic-{name}.pdf").read_bytes()
        assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf
        assert "<svg" in (study[0] / f"figures/traffic-{name}.svg").read_text()
    fitness = study[1]["optimizers"]["traffic"]["pso"]["fitness"]
    assert re.search(
        rf"\npso & (\\textbf{{)?{fitness:.4f}", (study[0] / "tables/traffic-means.tex").read_text()
    )
    assert r"\textless{}b\textgreater{}scan &" in (study[0] / "tables/traffic-recall.tex").read_text()


def test_select_gives_the_same_figures_with_and_without_all_features(flags, tmp_path, no_page):
    shared = [*flags[:4], "--score", "balanced", "--iterations", 3, "--seed", 5, "--features", "all"]
    compare(*shared, "--optimizers", "gwo", "--runs", 1, "--jobs", 1, "--out", tmp_path)
    arguments = ["select", *shared, "--optimizer", "gwo", "--json", "--out", tmp_path / "model.onnx"]
    selected = json.loads(CliRunner().invoke(main, list(map(str, arguments))).stdout)
    (run,) = rows(tmp_path)
    assert float(run["fitness"]) == selected["fitness"]
    assert float(run["test_accuracy"]) == selected["test_accuracy"]
    assert float(run["all_test_accuracy"]) == selected["all_features_test"]["accuracy"]
    error, size = 1 - float(run["balanced_accuracy"]), int(run["n_features"])
    assert selected["fitness"] == pytest.approx(0.99 * error + 0.01 * size / 6)


def test_several_tables_are_each_tested_on_the_others(flags, tmp_path, no_page):
    tables = [
        write_table(tmp_path / "first.csv", (*"abcdef", "kind")),
        write_table(tmp_path / "swapped.csv", (*"abcdxy", "type"), 1, ("benign", "dos")),
        write_table(tmp_path / "other.csv", (*"pqrstu", "kind"), 2),
    ]
    given = [
        w
        for table, label in zip(tables, ["kind", "type", "kind"], strict=True)
        for w in ("--table", table, "--label", label)
    ]
    printed = compare(*given, *flags[4:], "--runs", 1, "--out", tmp_path).stdout
    assert [row["dataset"] for row in rows(tmp_path)[::3]] == ["first", "swapped", "other"]
    cross = {(row["trained_on"], row["tested_on"]): row for row in rows(tmp_path, "cross.csv")}
    assert len(cross) == 9
    assert cross["first", "swapped"]["all_n_features"] == "4"
    assert float(cross["first", "swapped"]["test_attack_accuracy"]) < 0.15
    assert float(cross["swapped", "swapped"]["test_attack_accuracy"]) > 0.85
    assert cross["first", "other"]["test_attack_accuracy"] == ""
    assert re.search(r"\nfirst +[89]\d\.\d% +1?\d\.\d% +-\n", printed)


def test_test_data_gives_all_the_held_out_rows(flags, tmp_path, no_page):
    other = write_table(tmp_path / "other.csv", seed=1)
    for _ in range(2):  # the second time it resumes
        compare(*flags, "--runs", 1, "--test-data", other, "--out", tmp_path)
    assert sum(int(row["rows"]) for row in rows(tmp_path, "classes.csv")[:2]) == 400


def test_an_optimizer_of_ones_own_runs_on_two_cores_and_again_once_it_changes(cli, flags, tmp_path):
    (tmp_path / "drift.py").write_text(DRIFT)

    def study_with(step, jobs):
        (tmp_path / "drift_steps.py").write_text(f"def step(swarm):\n    return {step}\n")
        chosen = ["--optimizers", "pso,drift:Drift(reach=0.5)", "--runs", 2, "--jobs", jobs]
        return cli("compare", *flags, *chosen, cwd=tmp_path).stderr, rows(tmp_path / "study")

    before = study_with("swarm.per_coordinate(-1, 1)", jobs=2)[1]
    printed, after = study_with("0 * swarm.positions", jobs=1)
    assert "drift:Drift(reach=0.5) has changed" in printed and "2 of 4 results" in printed
    assert after[:2] == before[:2]
    assert (
        sum(float(new["fitness"]) - float(old["fitness"]) for new, old in zip(after, before, strict=True)) > 0
    )


def test_a_version_1_study_opens_whole_but_is_not_extended(tmp_path):
    folder = shutil.copytree(VERSION_1, tmp_path / "old", ignore=shutil.ignore_patterns("*.csv"))
    same = ["--data", "traffic.csv", "--label", "kind", "--population", 4, "--iterations", 2, "--out", folder]
    assert "earlier protocol" in compare(*same, "--optimizers", "pso", "--runs", 3, status=1).stderr
    compare(*same, "--optimizers", "pso,gwo,ffa,ga", "--runs", 2)
    assert (folder / "runs.csv").read_text() == (VERSION_1 / "runs.csv").read_text()
    assert "R13" in compare("--out", folder).stdout
    for name in ("runs.csv", "rules.csv"):
        assert sorted(rows(folder, name), key=str) == sorted(rows(VERSION_1, name), key=str)
    assert "An earlier protocol" in (folder / "report.html").read_text()
    assert (folder / "journal.jsonl").read_bytes() == (VERSION_1 / "journal.jsonl").read_bytes()


def test_the_python_interface_runs_the_same_study(study, flags, tmp_path, no_page):
    table = read_table(flags[1], label="kind")
    found = run_study(
        {"traffic": table}, ["gto-bsa"], runs=2, population=8, evaluations=200, jobs=1, out=tmp_path
    )
    assert [run["fitness"] for run in found.runs()] == [float(row["fitness"]) for row in rows(study[0])[:2]]
    with pytest.raises(EdgeIdsError, match="score"):
        run_study({"traffic": table}, score="recall", out=tmp_path)
    with pytest.raises(EdgeIdsError, match="give classes to read_table"):
        run_study({"traffic": table}, classes="binary", out=tmp_path)


def test_a_dask_cluster_gives_the_same_results_and_needs_no_files(
    study, flags, tmp_path, no_page, monkeypatch
):
    from distributed import LocalCluster

    (tmp_path / "drift.py").write_text(DRIFT)
    (tmp_path / "drift_steps.py").write_text("def step(swarm):\n    return swarm.per_coordinate(-1, 1)\n")
    monkeypatch.setattr(sys, "path", list(sys.path))
    with_own = ["--optimizers", f"gto-bsa,pso,forward,{tmp_path}/drift.py:Drift"]

    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster:
        compare(*flags, *with_own, "--out", tmp_path, "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks >= 4 * RUNS
    assert rows(tmp_path)[:-RUNS] == rows(study[0])
    assert rows(tmp_path)[-1]["optimizer"] == "drift:Drift"


def test_a_stopped_study_on_two_cores_keeps_its_runs_and_resumes(study, flags, tmp_path, no_page):
    program = [sys.executable, "-c", "from edge_ids.cli import main; main()", "compare"]
    arguments = map(str, [*flags, "--out", tmp_path, "--jobs", 2, "--runs", 5000])
    journal = tmp_path / "journal.jsonl"
    with subprocess.Popen([*program, *arguments], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (journal.exists() and journal.read_text().count("\n") > 8):
            time.sleep(0.05)
        process.terminate()
        assert "resume" in process.communicate(timeout=120)[1]
    finished = journal.read_text()
    assert len(rows(tmp_path)) >= 6
    assert "traffic, mean of" in compare("--out", tmp_path).stdout
    compare(*flags, "--out", tmp_path)
    assert journal.read_text().startswith(finished)
    assert rows(tmp_path) == rows(study[0])


def test_a_line_cut_off_by_a_crash_is_run_again(study, flags, copy):
    journal = copy / "journal.jsonl"
    journal.write_bytes(journal.read_bytes()[:-20])
    assert f"{3 * RUNS - 1} of {3 * RUNS}" in compare(*flags, "--out", copy).stderr
    assert rows(copy) == rows(study[0])
    assert len([json.loads(line) for line in journal.read_text().splitlines()]) == 2 + 3 * RUNS


def test_rules_are_scored_with_both_classifiers(flags, copy):
    assert "R13" in compare(*flags, "--out", copy, "--rules", "--runs", 1).stdout
    scored = {(row["subset"], row["classifier"]): row for row in rows(copy, "rules.csv")}
    assert len(scored) == 2 * (1 + 4 + 13)
    assert float(scored["R13", "svm"]["test_accuracy"]) > 0.9
    assert int(scored["R11", "tree"]["n_features"]) <= int(scored["R13", "tree"]["n_features"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"seed":0', '"seed":7', "was run with --seed 7"),
        ('"version":2', '"version":9', "format 9"),
        ('"digest":"', '"digest":"0', "other rows for traffic"),
        ('"Finished"', "?", "Line 3"),
    ],
)
def test_another_study_is_never_mixed_in(flags, copy, old, new, message):
    journal = copy / "journal.jsonl"
    journal.write_text(journal.read_text().replace(old, new))
    before = {path: path.read_bytes() for path in copy.glob("*.*")}
    assert message in compare(*flags, "--out", copy, status=1).stderr
    assert {path: path.read_bytes() for path in copy.glob("*.*")} == before


def test_results_without_a_journal_are_not_overwritten(flags, copy):
    (copy / "journal.jsonl").unlink()
    assert "another --out" in compare(*flags, "--out", copy, status=1).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["--dataset", "kdd"],
        ["--dataset", "nsl-kdd", "--optimizers", "gorilla"],
        ["nsl-kdd"],
        ["--table", "a.csv"],
    ],
)
def test_wrong_usage(arguments):
    assert "Usage" in compare(*arguments, status=2).stderr


def test_benchmarks_are_set_beside_the_paper_and_crossed_in_their_live_features(data, tmp_path):
    for name in ("bot-iot/bot-iot_raw35_sample.csv", "unsw-nb15/UNSW_NB15_testing-set.csv"):
        (tmp_path / name).parent.mkdir()
        lines = gzip.decompress((data / f"datasets/{name}.gz").read_bytes()).splitlines(keepends=True)
        (tmp_path / name).write_bytes(b"".join(lines[::40]))
    budget = ["--optimizers", "gto-bsa", "--runs", 1, "--iterations", 3, "--jobs", 1]
    compare("--dataset", "bot-iot", "unsw-nb15", "--data", tmp_path, *budget, "--out", tmp_path)
    assert [row["dataset"] for row in rows(tmp_path)] == ["bot-iot", "unsw-nb15"]
    page = (tmp_path / "report.html").read_text()
    assert "paper 94.85%" in page and "paper 71.01%" in page and "Tested on unsw-nb15" in page
    assert [int(row["all_n_features"]) > 10 for row in rows(tmp_path, "cross.csv")] == [True] * 4
