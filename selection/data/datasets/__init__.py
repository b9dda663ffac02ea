"""Labelled rows from a benchmark or from any table.

Each benchmark has a file with its layouts, labels, leaks and live columns. `reading` streams labelled
batches from the files, and `loading` keeps a sample of them as a `Table`.
"""
