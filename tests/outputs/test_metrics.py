import json
import re
import shutil
import subprocess
import urllib.request
from pathlib import Path

import pytest
import yaml

from tests.support.frames import refused_scan
from tests.support.waiting import until

DEPLOY = Path(__file__).parents[2] / "deploy"
RULES = DEPLOY / "prometheus-rules.yml"
PANELS = json.loads((DEPLOY / "grafana-dashboard.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]


def promtool(*arguments):
    if not shutil.which("promtool"):
        pytest.skip("needs promtool")
    result = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_alerts_are_counted_by_class_and_every_metric_that_deploy_uses_is_served(site, scan_model):
    site.run("-i", "eth0", "--model", scan_model, "--metrics", 9464)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def served(line):
        with site.gateway.entered():
            text = opener.open("http://127.0.0.1:9464/metrics").read().decode()
        return text if line in text else None

    until(lambda: served('edge_ids_alerts_by_class_total{class="scan",severity="2"} 0.0'))
    site.peer.inject(refused_scan())
    until(lambda: served('edge_ids_alerts_by_class_total{class="scan",severity="2"} 1.0'))
    text = until(lambda: served("edge_ids_open_attacks 1.0"))
    assert "edge_ids_alerts_total 1.0" in text
    assert 'edge_ids_interface_up{interface="eth0"} 1.0' in text
    used = set(re.findall(r"(?:edge_ids|process)_\w+", RULES.read_text() + " ".join(QUERIES)))
    assert used <= set(re.findall(r"(?m)^\w+", text))
    with site.peer.socket() as outsider:
        assert outsider.connect_ex((site.gateway.address, 9464)) != 0


def test_the_dashboards_queries_parse(tmp_path):
    rules = [{"record": f"q{n}", "expr": re.sub(r"\$__\w+", "5m", query)} for n, query in enumerate(QUERIES)]
    (tmp_path / "rules.yml").write_text(yaml.dump({"groups": [{"name": "dashboard", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules.yml")


def test_each_rule_fires_for_its_fault_and_for_no_other(tmp_path):
    by_class = 'edge_ids_alerts_by_class_total{{instance="{}",class="dos",severity="{}"}}'.format
    series = {
        by_class("SevereAlert", 1): "0x15 1x5",
        by_class("Alert", 2): "0x15 1x5",
        by_class("well", 1): "0 1x20",
        by_class("well", 3): "0+1x20",
        'up{instance="Down"}': "1x5 0x15",
        'edge_ids_healthy{instance="Down"}': "1x5",
        'up{instance="another program"}': "0x20",
        'edge_ids_healthy{instance="Degraded"}': "0x20",
        'edge_ids_healthy{instance="well"}': "1x14 0x6",
        'edge_ids_uptime_seconds{instance="Restarting"}': "60 1 " * 11,
        'edge_ids_spool_dropped_total{instance="LostAlerts"}': "0x15 3x5",
        'edge_ids_unwritten_alerts_total{instance="LostAlerts"}': "0x20",
    }
    names = [rule["alert"] for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]]
    firing = [{"labels": f'{{alertname="{name}",instance="{name[7:]}"}}', "value": 1} for name in names]
    query = 'sum by (alertname, instance) (ALERTS{alertstate="firing"})'
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values.strip()} for name, values in series.items()],
        "promql_expr_test": [{"expr": query, "eval_time": "20m", "exp_samples": firing}],
    }
    (tmp_path / "test.yml").write_text(yaml.dump({"rule_files": [str(RULES)], "tests": [test]}))
    promtool("test", "rules", tmp_path / "test.yml")
