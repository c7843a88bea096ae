"""What do polite speakers want? The model and data of Yoon, Tessler, Goodman and Frank (2020).

A speaker weighs three utilities: to inform, to be kind, and to be seen to weigh those two in a certain way. The
meanings of the words are inferred in the same fit, from other people's literal judgments.

The priors, the grid of phi and the ablations follow the authors' scripts (ejyoon/polite_speaker), with three
departures. Their weights are uniform numbers divided by their sum, and ours are uniform on the simplex. Their projected
phi is a point of the grid, and ours may lie between two. Their scripts for the Bayes factors fix the meanings at what
the judgments alone suggest, and ours infers them there too.
"""

import argparse
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pyro.distributions as dist
import torch

import pragmatics as rsa

WORDS = ["terrible", "bad", "good", "amazing"]
NEGATED = [f"not {word}" for word in WORDS]
UTTERANCES = WORDS + NEGATED
HEARTS = [0, 1, 2, 3]
GOALS = ["informative", "social", "both"]
UTILITIES = ["informational", "social", "presentational"]
PHI = rsa.grid(phi=[step / 40 for step in range(40)])  # How much the first speaker cares to inform, and not to please.

PRIORS = {
    "meaning": dist.Beta(1.0, 1.0).expand([len(UTTERANCES), len(HEARTS)]).to_event(2),
    "alpha": dist.Uniform(0.0, 20.0),
    "negation_cost": dist.Uniform(0.0, 9.0),  # The authors' cost, from 1 to 10, less the 1 of a plain word.
    "weights": dist.Dirichlet(torch.ones(len(GOALS), len(UTILITIES))).to_event(1),
    "projected_phi": dist.Uniform(0.0, 39 / 40).expand([len(GOALS)]).to_event(1),
}
DIMS = {
    "meaning": {"utterance": UTTERANCES, "world": HEARTS},
    "weights": {"goal": GOALS, "utility": UTILITIES},
    "projected_phi": {"goal": GOALS},
}
ABLATIONS = {
    "all three": UTILITIES,
    "without social": ["informational", "presentational"],
    "without presentational": ["informational", "social"],
    "informational alone": ["informational"],
}
PUBLISHED = pd.DataFrame(
    {"published r2": [0.97, 0.96, 0.92, 0.83], "published log BF": [0, -11, -25, -275]}, index=list(ABLATIONS)
)


def politeness(meaning, alpha, negation_cost, weights, projected_phi=None, kept=UTILITIES):
    """An ablation leaves a utility out, and its weight is not shared among those that are ``kept``."""
    lexicon = rsa.Lexicon(meaning, UTTERANCES, HEARTS)
    weights = rsa.tabulate(weights, goal=GOALS, utility=UTILITIES)
    speaker = partial(rsa.Speaker, alpha=alpha, cost=dict.fromkeys(NEGATED, negation_cost), cost_inside=False)

    def first_utility(l0):
        return PHI * l0.log + (1 - PHI) * l0.expect(float)

    def second_utility(l1):
        hearts = l1.marginal("world")
        utilities = {"informational": hearts.log, "social": hearts.expect(float)}
        if "presentational" in kept:
            utilities["presentational"] = l1.marginal("phi").log.at(phi=rsa.tabulate(projected_phi, goal=GOALS))
        return sum(weights.sel(utility=name) * utilities[name] for name in kept)

    s1 = speaker(rsa.LiteralListener(lexicon), utility=first_utility)
    s2 = speaker(rsa.Listener(s1, infers="phi"), utility=second_utility)
    return {"meaning": rsa.Judgments(lexicon), "speaker": s2}


def fit_politeness(trials, kept=UTILITIES, **options):
    unused = [] if "presentational" in kept else ["projected_phi"]
    priors = {name: prior for name, prior in PRIORS.items() if name not in unused}
    dims = {name: axes for name, axes in DIMS.items() if name not in unused}
    return rsa.fit(partial(politeness, kept=kept), trials, priors, lapse=0.0, dims=dims, **options)


def read(human):
    """The literal judgments and the speakers' choices, by role."""
    folder = human / "yoon_2020_politeness"
    judged = pd.read_csv(folder / "literal_semantics.csv")
    said = pd.read_csv(folder / "speaker_production.csv")
    judgments = {
        "utterance": judged["positivity"].map({"it was ___": "", "it wasn't ___": "not "}) + judged["utterance"],
        "world": judged["state"],
        "choice": judged["judgment"],
    }
    choices = {
        "goal": said["goal"],
        "given": said["true_state"].str.removeprefix("heart").astype(int),
        "choice": said["positivity"].map({"no_neg": "", "neg": "not "}) + said["utterance"],
    }
    return {"meaning": pd.DataFrame(judgments), "speaker": pd.DataFrame(choices)}


def speakers_cells(fit):
    """The model beside people, for each goal, number of hearts and utterance."""
    return rsa.agreement(fit).query("role == 'speaker'")


def figures(fit):
    cells = speakers_cells(fit)
    return {
        "cells": len(cells),
        "r2": cells["model"].corr(cells["people"]) ** 2,
        "log evidence": fit.posterior.attrs.get("log_marginal_likelihood", float("nan")),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds yoon_2020_politeness")
    parser.add_argument("--method", default="nuts", help="'map' is quick, and has no evidence")
    parser.add_argument("--draws", type=int, default=500, help="for each of four chains")
    parser.add_argument("--models", type=int, choices=range(1, 5), default=4, help="fit only the first so many")
    arguments = parser.parse_args()

    trials = read(arguments.data)
    names = list(ABLATIONS)[: arguments.models]
    options = {"method": arguments.method, "draws": arguments.draws}
    fits = {name: fit_politeness(trials, ABLATIONS[name], **options) for name in names}

    table = pd.DataFrame([figures(fit) for fit in fits.values()], index=names).join(PUBLISHED)
    table["log BF"] = table["log evidence"] - table["log evidence"]["all three"]
    print(table[["cells", "r2", "published r2", "log BF", "published log BF"]].round(3).to_string(na_rep=""))

    means = fits["all three"].posterior.mean(("chain", "draw"))
    by_goal = means["weights"].to_pandas().assign(projected_phi=means["projected_phi"].to_pandas())
    print(f"\nWith all three: alpha {float(means['alpha']):.2f}, cost of negation {float(means['negation_cost']):.2f}")
    print(by_goal.round(2).to_string())
    speakers_cells(fits["all three"]).plot.scatter("model", "people")
    plt.show()
