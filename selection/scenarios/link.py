"""ARP and DHCP between the hosts of a site."""

from collections.abc import Sequence

from dpkt import dhcp

from edge_ids.decode.packets import UDP
from selection.scenarios import messages
from selection.scenarios.pcap import NOT_IP
from selection.scenarios.site import BROADCAST, Scene
from selection.scenarios.traffic import Values


def send_arp(site: Scene, times: Values, sender: int, receiver: int, texts: Sequence[bytes]) -> None:
    site.add_texts(texts, time=times, src=sender, dst=receiver, protocol=NOT_IP)


def ask_for_neighbour(site: Scene, time: float, asker: int, host: int) -> None:
    send_arp(site, time, asker, BROADCAST, [messages.arp_request(site.mac(asker), asker, host)])
    send_arp(
        site, time + 0.001, host, asker, [messages.arp_reply(site.mac(host), host, site.mac(asker), asker)]
    )


def take_lease(site: Scene, time: float, client: int, name: str = "", server: int | None = None) -> None:
    for asked, answered in ((dhcp.DHCPDISCOVER, dhcp.DHCPOFFER), (dhcp.DHCPREQUEST, dhcp.DHCPACK)):
        request = messages.dhcp_from_client(asked, site.mac(client), name)
        site.add_texts(
            [request], time=time, src_link=client, dst=BROADCAST, protocol=UDP, src_port=68, dst_port=67
        )
        offer_lease(site, time + 0.01, client, server or site.gateway, answered)
        time += 0.02


def offer_lease(site: Scene, time: float, client: int, server: int, kind: int) -> None:
    answer = messages.dhcp_from_server(kind, site.mac(client), client, server)
    site.add_texts([answer], time=time, src=server, dst=client, protocol=UDP, src_port=67, dst_port=68)
