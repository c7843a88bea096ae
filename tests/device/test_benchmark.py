"""``benchmarks/gpu.py`` is for people who have a GPU, so its comparison must run before it reaches them."""

import runpy
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "gpu.py"


@pytest.mark.slow
def test_the_benchmark_compares_each_route_with_the_cpu(second, capsys):
    main = runpy.run_path(str(SCRIPT))["main"]
    assert main(["--device", str(second.device), "--scale", "0.001"]) == 0
    assert capsys.readouterr().out.count("They agree") == 5
