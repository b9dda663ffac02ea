"""Whether the kernel enforces the unit's MemoryMax. Raspberry Pi OS boots with that turned off."""

from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
WARNING = (
    "the unit's MemoryMax is not enforced, as the kernel's memory controller is off; "
    "on Raspberry Pi OS, add cgroup_enable=memory to /boot/firmware/cmdline.txt and reboot"
)


def is_enforced() -> bool:
    controllers = CGROUPS / "cgroup.controllers"
    if controllers.exists():
        return "memory" in controllers.read_text().split()
    return (CGROUPS / "memory/memory.limit_in_bytes").exists()  # version 1 of control groups
