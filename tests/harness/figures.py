"""Measuring side by side, and printing a benchmark's figures beside their targets."""

import statistics
import time


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def side_by_side(rounds, **measures):
    """The median of each measure. They take turns, in rotating order, so that drift touches all alike."""
    samples = {name: [] for name in measures}
    names = list(measures)
    for turn in range(rounds):
        for name in names[turn % len(names):] + names[:turn % len(names)]:
            samples[name].append(measures[name]())
    return {name: statistics.median(values) for name, values in samples.items()}


def heading(text):
    print(f"\n{text}", flush=True)


def figure(label, value, unit="", at_most=None, at_least=None):
    target = ""
    if at_most is not None:
        target = f"at most {at_most}: {'met' if value <= at_most else 'MISSED'}"
    if at_least is not None:
        target = f"at least {at_least}: {'met' if value >= at_least else 'MISSED'}"
    print(f"  {label:<58}{value:>11.3f} {unit:<7}{target}".rstrip(), flush=True)
