"""The automatic method's parts: arrays in, arrays out."""
