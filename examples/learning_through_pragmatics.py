"""
Learning through the pragmatics
===============================

What does a listener learn, if it is trained as part of a pragmatic listener?

A tabular S1 generates a corpus about three faces, so we know what its words mean. A network that is trained directly
takes the speaker's choices for meanings. With ``through_depth=1``, it is trained by the likelihood of the L1 above it,
and need not learn what L1 can work out by reasoning.

McDowell and Goodman (2019), "Learning from omission".
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import pragmatics as rsa

faces = ["face", "face|glasses", "face|glasses|hat"]
l0 = rsa.LiteralListener(rsa.Lexicon({"face": faces, "glasses": faces[1:], "hat": faces[2:]}))
s1 = rsa.Speaker(l0)
said = rsa.simulate(s1, pd.DataFrame({"given": faces * 1000}))
rows = pd.DataFrame({"description": said["choice"], "target": said["given"]})
rows[["distractor", "distractor_2"]] = [[face for face in faces if face != target] for target in rows["target"]]

with tempfile.TemporaryDirectory() as folder:
    rows.to_csv(Path(folder, "faces.csv"), index=False)
    run = rsa.train(Path(folder, "faces.csv"), Path(folder, "run"), through_depth=1, epochs=10, baselines=False)

referents = [set(face.split("|")) for face in faces]
beliefs = {
    "the true L0": l0.table().given(utterance="face"),
    "the true L1": rsa.Listener(s1).table().given(utterance="face"),
    "L0, trained directly": run.direct_listener.listen("face", referents),
    "L0, trained through L1": run.listener.listen("face", referents),
    "L1 above that": run.pragmatic_listener.listen("face", referents),
}
table = pd.DataFrame([belief.probs.numpy() for belief in beliefs.values()], index=list(beliefs), columns=faces)
print(table.round(3))
ax = table.plot.barh(stacked=True, xlabel="P(referent | 'face')", xlim=(0, 1))
ax.invert_yaxis()
ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
ax.figure.tight_layout()
plt.show()

# %%
# **What to notice.** "Face" is true of all three, but the speaker says it mostly of the plain one. The L0 that was
# trained directly has taken that implicature for the word's meaning, and looks like the true L1. The L0 that was
# trained through L1 no longer favours the plain face, and leaves the implicature to the L1 above it. Its own numbers
# vary with the seed, since quite different meanings give almost the same L1.
