"""CICIoT2023: means over windows of 10 or 100 packets, which are not flows, in a few files a class."""

import re

from selection.data.datasets.benchmark import Benchmark

CICIOT2023 = Benchmark(
    title="CICIoT2023",
    credit="CICIoT2023, Canadian Institute for Cybersecurity.",
    terms="See the publisher's page, and cite the paper.",
    home_page="https://www.unb.ca/cic/datasets/iotdataset-2023.html",
    marks=("header_length", "protocol_type", "syn_flag_number", "tot_sum"),
    # DDoS-ICMP_Flood12.pcap.csv is a part of DDoS-ICMP_Flood, and DDoS-HTTP_Flood-.pcap.csv has a stray dash.
    class_of_file=lambda part: re.sub(r"[-_ ]*\d*$", "", part.inner_path.name.split(".")[0]),
)
