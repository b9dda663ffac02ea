"""What to ask oneself about an incident, in short. docs/responding.md has more."""

from edge_ids.incidents.classes import ANOMALY, BRUTEFORCE, C2, DDOS, DOS, EXFILTRATION, SCAN, SPOOFING
from edge_ids.response.targets import objection_to_block, objection_to_mute
from edge_ids.site.store.decisions import Decided
from edge_ids.site.store.history import StoredIncident

_BY_CLASS = {
    SCAN.name: "If the source is your own scanner or an app that looks for devices, mute it. "
    "A camera or plug has no reason to scan: block it and reset it.",
    BRUTEFORCE.name: "If the source is a client with an old password, give it the new one. "
    "If not, block it, and look in the target's log for a login that succeeded.",
    DOS.name: "If this is a backup or a test of yours, mute it. If not, block the sender. "
    "An address that may be forged says less about it than its MAC.",
    DDOS.name: "If these are your own devices reconnecting, mute it. Blocking forged sources does not help: "
    "close the port to the outside, or block the MAC that sends them.",
    SPOOFING.name: "If this MAC is a router or DHCP server of yours, add it to trusted_server. "
    "If not, it can read others' traffic: block it and unplug it.",
    C2.name: "If the server belongs to the device's maker, mute it. If not, block the device, reset it "
    "and change its passwords.",
    EXFILTRATION.name: "If the device is meant to send data there, mute it. If not, block the device, "
    "and take what it could reach as leaked.",
    ANOMALY.name: "If the device was updated or set up anew, mute it. If not, block it while you find out.",
}
_OTHER = "If this is harmless, mute it. If not, block its source."
_BACKGROUND = "Any port that is open to the Internet draws this. Close the ports that need not be open."


def advice(incident: StoredIncident) -> str:
    return _BACKGROUND if incident.background else _BY_CLASS.get(incident.attack_class, _OTHER)


def commands(incident: StoredIncident, decided: Decided) -> list[str]:
    mute, block = decided.mute_of(incident), decided.block_of(incident)
    verbs = {
        "mute": not (mute or objection_to_mute(incident)),
        "unmute": mute,
        "block": not (block or objection_to_block(incident)),
        "unblock": block,
    }
    return [f"edge-ids {verb} {incident.short_id}" for verb, is_possible in verbs.items() if is_possible]
