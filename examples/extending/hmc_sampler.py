"""One posterior by Pyro's HMC, by an autoguide, and by a sampler of one's own. The data are generated."""

from functools import partial

import pandas as pd
import pyro.distributions as dist
import torch
from pyro.infer import HMC
from pyro.infer.autoguide import AutoNormal

import pragmatics as rsa


def model(alpha):
    return rsa.recurse(rsa.Lexicon({"some": [1, 2], "all": [2]}), 1, agent="speaker", alpha=alpha)


def from_a_wide_normal(problem, budget):
    """Importance resampling."""
    proposal = dist.Normal(problem.likeliest(1)[0], problem.scale).to_event(1)
    vectors = proposal.sample((20 * budget.count,))
    log_weights = problem.log_posterior(vectors) - proposal.log_prob(vectors)
    return rsa.Draws(vectors[torch.multinomial(log_weights.softmax(0), budget.count, replacement=True)])


trials = pd.DataFrame({"given": 2, "choice": ["all", "some"], "count": [80, 20]})
methods = {"HMC": partial(HMC, step_size=0.1, num_steps=3, adapt_step_size=False, adapt_mass_matrix=False)}
methods |= {"guide": AutoNormal, "own": from_a_wide_normal}
alphas = {}
for name, method in methods.items():
    fit = rsa.fit(model, trials, {"alpha": dist.LogNormal(0.0, 1.0)}, lapse=0, method=method, chains=1, warmup=100)
    alphas[name] = fit.posterior["alpha"].to_numpy().ravel()
print(pd.DataFrame(alphas).describe())
