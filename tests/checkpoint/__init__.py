"""Tests of checkpoints, diff and undo."""
