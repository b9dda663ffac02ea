import re
from contextlib import suppress
from ipaddress import ip_network
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_ids.errors import EdgeIdsError
from edge_ids.incidents.policy import IgnoreRule, Policy
from edge_ids.settings import Sources, values
from edge_ids.settings.ignore import rules
from edge_ids.settings.schema import OPTIONS
from edge_ids.settings.sources import parse_setting

EXAMPLE = Path(__file__).parents[2] / "deploy/config.toml"
CLEAN = """\
# Küche
interface = ["eth0", "wlan0"]
sensitivity = 1.5
home_network = ["192.168.1.0/24"]
home_assistant = true
[[ignore]]
src = "192.168.1.5"
class = "scan"
"""


@pytest.fixture
def load(tmp_path):
    def loaded(content, **flags):
        path = tmp_path / "config.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Sources(path, flags).load()

    return loaded


def test_the_policy_is_what_the_file_says(load):
    rule = IgnoreRule(src=ip_network("192.168.1.5/32"), attack_class="scan")
    assert load(CLEAN).policy() == Policy(1.5, (ip_network("192.168.1.0/24"),), (rule,))


def test_flags_beat_variables_which_beat_the_file(load, monkeypatch):
    monkeypatch.setenv("EDGE_IDS_SENSOR", "variable")
    monkeypatch.setenv("EDGE_IDS_BPF", "variable")
    monkeypatch.setenv("EDGE_IDS_MQTT", "")
    settings = load('sensor = "file"\nbpf = "file"\nmqtt = "file"\nmqtt_username = "file"', sensor="flag")
    assert (settings.sensor, settings.bpf, settings.mqtt_username) == ("flag", "variable", "file")
    assert settings.mqtt is None


def test_by_default_nothing_connects_or_listens(load):
    settings = load("")
    assert (settings.mqtt, settings.metrics) == (None, None)
    assert load("metrics = 9464").metrics == values.Address("127.0.0.1", 9464)


def test_paths_start_at_the_file(load, tmp_path):
    assert load("model = 'models/a.onnx'").model == tmp_path / "models/a.onnx"


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.replace("\n", "\r\n").encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
        CLEAN.upper().replace("ETH0", "eth0").replace("WLAN", "wlan").replace("TRUE", '"Yes"'),
        CLEAN.replace("home_network", "home-networks")
        .replace("1.5\n", '"1,5"\n')
        .replace("1.0/24", "1.1/24"),
        CLEAN.replace('["eth0", "wlan0"]', '" eth0, wlan0 "').replace("[[ignore]]", "[ignore]"),
        CLEAN.partition("[[")[0] + 'ignore = "src = 192.168.1.5, class = scan"',
    ],
)
def test_a_file_as_typed_or_saved_elsewhere_reads_the_same(load, content):
    assert load(content) == load(CLEAN)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("sensitivty = 2", "'sensitivty' is no setting; did you mean 'sensitivity'?"),
        ("\nsensitivity = 1,5", "line 2"),
        ("sensitivity = nan", "from 0.1 to 10"),
        ("sensor = 'a/#'", "'sensor': 'a/#' is not a name"),
        ("bpf = 'a'\nBPF = 'b'", "twice"),
        ('model = "C:\\new\\the.onnx"', "single quotes"),
        ("mqtt_username = 'jürgen'".encode("cp1252"), "save the file as UTF-8"),
        (CLEAN.encode("utf-16-le"), "save it as UTF-8"),
        (CLEAN.encode("utf-16")[:-1], "save it as UTF-8"),
        ("[[ignore]]\nuntil = 2027-03-01", "silence every alert"),
        ("[device_name]\n10.0.0.1 = 'a'\nmqtt = 'b'", "move it above"),
        ("[device_name]\n02:00:00:00:00:01 = 'a'", "a MAC in quotes"),
        ("device_name = '10.0.0.1=a; 10.0.0.1=b'", "both 'a' and 'b'"),
        ("device_name = '10.0.0.1=a, 10.0.0.2=b'", "put ';' between"),
        ("device_name = '10.0.0.0/8=a'", "is a network"),
        ("trusted_server = '192.168.100.256'", "not an address, a network or a MAC"),
        ("[mqtt]\nurl = 'a'", "section [mqtt]"),
        ("[[ignore]]\nport = 1\nmqtt = 'a'", "move it above"),
        ("[[ignore]]", "silence every alert"),
        ("[[ignore]]\nsrc = ''\nport = 80", "'src' is empty"),
        ("[[ignore]]\ndst = '10.0.0.1'", "did you mean 'dest'?"),
        ("ignore = ['10.0.0.256']", "not an address"),
        (f"[[ignore]]\nport = {list(range(1, 600))}\nclass = ['dos', 'scan']", "over 1000 rules"),
        pytest.param("a = " + "[" * 10_000, "not valid TOML", id="deep"),
        pytest.param("#" * 2**21, "limit of 1 MB", id="large"),
    ],
)
def test_a_mistake_is_named(load, content, words):
    with pytest.raises(EdgeIdsError, match=re.escape(words)):
        load(content)


