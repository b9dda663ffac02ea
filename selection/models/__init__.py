"""What a model file can hold: scaling, classifiers, their graphs and the export."""
