"""Edge-IIoTset: Wireshark's fields. A row is a packet, so no column is a flow's feature."""

from selection.data.datasets.benchmark import Benchmark
from selection.data.tables.leaks import FREE_TEXT, SECOND_LABEL

_CONTENTS = "http_file_data http_request_full_uri http_request_uri_query tcp_options tcp_payload mqtt_msg"

EDGE_IIOTSET = Benchmark(
    title="Edge-IIoTset",
    credit="Edge-IIoTset: Ferrag and others.",
    terms="See the publisher's page, and cite the paper.",
    home_page="https://www.kaggle.com/datasets/mohamedamineferrag/edgeiiotset-cyber-security-dataset-of-iot-iiot",
    marks=("tcp_flags", "tcp_connection_syn", "mqtt_len"),
    not_features={"attack_label": SECOND_LABEL} | dict.fromkeys(_CONTENTS.split(), FREE_TEXT),
    label_columns=("attack_type", "attack_label"),
    class_of_file=lambda part: part.inner_path.name.split(".")[0].removesuffix("_attack"),
)
