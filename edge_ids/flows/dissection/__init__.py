"""nfstream's meter and dissector name each flow's application, category and server.

`labels` picks the first packets of new services, on a budget. `process` hands them to `worker`, a process of
its own with no privilege, since the dissector is C that reads hostile bytes.
"""
