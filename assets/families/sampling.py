"""Random numbers. A phone's generator is not seeded as ours is, so results are checked by range."""

import math

import torch

from families import Family, Results, family, uniform, within

RANGES = {
    # The normal draws, with a deviation of at most 1, stay within 10 in all but one run in 10^20.
    (): within(-10, 10),
    "rand": within(0, 1),
    "rand_like": within(0, 1),
    "uniform_": within(2, 3),
    "randint": within(0, 4),
    "randint low": within(10, 14),
    "randint_like": within(0, 4),
    "random_": within(10, 14),
    "bernoulli": within(0, 1),
    "bernoulli_": within(0, 1),
    "multinomial": within(0, 7),
    "randperm": within(0, 7),
    "poisson": within(0, 30),
    "geometric_": within(1, 100),
    "exponential_": within(0, 50),
    "log_normal_": within(math.exp(-1), math.exp(1)),
    "cauchy_": within(-math.inf, math.inf),
    # What holds of every draw is checked exactly.
    "randperm sorted": within(0, 0),
    "bernoulli certain": within(1, 1),
}


@family("sampling_ops", tolerance=RANGES)
class Sampling(Family):
    def __init__(self):
        super().__init__(chances=uniform(0.1, 0.9, 4, 8))

    def forward(self) -> Results:
        chances, shape = self.chances, self.chances.shape
        return {
            "rand": torch.rand(shape),
            "rand_like": torch.rand_like(chances),
            "uniform_": chances.clone().uniform_(2.0, 3.0),
            "randn": torch.randn(shape),
            "randn_like": torch.randn_like(chances),
            "normal": torch.normal(chances, chances),
            "normal scalar deviation": torch.normal(chances, 0.5),
            "normal scalar mean": torch.normal(0.0, chances),
            "normal_": chances.clone().normal_(),
            "randint": torch.randint(5, shape),
            "randint low": torch.randint(10, 15, shape),
            "randint_like": torch.randint_like(chances, 5),
            "random_": chances.clone().random_(10, 15),
            "bernoulli": torch.bernoulli(chances),
            "bernoulli_": chances.clone().bernoulli_(0.3),
            "multinomial": torch.multinomial(chances, 3),
            "randperm": torch.randperm(shape[1]),
            "poisson": torch.poisson(chances),
            "geometric_": chances.clone().geometric_(0.5),
            "exponential_": chances.clone().exponential_(),
            "log_normal_": chances.clone().log_normal_(0.0, 0.1),
            "cauchy_": chances.clone().cauchy_(),
            "randperm sorted": torch.randperm(shape[1]).sort()[0] - torch.arange(shape[1]),
            "bernoulli certain": torch.bernoulli(chances.ceil()),
        }
