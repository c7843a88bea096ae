"""A kind of referent of your own: generated time series, with generated descriptions of their level and trend."""

import tempfile

import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageDraw

import pragmatics as rsa


class TimeSeries(rsa.Kind):
    name = "time series"

    def features(self, referents):
        series = torch.tensor(referents)
        return torch.cat([series.mean(1, keepdim=True), series.diff()], 1)

    def picture(self, referent):
        image = Image.new("RGB", (160, 160), "white")
        points = [(10 + 20 * time, 80 - 25 * value) for time, value in enumerate(referent)]
        ImageDraw.Draw(image).line(points, "black", 3)
        return image


levels, slopes = np.random.default_rng(0).uniform(-1, 1, (2, 400))
series = (levels[:, None] + slopes[:, None] * np.linspace(-2, 2, 8)).tolist()
texts = [*np.where(levels > 0, "high", "low"), *np.where(slopes > 0, "rising", "falling")]
descriptions = pd.DataFrame({"text": texts, "worlds": [(number,) for number in range(400)] * 2})
corpus = rsa.Corpus("generated time series", TimeSeries(), series, descriptions)

with tempfile.TemporaryDirectory() as folder:
    rsa.train(corpus, folder, epochs=20, baselines=False)
    run = rsa.load(folder, kind=TimeSeries())
    table = rsa.evaluate(run, speakers=["literal", "pragmatic"])
    said = run.speakers["pragmatic"].describe(
        [0, 0.2, 0.4, 0.6, 0.8, 1, 1.2, 1.4], [[1.4, 1.2, 1, 0.8, 0.6, 0.4, 0.2, 0]]
    )
print(table[["speaker", "condition", "accuracy"]], f"\nOf two high series, the target is: {said}")
