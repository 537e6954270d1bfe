"""The cases that were known while the rules were tuned."""
