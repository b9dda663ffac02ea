"""Labelled data: tables, benchmarks, manifests of captures, and their splits."""
