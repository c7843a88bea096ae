"""Do speakers want belief or action, and do listeners report one or take the other? Qing and Franke (2015)."""

import argparse
import itertools
from pathlib import Path

import matplotlib.pyplot as plt
import pyro.distributions as dist

import pragmatics as rsa

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="the folder with counts.csv")
counts = rsa.read_trials(parser.parse_args().data / "counts.csv", {"role": "task"})

salience = counts[counts["role"] == "salience"].set_index("choice")["count"]
trials = counts[counts["role"] != "salience"]
lexicon = rsa.Lexicon(
    lambda utterance, world: utterance in world, ["square", "circle", "green", "blue"], salience.index
)

fits = {}
for speaker_acts, listener_acts in itertools.product([False, True], repeat=2):

    def model(alpha, colour_cost, speaker_acts=speaker_acts, listener_acts=listener_acts):
        cost = {"green": colour_cost, "blue": colour_cost}
        speaker = rsa.Speaker(rsa.LiteralListener(lexicon), alpha=alpha, cost=cost, action=speaker_acts)
        return speaker, rsa.Listener(speaker, prior=salience, alpha=alpha if listener_acts else 1, action=listener_acts)

    name = f"{'action' if speaker_acts else 'belief'} speaker, {'action' if listener_acts else 'belief'} listener"
    fits[name] = rsa.fit(model, trials, {"alpha": dist.LogNormal(1.0, 1.0), "colour_cost": dist.Normal(0.0, 0.4)})

table = rsa.compare(fits)
print(table.round(3).to_string())
rsa.plot_comparison(table)
plt.show()
