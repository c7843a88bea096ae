"""
Captions, character by character
================================

Can a speaker be pragmatic when it chooses one letter at a time?

A captioner is trained on generated pictures, which takes a few minutes and no download. At each character, the speaker
asks what that character would tell a listener who inverts the captioner. A model judges.

Cohn-Gordon, Goodman and Potts (2018), "Pragmatically informative image captioning with character-level inference".
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt

from pragmatics import Beam, LiteralListener, Speaker, evaluate, plot_trace, train, write_generated_pictures

with tempfile.TemporaryDirectory() as folder:
    pictures = write_generated_pictures(Path(folder, "pictures"), scenes=3000)
    run = train(pictures, Path(folder, "run"), unit="char", encoder="pixels")

    s0 = run.speaker
    s1 = Speaker(LiteralListener(s0), prior=s0, alpha=5)
    speakers = {
        "literal": run.speakers["literal"],
        "pragmatic": s1.using(Beam(10, length_penalty=1, trust=0.3, plausibility=0.05)),
    }
    table = evaluate(run, speakers=speakers, games=200, second_judge=False)
    print(
        table[table["condition"] == "all"][["speaker", "n", "accuracy", "low", "high", "length", "nonwords"]].round(3)
    )

    target, *distractors = (run.referents[number] for number in run.games.worlds[0])
    said = {name: speaker.describe(target, distractors) for name, speaker in speakers.items()}
    print(*(f"{name}: {description}" for name, description in said.items()), sep="\n")
    plot_trace(said["pragmatic"].trace())
plt.show()

# %%
# **What to notice.** The pragmatic captions pick out their picture among ten more often than the literal ones. In the
# plot, the listener's belief moves at the few letters that begin a telling word, and is flat while a word is spelt out.
