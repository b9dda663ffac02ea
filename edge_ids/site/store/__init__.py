"""What the sensor keeps on disk: `site.sqlite`, and a folder of small captures.

`database` opens the file. `history`, `inventory` and `decisions` hold the statements for its tables, as
functions of a connection, so the commands and the daemon share them. The daemon goes through `writer`,
whose thread does all the waiting for the disk. Times in the store are on the calendar.
"""
