"""A test site of real programs in network namespaces, which records labelled captures for scoring.

Each situation gets a site of its own (`network`), with servers (`services`) and five devices that
use them all along (`lab`). The folder `situations` has a function for each.
"""
