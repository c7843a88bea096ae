"""Train L0 by the likelihood of the pragmatic listener above it, on generated scenes.

McDowell and Goodman (2019), "Learning from omission".
"""

import tempfile

import matplotlib.pyplot as plt
import pandas as pd

from pragmatics import generated_corpus, train

with tempfile.TemporaryDirectory() as folder:
    run = train(generated_corpus(900), folder, through_depth=1, epochs=10, baselines=False)

# The utterance is true of both scenes. Whoever meant the second had more things to mention.
scenes = [{"red circle:large", "blue square:small"}, {"red circle:large", "blue square:small", "green triangle:large"}]
listeners = {"L0, trained directly": run.direct_listener, "L0, trained through L1": run.listener}
listeners["L1 above that"] = run.pragmatic_listener

table = pd.DataFrame(
    {name: each.listen("a red circle", scenes).probs.numpy() for name, each in listeners.items()},
    index=["two objects", "three objects"],
).T
print(table.round(3))
table.plot.barh(stacked=True, xlabel="P(scene | 'a red circle')").figure.tight_layout()
plt.show()
