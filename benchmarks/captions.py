"""The default captioner against the one that speaks token by token to its own model, on ten photographs."""

import argparse
import time
from pathlib import Path

import pragmatics as rsa

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photographs", nargs=10, type=Path)
target, *others = files = parser.parse_args().photographs

seconds = {}
for name, options in {"phrases": {}, "tokens": {"listener": None}}.items():
    speakers = rsa.pretrained_speakers(**options)  # Each starts with no picture encoded.
    start = time.perf_counter()
    speakers["pragmatic"].describe(target, others)
    first = time.perf_counter() - start
    rsa.describe_set({"pragmatic": speakers["pragmatic"]}, files)
    seconds[name] = first, time.perf_counter() - start

for task, phrases, tokens in zip(["one target", "and then all ten"], *seconds.values(), strict=True):
    print(f"{task}: {phrases:.1f} s by phrases, {tokens:.1f} s by tokens, a ratio of {phrases / tokens:.2f}")
