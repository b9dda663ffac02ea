"""From an alert to an action.

`keeper` is the daemon's one door: it stores what the pipeline reports, and brings mutes and blocks back.
`saving` decides when devices and the detectors' memory go to the disk.
`ring` and `evidence` make the incidents' captures. A block passes `guard`, which knows who must never be
cut off, and is placed by `firewall`. The daemon has no right to do that, so `automatic` asks `blocker`,
which runs in a unit of its own.
"""
