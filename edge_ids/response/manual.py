"""Blocks that a person places and lifts. The firewall changes first, so a full disk does not prevent it."""

import os

from msgspec.structs import replace

from edge_ids.errors import EdgeIdsError
from edge_ids.response import firewall
from edge_ids.response.guard import Guard, spared_by
from edge_ids.response.targets import Host, blocks_of, find_host
from edge_ids.settings import Settings
from edge_ids.site.device import Device
from edge_ids.site.store import decisions, history, inventory
from edge_ids.site.store.database import STORE_FILE, opened
from edge_ids.site.store.decisions import MAX_BLOCKS, Block


def block(settings: Settings, typed: str, seconds: float, force: bool) -> list[Block]:
    was_set_up, guard = firewall.is_set_up(), Guard(spared_by(settings))
    with opened(settings.state_dir, create=True) as database:
        devices, standing = inventory.devices(database), decisions.blocks(database)
        blocks = blocks_of(database, [_as_the_kernel_knows(each, guard) for each in devices], typed, seconds)
    if not force:
        _require_no_objection(guard, [each for each in devices if each.router], blocks)
    if len(standing) + len(blocks) > MAX_BLOCKS:
        raise EdgeIdsError(f"{len(standing):,} hosts are blocked already; use the firewall itself for more.")
    firewall.place([*([] if was_set_up else standing), *blocks])
    try:
        with opened(settings.state_dir) as database:
            for each in blocks:
                decisions.add_block(database, each)
    except EdgeIdsError as error:
        raise EdgeIdsError(f"The block is in force, but will not outlast a restart. {error}") from error
    return blocks


def listed(settings: Settings) -> list[tuple[Block, bool]]:
    """Each block, and whether the firewall has it."""
    stored = []
    if os.path.lexists(settings.state_dir / STORE_FILE) or not os.access(settings.state_dir, os.X_OK):
        with opened(settings.state_dir) as database:
            stored = decisions.blocks(database)
    try:
        in_force = {each.host: each for each in firewall.in_force()}
    except EdgeIdsError:  # only root may ask the kernel
        return [(each, True) for each in stored]
    return [
        (each, host in in_force) for host, each in (in_force | {each.host: each for each in stored}).items()
    ]


def _as_the_kernel_knows(device: Device, guard: Guard) -> Device:
    """It knows a router before the traffic has shown it."""
    return replace(device, router=True) if device.mac and guard.passes_on(device.mac) else device


def _require_no_objection(guard: Guard, routers: list[Device], blocks: list[Block]) -> None:
    """A bridge may have no route, so that only the traffic shows which device is the router."""
    for each in blocks:
        is_router = any(router.key == each.mac or each.address in router.addresses for router in routers)
        if objection := guard.objection(each) or (is_router and f"{each.host} acts as a router"):
            raise EdgeIdsError(f"{objection}, so it is not blocked; add --force if you are sure.")


def unblock(settings: Settings, typed: str) -> list[Block]:
    with opened(settings.state_dir) as database:
        host, incident = find_host(inventory.devices(database), typed), history.matching(database, typed)
    blocks = [
        each
        for each, _ in listed(settings)
        if (host and _cuts_off(each, host))
        or (each.name and each.name.casefold() == typed.strip().casefold())
        or (incident and each.covers(incident.src_ip, incident.src_mac))
    ]
    if not blocks:
        raise EdgeIdsError(f"{typed!r} is not blocked; 'edge-ids block' lists what is.")
    if firewall.is_set_up():  # a new, empty table would hide from the daemon that the others were lost
        firewall.lift(blocks)
    try:
        with opened(settings.state_dir) as database:
            decisions.remove_blocks(database, blocks)
    except EdgeIdsError as error:
        raise EdgeIdsError(f"The block is lifted, but a restart may bring it back. {error}") from error
    return blocks


def _cuts_off(block: Block, host: Host) -> bool:
    device = host.device
    macs = {host.mac, device and device.mac} - {None}
    addresses = {host.address} if host.address else set(device.addresses if device else ())
    return block.mac in macs or block.address in addresses


def unblock_all(settings: Settings) -> None:
    firewall.empty()
    if os.path.lexists(settings.state_dir / STORE_FILE):
        with opened(settings.state_dir) as database:
            decisions.remove_blocks(database, decisions.blocks(database))
