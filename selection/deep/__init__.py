"""TransCNN: a network learns features, and the search chooses among those in place of the table's columns.

After "Improved Feature Selection Based on Chaos Game Optimization for Social Internet of Things with a
Novel Deep Learning Model", section 4.

    rows -> encoder (`numeric` or `distilbert`) -> convolutions (`network`) -> learned features

`learned` is the way in. This is the only package that imports PyTorch.
"""
