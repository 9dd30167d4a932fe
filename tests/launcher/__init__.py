"""The launcher, tested from outside."""
