"""Training a network: its hyperparameters, epochs, early stopping and processes."""
