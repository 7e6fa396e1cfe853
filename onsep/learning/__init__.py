"""What the ranker and the outlook share: layers, optimizers, tables of signals and saved fits."""
