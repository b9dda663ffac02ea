"""The long-running sensor.

The main thread captures and detects (`service`), and waits for nothing else. Each sink has a thread and
a bounded queue (`lane`), as has the log (`streams`), and a reload reads its files on another.
The main thread alone feeds the watchdog, answers `status` and writes the health report, so nothing
can look well while capture hangs.
"""
