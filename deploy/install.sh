#!/bin/sh
# Installs, upgrades or removes the edge-ids service on Debian or 64-bit Raspberry Pi OS.
set -eu
umask 022

PREFIX=/opt/edge-ids
CONFIG=/etc/edge-ids/config.toml
NOTIFY=/etc/edge-ids/notify
UNITS=/etc/systemd/system
COMMAND=/usr/local/bin/edge-ids
LOGROTATE=/etc/logrotate.d/edge-ids
# In the order in which they start.
STARTED='edge-ids-block.socket edge-ids.service edge-ids-notify.service'
# What nfstream and onnxruntime ask for, but never load on a gateway.
UNUSED='pandas tzdata pytz psutil protobuf flatbuffers sympy mpmath coloredlogs humanfriendly setuptools pip'
checkout=$(cd "$(dirname "$0")/.." && pwd)

usage() {
    cat <<END
Usage: sudo $0 [--interface NAME]... [--mqtt URL] [--wheels DIR]
       sudo $0 --remove [--purge]

Installs edge-ids from this checkout, or upgrades it. Settings and state are kept.
If $NOTIFY holds Apprise URLs, it also sets up notifications.

  --interface NAME  What to watch. Needed the first time.
  --mqtt URL        The broker, the first time.
  --wheels DIR      Use no network. Fill DIR with: pip wheel '.[notify]' -w DIR
  --remove          Remove the service and the program.
  --purge           With --remove: also delete settings, state, logs and the user.
END
}

fail() {
    echo "Error: $1" >&2
    exit "${2:-1}"
}

read_arguments() {
    interfaces='' broker='' wheels='' remove='' purge=''
    while [ $# -gt 0 ]; do
        case $1 in
            --interface=* | --mqtt=* | --wheels=*)
                pair=$1
                shift
                set -- "${pair%%=*}" "${pair#*=}" "$@"
                continue
                ;;
            --interface | --mqtt | --wheels)
                [ -n "${2:-}" ] || fail "$1 needs a value; see --help." 2
                case $1 in
                    --interface) require_plain "$1" "$2"; interfaces="${interfaces:+$interfaces, }\"$2\"" ;;
                    --mqtt) require_plain "$1" "$2"; broker=$2 ;;
                    --wheels) wheels=$2 ;;
                esac
                shift
                ;;
            --remove) remove=yes ;;
            --purge) purge=yes ;;
            -h | --help) usage; exit ;;
            *) fail "Unknown argument $1; see --help." 2 ;;
        esac
        shift
    done
    [ -z "$purge" ] || [ -n "$remove" ] || fail "--purge goes with --remove." 2
}

# The value goes into TOML by way of sed.
require_plain() {
    case $2 in
        *[!]A-Za-z0-9_.:/@[-]*) fail "The value of $1 holds an unusual character; put it in $CONFIG instead." 2 ;;
    esac
}

require_suitable_system() {
    python3 -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' ||
        fail "edge-ids needs Python 3.11 to 3.14, and python3 is $(python3 -V 2>&1); use Debian 12 or 13."
    python3 -c 'import sys; sys.exit(sys.maxsize < 2**32)' ||
        fail "nfstream and onnxruntime have no 32-bit builds; use a 64-bit system."
    python3 -c 'import ensurepip' 2>/dev/null || fail "Python's venv is missing; run: apt install python3-venv"
    [ -e "$CONFIG" ] || [ -n "$interfaces" ] || fail "Say what to watch with --interface NAME." 2
}

build_release() {
    extra=''
    [ ! -e "$NOTIFY" ] || extra='[notify]'
    set -- "$checkout$extra"
    if [ -n "$wheels" ]; then
        wheel=$(find "$wheels/" -maxdepth 1 -name 'edge_ids-*.whl' | sort -V | tail -n 1)
        [ -n "$wheel" ] || fail "$wheels holds no wheel of edge-ids; fill it with: pip wheel '.[notify]' -w $wheels"
        set -- --no-index --find-links "$wheels" "$wheel$extra"
    fi
    python3 -m venv "$release"
    "$release/bin/pip" install --quiet --no-cache-dir --no-compile --disable-pip-version-check "$@" ||
        fail "pip could not install edge-ids; see its message above."
    trim_release
    install -m 644 "$checkout"/systemd/*.service "$checkout"/systemd/*.socket "$release/"
    [ -n "$extra" ] || rm "$release/edge-ids-notify.service"
}

trim_release() {
    # shellcheck disable=SC2086 # a list of names
    "$release/bin/pip" uninstall --quiet --quiet --yes $UNUSED
    packages=$(echo "$release"/lib/python3*/site-packages)
    # The library for C programs, and the tools that make models.
    rm -rf "$packages"/onnxruntime/capi/libonnxruntime.so* "$packages/onnxruntime/transformers" \
        "$packages/onnxruntime/quantization" "$packages/onnxruntime/tools"
    find "$packages/numpy" -type d -name tests -prune -exec rm -rf {} +
    # The service cannot write here, and would compile each module at each start.
    "$release/bin/python" -m compileall -qq -j 0 "$packages" || true
}

