"""Who made a device, by the IEEE's list of MAC prefixes that comes with aiooui."""

_LOCALLY_ASSIGNED = 2  # a bit of the first byte, set in the random MACs of phones and containers


def is_random(mac: str | None) -> bool:
    return bool(mac and int(mac[:2], 16) & _LOCALLY_ASSIGNED)


def vendor_of(mac: str | None) -> str | None:
    if not mac or is_random(mac):
        return None

    import asyncio

    import aiooui

    if not aiooui.is_loaded():
        asyncio.run(aiooui.async_load())
    return aiooui.get_vendor(mac)
