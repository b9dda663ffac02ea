"""Reading tables as people really have them, in batches, so that size costs time but not memory.

`files` finds the parts behind the given paths, `dialect` finds the separator and header of a text part,
`sheet` cuts a part into batches, and `cells` turns a batch's columns into numbers or texts.
`columns` and `leaks` decide which columns may be features.
"""
