"""Tables with a target to predict, as they come: with text, blanks and dates."""

import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

VARIANTS = ("plain", "noise", "skewed")


@dataclass
class Task:
    x: pd.DataFrame
    y: np.ndarray

    @property
    def has_classes(self):
        return self.y.dtype == bool

    def varied(self, variant):
        """With 8 more columns of noise, or with each numeric column bent by a monotone map."""
        x = self.x.copy()
        if variant == "noise":
            x[[f"noise {j}" for j in range(8)]] = np.random.default_rng(8).normal(size=(len(x), 8))
        if variant == "skewed":
            bends = [np.exp, lambda z: z**3, lambda z: -np.exp(-z)]
            for j, name in enumerate(x.select_dtypes("number")):
                x[name] = bends[j % 3]((x[name] - x[name].mean()) / x[name].std())
        return replace(self, x=x)

    def sample(self, count):
        rows = np.random.default_rng(0).choice(len(self.y), count, replace=False)
        return Task(self.x.iloc[rows], self.y[rows])

    def split(self, seed):
        """80% to fit and 20% to test. A numeric target is standardised."""
        x, fresh, y, truth = train_test_split(self.x, self.y, test_size=0.2, random_state=seed)
        if not self.has_classes:
            y, truth = (y - y.mean()) / y.std(), (truth - y.mean()) / y.std()
        return x, y, fresh, truth


def published(file, target, **options):
    x = pd.read_csv(Path(os.environ["FEWPOINTS_DATA"], "tables", file), **options)
    y = x.pop(target)
    y = (y == y.iloc[0]).to_numpy() if y.nunique() == 2 else y.to_numpy(float)
    return Task(x.rename(columns=str), y)


def hourly():
    """Two years of counts, with rush hours on working days and a hump on the others."""
    rng, times = np.random.default_rng(0), pd.date_range("2023", periods=17_520, freq="h")
    hour, n = times.hour.to_numpy(), len(times)
    warmth = 12 - 10 * np.cos(times.day_of_year.to_numpy() / 58.1) + 4 * rng.normal(size=n)
    sky = rng.choice(3, n, p=[0.6, 0.3, 0.1])
    holiday = np.repeat(rng.random(n // 24) < 0.03, 24)

    def peak(at, width):
        return np.exp(-0.5 * ((hour - at) / width) ** 2)

    works = (times.day_of_week < 5) & ~holiday
    rate = 10 + np.where(works, 300 * peak(8, 0.8) + 350 * peak(17.5, 1.2), 150 * peak(14, 3))
    rate = (rate + 80 * peak(13, 4)) * np.exp(-(((warmth - 22) / 18) ** 2))
    rate *= np.array([1, 0.85, 0.4])[sky] * (1 + 0.4 * (times.year == 2024))
    x = {"hour": hour, "weekday": times.day_of_week, "month": times.month, "year": times.year}
    x |= {"holiday": holiday, "warmth": warmth, "humidity": rng.uniform(20, 100, n)}
    x |= {"sky": np.array(["clear", "cloud", "rain"])[sky]}
    return Task(pd.DataFrame(x), rng.poisson(rate * rng.gamma(40, 1 / 40, n)).astype(float))


def shops():
    """Log sales of 40 shops, by date, with offers and a price that is sometimes blank."""
    rng, n = np.random.default_rng(1), 20_000
    day, shop = rng.integers(1096, size=n), rng.integers(40, size=n)
    date = pd.Timestamp("2021") + pd.to_timedelta(day, "D")
    price, offer = rng.lognormal(2, 0.3, n), rng.random(n) < 0.2
    level, weekend = rng.normal(size=(2, 40)) * [[0.5], [0.25]]
    y = level[shop] + (0.3 + weekend[shop]) * (date.day_of_week >= 5) + day / 3000
    y += 0.2 * np.sin(date.day_of_year.to_numpy() / 58.1) + 0.5 * (date.day_of_year > 340)
    y += 0.3 * offer - (0.8 + 0.6 * offer) * (np.log(price) - 2) + 0.25 * rng.normal(size=n)
    x = {"date": date, "shop": [f"shop {s}" for s in shop], "offer": offer}
    return Task(pd.DataFrame(x | {"price": np.where(rng.random(n) < 0.1, np.nan, price)}), y)


def interactions():
    """Products, and steps that depend on two columns each."""
    rng = np.random.default_rng(2)
    x = rng.normal(size=(10, 15_000))
    y = x[0] * x[1] + 2 * (x[2] > 0.5) * (x[3] < 0) + np.where(x[4] > 0, x[5], -x[5] / 2)
    y += np.maximum(x[6], x[7]) + 0.5 * rng.normal(size=len(y))
    return Task(pd.DataFrame(x.T).rename(columns=str), y)


def wide():
    """200 correlated columns. Five act as in Friedman's function, and twenty a little."""
    rng = np.random.default_rng(3)
    x = rng.normal(size=(10_000, 200)) + rng.normal(size=(10_000, 10)).repeat(20, axis=1)
    u = 1 / (1 + np.exp(-x[:, ::41].T))
    y = 10 * np.sin(np.pi * u[0] * u[1]) + 20 * (u[2] - 0.5) ** 2 + 10 * u[3] + 5 * u[4]
    y += x[:, 7::10] @ rng.normal(0, 0.2, 20) + 1.5 * rng.normal(size=len(y))
    return Task(pd.DataFrame(x).rename(columns=str), y)


def claims():
    """Whether a policy has a claim, as one in nine does, by skewed numbers and 300 districts."""
    rng, n = np.random.default_rng(4), 15_000
    age, power, mileage = rng.integers(18, 85, n), rng.gamma(4, 25, n), rng.lognormal(9, 0.7, n)
    district, use = rng.zipf(1.2, n) % 300, rng.choice(4, n, p=[0.6, 0.25, 0.1, 0.05])
    logit = -2.9 + 1.2 * (age < 25) + (age < 35) * power / 150 + 0.5 * (age > 72)
    logit += 0.6 * np.log(mileage / 8000) + rng.normal(0, 0.6, 300)[district] + 0.3 * use
    x = {"age": age, "power": power, "mileage": np.where(rng.random(n) < 0.2, np.nan, mileage)}
    x |= {"district": [f"district {d}" for d in district], "use": np.array(list("abcd"))[use]}
    return Task(pd.DataFrame(x), rng.logistic(size=n) < logit)


PUBLISHED = {
    "housing": partial(published, "california_housing.csv.gz", "median_house_value"),
    "diamonds": partial(published, "diamonds.csv.gz", "price"),
    "kin40k": partial(published, "kin40k.csv.gz", 8, header=None),
    "magic": partial(published, "magic_gamma.csv.gz", "class"),
    "higgs": partial(published, "higgs_7000.tsv.gz", 0, header=None, sep="\t"),
}
TABLES = PUBLISHED | {make.__name__: make for make in (hourly, shops, interactions, wide, claims)}
