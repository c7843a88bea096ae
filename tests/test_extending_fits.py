"""Users' response models and samplers, against values that are worked out here."""

import runpy

import numpy as np
import pytest
from conftest import ROOT
from pyro.infer import RandomWalkKernel, autoguide
from scipy import special, stats

import pragmatics as rsa

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def samplers():
    return runpy.run_path(str(ROOT / "examples/extending/hmc_sampler.py"))


def fitted(samplers, method, **options):
    priors = {"alpha": samplers["dist"].LogNormal(0.0, 1.0)}
    return rsa.fit(samplers["model"], samplers["trials"], priors, method=method, **options)


def test_a_likert_response_is_recovered_and_has_the_ordinal_likelihood():
    found = runpy.run_path(str(ROOT / "examples/extending/likert_response.py"))
    fit, trials = found["fit"], found["trials"]
    cuts = fit.posterior["cuts"].to_numpy()
    assert cuts.mean((0, 1)) == pytest.approx([1, 2, 4, 5], abs=0.3)
    probs = np.diff([0, *special.expit(cuts[0, 0] - 6 * 0.75), 1]) * 0.95 + 0.01
    expected = np.log(probs[trials["response"][:500].astype(int)])
    assert fit.log_likelihood["response"][0, 0, :500].to_numpy() == pytest.approx(expected, abs=1e-6)
    assert fit.posterior_predictive["response"][0, 0].mean() == pytest.approx(trials["response"].mean(), abs=0.15)
    assert rsa.compare({"likert": fit})["r"].item() > 0.99


def test_each_sampler_gives_the_posterior_of_quadrature(samplers):
    alpha = np.linspace(0.01, 8, 4000)
    density = stats.lognorm.pdf(alpha, 1) * stats.binom.pmf(80, 100, special.expit(alpha * np.log(2)))
    mean = np.average(alpha, weights=density)
    spread = np.average((alpha - mean) ** 2, weights=density) ** 0.5
    walk = fitted(samplers, RandomWalkKernel, lapse=0, chains=1, draws=1000).posterior["alpha"].to_numpy()
    for draws in [*samplers["alphas"].values(), walk]:
        assert (draws.mean(), draws.std()) == pytest.approx((mean, spread), abs=0.1)
    point = fitted(samplers, autoguide.AutoDelta, lapse=0, warmup=150).posterior["alpha"].item()
    assert point == pytest.approx(alpha[density.argmax()], abs=0.02)


def test_a_bad_sampler_is_named(samplers):
    with pytest.raises(ValueError, match="must give vectors of the shape"):
        fitted(samplers, lambda problem, budget: rsa.Draws(problem.likeliest(3)))
    with pytest.raises(TypeError, match=r"functools\.partial"):
        fitted(samplers, lambda model: autoguide.AutoNormal(model))
