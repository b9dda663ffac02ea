"""Studies: many optimizers on many splits of many tables.

`api` is the way in. `runner` prepares a split for each dataset and run (`trials`), hands its searches to
`workers`, and notes each result in the `folder` as it arrives. `results` arranges what is finished, and
`report` turns that into CSV files, a page, figures and LaTeX tables.
"""
