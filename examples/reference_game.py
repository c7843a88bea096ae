"""Why does "blue" mean the blue square?

Frank and Goodman (2012), "Predicting pragmatic reasoning in language games".
"""

import matplotlib.pyplot as plt

from pragmatics import Lexicon, Listener, LiteralListener, Speaker

lexicon = Lexicon(
    {
        "blue": ["blue square", "blue circle"],
        "green": ["green square"],
        "square": ["blue square", "green square"],
        "circle": ["blue circle"],
    }
)
l0 = LiteralListener(lexicon)
s1 = Speaker(l0, alpha=1.0)
l1 = Listener(s1)

print(s1.table(), l1.table(), sep="\n\n")
l1.table().plot()
plt.show()
