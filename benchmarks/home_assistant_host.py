"""Runs Home Assistant's core for `benchmarks.home_assistant`, in Home Assistant's own Python.

It prints a JSON line for each change of state and each notification. `hass` itself would also load
the web server and analytics.
"""

import asyncio
import json
import logging
import signal
import sys

from homeassistant import auth, bootstrap, config, config_entries, core, loader
from homeassistant.components import persistent_notification
from homeassistant.setup import async_setup_component


def tell(**facts):
    print(json.dumps(facts, default=str), flush=True)


@core.callback
def state_changed(event):
    if state := event.data["new_state"]:
        tell(entity=state.entity_id, state=state.state, attributes=dict(state.attributes))


@core.callback
def notified(change, notifications):
    for each in notifications.values():
        tell(title=each["title"], message=each["message"])


def broker_entry(address):
    return config_entries.ConfigEntry(
        domain="mqtt",
        title="broker",
        version=2,
        minor_version=1,
        data={"broker": address, "port": 1883, "protocol": "5"},
        options={},
        source="user",
        unique_id=None,
        discovery_keys={},
        subentries_data=None,
    )


async def main(folder, address):
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    settings = await config.async_hass_config_yaml(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, settings)
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    hass.config.components.update({"http", "file_upload"})
    hass.bus.async_listen("state_changed", state_changed)
    persistent_notification.async_register_callback(hass, notified)
    for name in ("homeassistant", "persistent_notification", "input_text", "mqtt"):
        assert await async_setup_component(hass, name, settings), name
    if not hass.config_entries.async_entries("mqtt"):
        await hass.config_entries.async_add(broker_entry(address))
    assert await async_setup_component(hass, "automation", settings)
    await hass.async_start()
    stopping = asyncio.Event()
    hass.loop.add_signal_handler(signal.SIGTERM, stopping.set)
    await stopping.wait()
    await hass.async_stop()


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)
    asyncio.run(main(*sys.argv[1:]))
