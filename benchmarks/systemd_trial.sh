#!/bin/sh
# Runs the installer and the real units in a container with no network: install, upgrade from the first
# release, reload, alert, notification, blocking, watchdog restart, rollbacks and removal.
# Needs root and systemd-nspawn. ROOT is copied, not changed. OLD is a checkout of commit 01cd052.
#
#   debootstrap --variant=minbase \
#       --include=systemd,systemd-sysv,dbus,python3,python3-venv,iproute2,nftables,mosquitto,mosquitto-clients \
#       bookworm ROOT
#   pip wheel '.[notify]' hatchling -w WHEELS
#   benchmarks/systemd_trial.sh ROOT WHEELS OLD
set -eu

boot_container() {
    checkout=$(cd "$(dirname "$0")/.." && pwd)
    root=$(mktemp -d)
    trap 'rm -rf "$root"' EXIT
    cp -a "$1/." "$root"
    cp -a "$2" "$root/wheels"
    mkdir "$root/checkout" "$root/old"
    (cd "$3" && cp -a deploy edge_ids selection systemd pyproject.toml README.md "$root/old")
    (cd "$checkout" && cp -a benchmarks deploy edge_ids selection systemd pyproject.toml README.md "$root/checkout")
    cat >"$root/etc/systemd/system/trial.service" <<END
[Unit]
After=mosquitto.service dbus.service
SuccessAction=poweroff
FailureAction=poweroff
[Service]
ExecStart=/checkout/benchmarks/systemd_trial.sh --inside
StandardOutput=file:/trial.log
END
    ln -s ../trial.service "$root/etc/systemd/system/multi-user.target.wants/"
    timeout 900 systemd-nspawn --directory="$root" --machine=trial --private-network --register=no --keep-unit \
        --link-journal=no --console=pipe --boot </dev/null >/dev/null 2>&1 || true
    cat "$root/trial.log"
    grep -q '^PASSED' "$root/trial.log"
}

eventually() {
    for _ in $(seq 60); do
        if sh -c "$1" >/dev/null 2>&1; then return; fi
        sleep 1
    done
    echo "Never true: $1"
    return 1
}

main_pid() { systemctl show --property MainPID --value edge-ids; }

# A copy of the wheels in which one module of edge-ids fails when it is imported.
broken_wheels() {
    cp -a /wheels "/wheels-$1"
    python3 -W ignore -c 'import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "a") as wheel: wheel.writestr(sys.argv[2], "raise SystemExit(3)")' \
        "/wheels-$1"/edge_ids-*.whl "edge_ids/daemon/$1.py"
    echo "/wheels-$1"
}

on_peer() { ip netns exec peer python3 -c "import socket; $1"; }
scan() { on_peer "[socket.socket().connect_ex(('10.77.0.1', port)) for port in range($1, $1 + 1000)]"; }
peer_is_served() { on_peer "socket.create_connection(('10.77.0.1', 8080), 2)" 2>/dev/null; }

