"""Labelled rows from a benchmark or from any table.

Each benchmark has a file with its layouts, labels, leaks and live columns. `reading` streams labelled
batches from the files, `candidates` decides which columns may be features, and `loading` keeps a sample of
the rows as a `Table`. `crossing` joins a table to train on with one to test on.
"""
