"""Attack classes, evidence, and the tracker that turns evidence into incidents."""
