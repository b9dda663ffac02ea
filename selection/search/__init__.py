"""The search for a mask of features: its driver, its fitness and the rule ensemble."""
