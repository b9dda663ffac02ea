"""From tables or captures to a model: search, fit, export, calibrate."""
