"""The generator and the recipe of the shipped weights. Only this package imports PyTorch."""
