"""One step of RSA over ten pictures against the pretrained model's own batched forward pass."""

import tempfile
import time

import torch

import pragmatics as rsa

with tempfile.TemporaryDirectory() as folder:
    pictures = sorted(rsa.write_generated_pictures(folder, 20).glob("*.png"))[:10]
    s0 = rsa.pretrained_speakers(listener=None)["literal"]
    network = s0.source.network
    speaker = rsa.Speaker(rsa.LiteralListener(s0), prior=s0, alpha=2).using(rsa.Greedy(candidates=20))
    speaker.describe(pictures[0], pictures[1:])  # encodes each picture, once

    marks = []

    def mark(*_):
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        marks.append(time.perf_counter())

    network.model.register_forward_pre_hook(mark)
    network.model.register_forward_hook(mark)
    forward = whole = 0.0
    for target in range(5):
        marks.clear()
        speaker.describe(pictures[target], pictures[:target] + pictures[target + 1 :])
        # A step runs from the start of one forward pass to the start of the next.
        forward += sum(end - start for start, end in zip(marks[:-2:2], marks[1:-2:2], strict=True))
        whole += marks[-2] - marks[0]
print(f"A step over ten pictures costs {whole / forward:.2f} times the forward pass within it ({network.model.dtype}).")