@pytest.mark.parametrize(
    "content",
    [
        '[device_name]\n192.168.100.200 = "Tür, vorn"\n"02:00:00:00:00:0A" = "TV"',
        '[device-names]\n"Tür, vorn" = "192.168.100.200"\n02-00-00-00-00-0a = "TV"',
        'device_name = ["192.168.100.200=Tür, vorn", "0200.0000.000a = TV"]',
        'device_name = "192.168.100.200=Tür, vorn; 02000000000a=TV;"',
    ],
)
def test_device_names_reach_the_policy(load, content):
    expected = ((ip_network("192.168.100.200"), "Tür, vorn"), (bytes.fromhex("02000000000a"), "TV"))
    assert load(content).policy().device_names == expected


def test_trusted_servers_reach_the_policy(load):
    policy = load('trusted_server = "10.0.0.0/30, 02:00:00:00:00:0a"').policy()
    assert policy.trusted_servers == (ip_network("10.0.0.0/30"), bytes.fromhex("02000000000a"))


@pytest.mark.parametrize(
    "content",
    [
        "[[ignore]]\nport = 80\nuntil = 2027-03-01T17:00:00Z",
        "ignore = 'until=Mar 1, 2027 6pm +01:00, port=80'",
    ],
)
def test_a_rule_can_expire(load, content):
    assert load(content).ignore == (IgnoreRule(port=80, until=1_803_920_400_000),)


def test_a_misspelt_variable_is_named_and_a_foreign_one_is_not(load, monkeypatch):
    monkeypatch.setenv("EDGE_IDS_SERVICE_HOST", "10.0.0.1")
    load("")
    monkeypatch.setenv("EDGE_IDS_INTERFCE", "eth0")
    with pytest.raises(EdgeIdsError, match="did you mean EDGE_IDS_INTERFACE"):
        load("")


@pytest.mark.parametrize("url", ["mqtt://me:hunter2@host", "me:hunter2@host", "mqtt://me:hunter2/x@host"])
def test_a_password_in_the_url_is_refused_and_not_repeated(cli, url):
    assert "hunter2" not in cli("check", "--offline", "--mqtt", url, status=2).stderr


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("broker.lan", ("broker.lan", 1883, False, None)),
        ("broker.lan:8883", ("broker.lan", 8883, True, None)),
        ("MQTTS://me@[fd00::1]/", ("fd00::1", 8883, True, "me")),
    ],
)
def test_broker_urls(typed, expected):
    assert values.broker_url(typed) == values.BrokerUrl(*expected)


def test_a_bare_rule_is_a_host_or_a_mac_and_lists_multiply():
    assert rules("fd00::/8; AA-BB-CC-00-11-22 port=80,443") == (
        IgnoreRule(host=ip_network("fd00::/8")),
        *(IgnoreRule(mac=bytes.fromhex("aabbcc001122"), port=port) for port in (80, 443)),
    )


@given(
    st.recursive(
        st.text() | st.text("0123456789.:/=,[]~@ srcpot") | st.integers() | st.floats() | st.booleans(),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["src", "port", "class"]), inner),
        max_leaves=4,
    )
)
def test_any_value_is_parsed_or_refused(value):
    for name in OPTIONS:
        with suppress(ValueError):
            assert parse_setting(name, value) == parse_setting(name, value)


def test_every_line_of_the_example_works(load):
    settings = load(re.sub(r"(?m)^#(?=\S)", "", EXAMPLE.read_text()))
    assert (settings.interface, settings.mqtt.tls, len(settings.ignore)) == (("br0",), True, 1)


def test_the_manual_lists_every_setting():
    manual = (EXAMPLE.parents[1] / "docs/settings.md").read_text()
    assert [name for name in OPTIONS if f"| `{name}` |" not in manual] == []
