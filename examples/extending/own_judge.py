"""A judge of your own, from a plain function: it looks for the scene that has the colours that were named.

The scenes and their descriptions are generated.
"""

import tempfile

import pragmatics as rsa

COLOURS = {"red", "green", "blue", "yellow", "purple", "black"}


def colours_in_common(utterance, scene):
    """A scene is a list of objects, such as ["red circle:small", "blue square:large"]."""
    shown = {each.split()[0] for each in scene}
    return len(COLOURS & shown & set(utterance.split()))


def scores(utterances, scenes):
    return [[colours_in_common(utterance, scene) for scene in scenes] for utterance in utterances]


with tempfile.TemporaryDirectory() as folder:
    run = rsa.train(rsa.generated_corpus(900), folder, epochs=12, baselines=False)
    judges = {"the run's own": run.judge, "colours only": rsa.LiteralListener(scores, scale="log")}
    table = rsa.evaluate(run, speakers=["literal", "pragmatic"], judges=judges, games=300)

overall = table[table["condition"] == "all"]
accuracy = overall.pivot(index="speaker", columns="judge", values="accuracy")
print(accuracy.round(3))