prepare_system() {
    install -D -m 644 "$checkout/systemd/edge-ids.sysusers" /etc/sysusers.d/edge-ids.conf
    systemd-sysusers /etc/sysusers.d/edge-ids.conf
    install -d -m 750 -o edge-ids -g edge-ids /var/log/edge-ids
    [ -e "$LOGROTATE" ] || install -D -m 644 "$checkout/deploy/logrotate.conf" "$LOGROTATE"
    [ ! -e "$NOTIFY" ] || chmod 600 "$NOTIFY"
    if [ -e "$CONFIG" ]; then
        [ -z "$interfaces$broker" ] || echo "Keeping $CONFIG as it is; --interface and --mqtt are not applied."
        return
    fi
    new_config=yes
    mkdir -p "$(dirname "$CONFIG")"
    sed -e "s|^#interface = .*|interface = [$interfaces]|" \
        -e "${broker:+s|^#mqtt = .*|mqtt = \"$broker\"|}" "$checkout/deploy/config.toml" >"$CONFIG"
}

# Releases differ in their units. Those that this one lacks are stopped and removed.
drop_units_missing_in() {
    for unit in $STARTED edge-ids-block@.service; do
        [ -e "$UNITS/$unit" ] && [ ! -e "$1/$unit" ] || continue
        [ "$unit" = edge-ids-block@.service ] || systemctl disable --quiet --now "$unit"
        rm "$UNITS/$unit"
    done
}

activate() {
    drop_units_missing_in "$1" &&
        ln -sfn "$1" "$PREFIX/next" && mv -T "$PREFIX/next" "$PREFIX/current" &&
        find "$1" -maxdepth 1 -name 'edge-ids*' -exec install -m 644 -t "$UNITS" {} + &&
        systemctl daemon-reload || return
    for unit in $STARTED; do
        [ ! -e "$1/$unit" ] || systemctl restart "$unit" || return
    done
}

stays_up() {
    started=$(systemctl show --property MainPID --value edge-ids)
    sleep 5
    "$release/bin/edge-ids" status --config "$CONFIG" --json 2>/dev/null | grep -q "\"pid\": *$started,"
}

# Runs on every exit but a successful one, so that an interrupted upgrade is undone too.
roll_back() {
    trap '' INT TERM HUP
    if [ "$(readlink "$PREFIX/current")" = "$release" ]; then
        journalctl --unit edge-ids --lines 15 --no-pager >&2 || true
        if [ -z "$previous" ]; then
            remove_service
        elif ! activate "$previous"; then
            echo "The earlier version does not start either; see: journalctl -u edge-ids" >&2
        fi
    fi
    rm -rf "$release"
    [ -z "$new_config" ] || rm -f "$CONFIG"
    [ -z "$previous" ] || echo "The earlier version stays installed." >&2
}

install_or_upgrade() {
    require_suitable_system
    mkdir -p "$PREFIX/releases"
    previous=$(readlink "$PREFIX/current" || true)
    release=$(mktemp -d "$PREFIX/releases/$(date +%Y%m%d)-XXXX")
    chmod 755 "$release"
    new_config=''
    trap roll_back EXIT
    trap 'exit 1' INT TERM HUP

    echo "Installing into $release"
    build_release
    prepare_system
    # A broker that is away must not block an upgrade; nor must a known interface that is unplugged.
    late=--wait-for-interface
    [ -z "$new_config" ] || late=--no-wait-for-interface
    "$release/bin/edge-ids" check --config "$CONFIG" --offline $late || fail "The new version failed its check."
    { activate "$release" && stays_up; } || fail "The new version did not stay up."
    trap - EXIT

    for unit in $STARTED; do
        [ ! -e "$UNITS/$unit" ] || systemctl enable --quiet "$unit"
    done
    mkdir -p "$(dirname "$COMMAND")"
    ln -sfn "$PREFIX/current/bin/edge-ids" "$COMMAND"
    for old in "$PREFIX"/releases/*; do
        [ "$old" = "$release" ] || rm -rf "$old"
    done
    echo "edge-ids is running. Settings: $CONFIG. Health: sudo edge-ids status"
    [ ! -e "$NOTIFY" ] || systemctl is-active --quiet edge-ids-notify ||
        echo "Notifications are not working; see: journalctl -u edge-ids-notify" >&2
    command -v nft >/dev/null || echo "To block hosts, run: apt install nftables"
}

remove_service() {
    drop_units_missing_in /nonexistent
    rm -rf "$COMMAND" "$PREFIX"
    systemctl daemon-reload
    systemctl reset-failed 'edge-ids*' 2>/dev/null || true
    # Or hosts would stay cut off, with no command left to say so.
    for family in inet bridge arp; do
        nft delete table $family edge_ids 2>/dev/null || true
    done
}

remove_everything_asked() {
    remove_service
    if [ -z "$purge" ]; then
        echo "Removed. /etc/edge-ids, /var/lib/edge-ids and /var/log/edge-ids are kept."
        return
    fi
    rm -rf /etc/edge-ids /var/lib/edge-ids /var/log/edge-ids /var/lib/edge-ids-notify /var/lib/private/edge-ids-notify \
        "$UNITS"/edge-ids*.d "$LOGROTATE" /etc/sysusers.d/edge-ids.conf
    ! getent passwd edge-ids >/dev/null || userdel edge-ids
    echo "Removed, with settings, state and logs."
}

read_arguments "$@"
[ "$(id -u)" = 0 ] || fail "This needs root; run it with sudo."
[ -d /run/systemd/system ] || fail "systemd is not running here; start 'edge-ids run' by other means."
exec 9>/run/edge-ids-install.lock
flock --nonblock 9 || fail "Another installation is under way; wait for it."
if [ -n "$remove" ]; then remove_everything_asked; else install_or_upgrade; fi
