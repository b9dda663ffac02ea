"""Publishing to a broker, and reading from one.

    sink -> spool (on disk) -> publisher (a thread that reconnects) -> session -> connection (paho)

`refusals` remembers, across connections, what the broker would not take, and `fitting` shortens
what is too large for it. `watcher` and `fleet` read, for `watch` and `status --mqtt`.
"""