# Takes notifications, and refuses every login.
serve_http() {
    python3 -u -c 'from http.server import *
class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        print(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()
    def do_GET(self):
        self.send_error(401)
ThreadingHTTPServer(("", 8080), Handler).serve_forever()' >/notifications 2>/dev/null &
}

trial() {
    trap 'journalctl --unit "edge-ids*" --no-pager | tail -n 60' EXIT
    export PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels
    install=/checkout/deploy/install.sh
    config=/etc/edge-ids/config.toml
    ip netns add peer
    ip link add lan0 type veth peer name lan0 netns peer
    ip address add 10.77.0.1/24 dev lan0 && ip link set lan0 up
    ip -n peer address add 10.77.0.2/24 dev lan0 && ip -n peer link set lan0 up
    mosquitto_sub -h 127.0.0.1 -t 'edge-ids/#' -v >/messages &
    serve_http

    echo "== a first install that fails leaves no service and no settings"
    if $install --wheels /wheels --interface lna0; then return 1; fi
    test ! -e $config

    echo "== install, offline"
    $install --wheels /wheels --interface lan0 --mqtt mqtt://127.0.0.1
    eventually "grep -q 'status online' /messages"
    test "$(stat -c %U "/proc/$(main_pid)")" = edge-ids
    grep -E '^CapEff:\s+0+2000$' "/proc/$(main_pid)/status"
    du -sh /opt/edge-ids
    $install --remove --purge

    echo "== the first release, and a rollback to it"
    /old/deploy/install.sh --interface lan0 --mqtt mqtt://127.0.0.1
    du -sh /opt/edge-ids
    if $install --wheels "$(broken_wheels service)" 2>/dev/null; then return 1; fi
    test "$(echo /etc/systemd/system/edge-ids*)" = /etc/systemd/system/edge-ids.service
    eventually "edge-ids status"

    echo "== upgrade from it, from the checkout and with notifications"
    touch /var/lib/edge-ids/kept
    echo 'json://127.0.0.1:8080/' >/etc/edge-ids/notify
    $install
    working=$(readlink /opt/edge-ids/current)
    du -sh /opt/edge-ids
    eventually "journalctl --unit edge-ids-notify | grep -q Watching"

    echo "== reload"
    pid=$(main_pid)
    echo 'sensitivity = "loud"' >>$config
    if systemctl reload edge-ids; then return 1; fi
    sed -i '$d' $config
    printf 'eve_file = "/var/log/edge-ids/eve.json"\nauto_block = ["bruteforce"]\n' >>$config
    systemctl reload edge-ids
    test "$(main_pid)" = "$pid" -a -e /var/log/edge-ids/eve.json

    echo "== alert, notification, history and page"
    scan 1
    eventually "grep -q 'alerts/scan .*10.77.0.2' /messages && grep -q 10.77.0.2 /var/log/edge-ids/eve.json"
    eventually "grep -q 10.77.0.2 /notifications && edge-ids incidents | grep -q scan"
    id=$(edge-ids incidents --class scan | tail -n 1 | cut -c 1-8)
    edge-ids incidents "$id" --pcap /tmp/scan.pcap
    edge-ids mute "$id"
    edge-ids report --out /tmp/report.html
    runuser -u nobody -g edge-ids -- edge-ids devices
    runuser -u nobody -- edge-ids devices 2>&1 | grep 'use sudo'

    echo "== automatic block, by the blocker's unit"
    peer_is_served
    on_peer "
import contextlib, time
with contextlib.suppress(OSError):
    for number in range(100):
        with socket.create_connection(('10.77.0.1', 8080), 2) as login:
            login.sendall(b'GET / HTTP/1.1\r\nAuthorization: Basic YTp%d\r\n\r\n' % number)
            login.recv(999)
        time.sleep(0.1)"
    eventually "grep -q 'alerts/bruteforce .*\"action\":\"blocked\"' /messages"
    if peer_is_served; then return 1; fi
    edge-ids block
    edge-ids status

    echo "== watchdog restart, with the password as a credential and an emptied firewall"
    mkdir /etc/systemd/system/edge-ids.service.d
    (umask 077 && echo word >/etc/edge-ids/mqtt-password)
    printf '[Service]\nLoadCredential=mqtt-password:/etc/edge-ids/mqtt-password\n' \
        >/etc/systemd/system/edge-ids.service.d/password.conf
    echo 'mqtt_username = "trial"' >>$config
    systemctl daemon-reload
    kill -STOP "$pid"
    nft flush ruleset
    sleep 50
    eventually "edge-ids status --json | grep '\"healthy\": *true' | grep -qv '\"pid\": *$pid,'"
    journalctl --unit edge-ids | grep 'Watchdog timeout'
    eventually "nft list table inet edge_ids | grep -q 10.77.0.2"
    eventually "edge-ids incidents --class bruteforce | grep -q ended"
    test -z "$(find /var/lib/edge-ids ! -name kept \( ! -user edge-ids -o -perm /o=rwx \))"

    echo "== rollback from a version that fails its check"
    if $install --wheels "$(broken_wheels checks)"; then return 1; fi
    test "$(echo /opt/edge-ids/releases/*)" = "$working"
    eventually "edge-ids status"

    echo "== removal"
    journalctl --unit 'edge-ids*' --no-pager --output cat | tail -n 30
    $install --remove
    test ! -e /opt/edge-ids -a -e /var/lib/edge-ids/kept -a -e $config
    test -z "$(nft list ruleset)$(systemctl list-unit-files --no-legend 'edge-ids*')"
    peer_is_served
    eventually "grep status /messages | tail -n 1 | grep -q offline"
    $install --remove --purge
    test -z "$(find /etc /var/lib /var/log /run -name 'edge-ids*' ! -name '*.lock' ! -path '/run/systemd/*')"
    for unit in /checkout/systemd/*.service; do
        systemd-analyze security --offline=true "$unit" | tail -n 1
    done
    trap - EXIT
    echo PASSED
}

if [ "${1:?Give ROOT, WHEELS and OLD}" = --inside ]; then trial; else boot_container "$@"; fi
