from typing import Any

import click

from edge_ids.cli.options import json_option, settings_options
from edge_ids.errors import EdgeIdsError
from edge_ids.outputs.eve import encode, timestamp
from edge_ids.report import text, words
from edge_ids.response.targets import require_host
from edge_ids.settings import Settings
from edge_ids.site.device import Device
from edge_ids.site.store import decisions, history, inventory
from edge_ids.site.store.database import opened
from edge_ids.site.vendors import vendor_of

_INCIDENTS_SHOWN = 20


@click.command()
@click.argument("typed", metavar="[DEVICE]", required=False)
@settings_options("state_dir")
@json_option
def command(typed: str | None, settings: Settings, as_json: bool) -> None:
    """List the site's devices, or show the names, habits and incidents of one: a MAC, address or name."""
    with opened(settings.state_dir) as database:
        devices = sorted(inventory.devices(database), key=words.device_order)
        if typed is not None:
            host = require_host(devices, typed)
            incidents = history.latest(database, host.incidents(), _INCIDENTS_SHOWN)[::-1]
            decided = decisions.decided(database)
    by_key = {each.key: each for each in devices}
    if typed is None:
        if as_json:
            click.echo(b"".join(encode(_outline(each)) + b"\n" for each in devices), nl=False)
        else:
            click.echo(text.device_table(devices) if devices else "No devices have been seen yet.")
    elif not host.device:
        raise EdgeIdsError(f"No device is known as {typed!r}; 'edge-ids devices' lists them.")
    elif as_json:
        more = {"contacts": _contacts(host.device, by_key), "incidents": incidents}
        click.echo(encode(_outline(host.device) | more))
    else:
        click.echo(text.device_summary(host.device, by_key))
        click.echo()
        click.echo(text.incident_table(incidents, decided) if incidents else "It took part in no incident.")


def _outline(device: Device) -> dict[str, Any]:
    services = {(each.protocol, each.port): each for each in device.contacts}
    return {
        "mac": device.mac,
        "addresses": device.addresses,
        "name": device.name,
        "vendor": vendor_of(device.mac),
        "first_seen": timestamp(device.first_seen),
        "last_seen": timestamp(device.last_seen),
        "router": device.router,
        "habits": device.habits,
        "services": [services[key].service for key in sorted(services)],
        "servers": sorted(
            {each.address if each.local else each.name or each.server for each in device.contacts}
        ),
    }


def _contacts(device: Device, devices: dict[str, Device]) -> list[dict[str, str]]:
    return [
        {
            "service": each.service,
            "server": words.server(each, devices),
            "address": each.address,
            "habit": words.standing(each),
            "first_seen": timestamp(each.first_seen),
            "last_seen": timestamp(each.last_seen),
        }
        for each in device.contacts
    ]
