"""Scans and sweeps, and honest programs that reach for many ports or hosts."""

from benchmarks.site import services
from benchmarks.site.lab import Attack, Lab, repeat, situation
from benchmarks.site.network import bracketed
from benchmarks.site.services import PASSWORD, USER, VENDOR


def nmap(site: Lab, arguments: str) -> str:
    return f"nmap -n {'-6' * (site.version == 6)} {arguments}"


def everyone(site: Lab) -> str:
    return site.lan("0/120" if site.version == 6 else "0/24")


@situation(4, 6)
def syn_scan(site: Lab) -> Attack:
    """nmap's default scan of the server"""
    site.laptop.run(nmap(site, site.server.ip), "1883/tcp|80/tcp +open")
    return site.by_laptop("scan")


@situation(4)
def polite_scan(site: Lab) -> Attack:
    """nmap -T2, connecting to 60 ports"""
    site.laptop.run(nmap(site, f"-sT -T2 --top-ports 60 {site.server.ip}"), "80/tcp +open")
    return site.by_laptop("scan")


@situation(4, 6)
def udp_scan(site: Lab) -> Attack:
    """nmap of 40 UDP ports, whose refusals the kernel rations"""
    site.laptop.run(nmap(site, f"-sU --max-retries 1 --top-ports 40 {site.server.ip}"), "1 host up")
    return site.by_laptop("scan")


@situation(4)
def fingerprinting(site: Lab) -> Attack:
    """nmap of 100 ports, with versions and operating system"""
    services.ssh(site.server)
    site.laptop.run(nmap(site, f"-F -O -sV --version-light {site.server.ip}"), "nginx")
    return site.by_laptop("scan")


@situation(4)
def xmas_scan(site: Lab) -> Attack:
    """nmap with FIN, PSH and URG, in fragments"""
    site.laptop.run(nmap(site, f"-sX -f -F {site.server.ip}"), "open.filtered")
    return site.by_laptop("scan")


@situation(4, 6)
def firewalled_scan_from_outside(site: Lab) -> Attack:
    """nmap from the internet, of a server that drops all but port 443"""
    scanner = site.outsider(66)
    family = "ip6" if site.version == 6 else "ip"
    site.server.do(
        "nft 'add table inet wall; add chain inet wall in { type filter hook input priority 0; };"
        f"add rule inet wall in {family} saddr {scanner.ip} tcp dport != 443 drop'"
    )
    scanner.run(nmap(site, f"-Pn -F {site.server.ip}"), "443/tcp +open")
    return Attack("scan", scanner.addresses, site.server.addresses)


@situation(4)
def arp_sweep(site: Lab) -> Attack:
    """arp-scan of the LAN"""
    site.laptop.run("arp-scan --interface eth0 --localnet --quiet", r"[6-9] responded")
    return site.by_laptop("scan", everyone(site))


@situation(6)
def neighbour_sweep(site: Lab) -> Attack:
    """nmap -sn of 256 IPv6 addresses on the LAN"""
    site.laptop.run(nmap(site, f"-sn {everyone(site)}"), r"[6-9] hosts up")
    return site.by_laptop("scan", everyone(site))


@situation(4, 6)
def ping_sweep(site: Lab) -> Attack:
    """fping of 80 routed hosts, which all answer"""
    site.laptop.run(f"fping $(seq -f {site.cloud('%g')} 80)", "is alive", 70)
    return site.by_laptop("scan", site.cloud("0/120" if site.version == 6 else "0/24"))


@situation(4)
def telnet_sweep_of_the_internet(site: Lab) -> Attack:
    """a device tries ports 23 and 2323 of 200 silent hosts"""
    site.laptop.run(
        nmap(site, f"-Pn -p 23,2323 --max-retries 0 --min-rate 40 {site.dead('1-200')}"), "200 hosts"
    )
    return site.by_laptop("scan", site.dead("0/24"))


@situation(4, 6)
def traceroute(site: Lab) -> None:
    """traceroute by UDP, ICMP and TCP, to a server and to a silent address"""
    for way in ("", "-I", "-T"):
        site.laptop.run(
            f"traceroute -n {way} {site.cloud(10)}; traceroute -n -w 1 {way} {site.dead(9)}", r"^30 +\*"
        )


@situation(4)
def uptime_monitor(site: Lab) -> None:
    """a monitor pings 20 hosts, some switched off, and checks 8 ports of the server, every 10 s"""
    ports = f"for port in 21 22 25 80 443 1883 8081 8883; do : </dev/tcp/{site.server.ip}/$port; done"
    site.laptop.run(repeat(5, f"fping -r1 $(seq -f {site.lan('%g')} 10 29); {ports}", 10), "is alive", 25)


@situation(4, 6)
def passive_ftp_of_many_files(site: Lab) -> None:
    """one FTP login fetches 120 files, each on a new port"""
    services.ftp(site.server)
    site.server.do("for n in $(seq 120); do seq $((n * 9)) > home/$n; done")
    url = f"ftp://{site.server.url}/[1-120]"
    site.laptop.run(
        f"curl -su {USER}:{PASSWORD} --rate 10/s -w '%{{http_code}}\\n' -o '/tmp/#1' '{url}'", "226", 120
    )


@situation(4, 6)
def browsing_many_servers(site: Lab) -> None:
    """three pages load, each from 40 web servers at once"""
    urls = " ".join(f"-o /dev/null https://{bracketed(site.cloud(number))}/" for number in range(100, 140))
    site.laptop.run(repeat(3, f"curl -skZ -w '%{{http_code}}\\n' {urls}", 6), "200", 120)


@situation(4)
def torrent_with_absent_peers(site: Lab) -> None:
    """aria2 gets 90 peers from a tracker: a third silent, a third refusing, a third hanging up"""
    peers = [(site.dead(n), 20_000 + 331 * n) for n in range(1, 31)]
    peers += [(site.cloud(n), 6881 if n % 2 else 9000 + 517 * n) for n in range(20, 80)]
    listed = "".join(f"d2:ip{len(ip)}:{ip}4:porti{port}ee" for ip, port in peers)
    site.server.do(f"printf d8:intervali60e5:peersl{listed}ee > www/announce")
    site.internet.serve("socat TCP-LISTEN:6881,fork,reuseaddr SYSTEM:'head -c 20 >/dev/null'", 6881)
    magnet = f"magnet:?xt=urn:btih:{'5a' * 20}&tr=http://tracker.{VENDOR}/announce"
    site.laptop.run(
        f"aria2c --enable-dht=false --stop=50 --log=- --log-level=info '{magnet}'", "Connecting to", 40
    )


@situation(4)
def reverse_lookups(site: Lab) -> None:
    """a dashboard looks up the name of every address of the LAN, and of 100 IPv6 ones"""
    names = f"$(seq -f '-x {site.lan('%g')}' 254) $(seq -f '-x 2001:db8:113::%g' 100)"
    site.laptop.run(f"dig {names}", "NXDOMAIN", 300)
