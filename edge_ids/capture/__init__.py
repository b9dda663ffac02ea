"""Traffic from interfaces and capture files."""
