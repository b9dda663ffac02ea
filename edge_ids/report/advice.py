"""What to ask oneself about an incident, in short. docs/responding.md has more."""

from edge_ids.incidents.classes import ANOMALY, BRUTEFORCE, C2, DDOS, DOS, EXFILTRATION, SCAN, SPOOFING
from edge_ids.site.store.history import StoredIncident

_BY_CLASS = {
    SCAN.name: "If the source is your own scanner or an app that looks for devices, {mute}. "
    "A camera or plug has no reason to scan: {block}, and reset it.",
    BRUTEFORCE.name: "If the source is a client with an old password, give it the new one. "
    "If not, {block}, and look in the target's log for a login that succeeded.",
    DOS.name: "If this is a backup or a test of yours, {mute}. If not, find the sender by its MAC, "
    "as a flood's address is easily forged, and block that.",
    DDOS.name: "If these are your own devices reconnecting, {mute}. Blocking forged sources does not help: "
    "close the port to the outside, or block the MAC that sends them.",
    SPOOFING.name: "If this MAC is a router or DHCP server of yours, add it to trusted_server. "
    "If not, it can read others' traffic: {block}, and unplug it.",
    C2.name: "If the server belongs to the device's maker, {mute}. If not, {block}, reset the device "
    "and change its passwords.",
    EXFILTRATION.name: "If the device is meant to send data there, {mute}. If not, {block}, "
    "and take what it could reach as leaked.",
    ANOMALY.name: "If the device was updated or set up anew, {mute}. If not, {block} while you find out.",
}
_OTHER = "If this is harmless, {mute}. If not, {block}."
_BACKGROUND = "Any port that is open to the Internet draws this. Close the ports that need not be open."


def advice(incident: StoredIncident) -> str:
    text = _BACKGROUND if incident.background else _BY_CLASS.get(incident.attack_class, _OTHER)
    return text.format(
        mute=f"run 'edge-ids mute {incident.short_id}'", block=f"run 'edge-ids block {incident.short_id}'"
    )
