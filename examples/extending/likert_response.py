"""A response model of one's own: ratings from 0 to 4, with fitted cut points. The data are generated."""

import pandas as pd
import pyro.distributions as dist
import torch

import pragmatics as rsa


class Scale(dist.Categorical):
    @property
    def mean(self):
        return (self.probs * torch.arange(5)).sum(-1)


class Likert(rsa.Response):
    allowed = "a whole number from 0 to 4"
    arg_constraints = {"cuts": dist.constraints.ordered_vector}  # noqa: RUF012

    def __init__(self, agent, cuts):
        super().__init__(agent)
        self.cuts = cuts

    @staticmethod
    def valid(responses):
        return (responses >= 0) & (responses <= 4) & (responses % 1 == 0)

    @staticmethod
    def distribution(prediction):
        belief = prediction.log_probs[..., 1].exp()
        probs = dist.OrderedLogistic(6 * belief, prediction.parameters["cuts"]).probs
        lapse = prediction.lapse.unsqueeze(-1)
        return Scale((1 - lapse) * probs + lapse / 5)


listener = rsa.recurse(rsa.Lexicon({"some": [1, 2], "all": [2]}), 1)
design = pd.DataFrame({"given": ["some", "some", "all"], "choice": [1, 2, 2], "count": 500})
trials = rsa.simulate(Likert(listener, [1.0, 2.0, 4.0, 5.0]), design, lapse=0.05)
ordered = dist.TransformedDistribution(dist.Normal(torch.zeros(4), 1.0).to_event(1), dist.transforms.OrderedTransform())
fit = rsa.fit(lambda cuts: Likert(listener, cuts), trials, {"cuts": ordered}, lapse=0.05)
print(fit.posterior["cuts"].mean(("chain", "draw")).to_numpy(), rsa.agreement(fit), sep="\n")
