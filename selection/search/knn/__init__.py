"""The exact KNN that the fitness is made of."""
