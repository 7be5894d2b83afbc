"""The untuned estimators beside gradient boosting, xRFM and nearest neighbours.

    python benchmarks/boosting.py [--tables ...] [--variants ...] [--models ...] [--results FILE]

Each seed makes its own 80/20 split, and nothing is chosen on test rows. The error is the mean
squared error of the standardised target, or the log loss. Times are CPU time on one thread.
With ``--results``, each fit is added to that file and is not run again. That is also how the model
"0.2.0" joins in: run it alone, with that release installed.
"""

import argparse
import contextlib
import io
import json
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Table
from prediction_tables import PUBLISHED, TABLES, VARIANTS
from sklearn import ensemble, neighbors
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

import fewpoints as fp

XRFM_MOST_ROWS = 20_000  # it solves with all rows, six times over
CALIBRATION_BINS = 10


def for_trees(x, fresh):
    """Text as categories, and dates as the calendar columns that a user would add."""
    both = pd.concat([x, fresh])
    for name in both.select_dtypes("datetime"):
        dates = both.pop(name).dt
        both[f"{name} days"] = dates.year * 366 + dates.day_of_year
        both[f"{name} weekday"], both[f"{name} of year"] = dates.day_of_week, dates.day_of_year
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude=["number", "bool"]), "category"))
    return both.iloc[: len(x)], both.iloc[len(x) :]


def for_boosting(x, fresh):
    """It takes at most 255 labels in a column, so the rarest become blanks."""
    x, fresh = for_trees(x, fresh)
    for name in x.select_dtypes("category"):
        if len(counts := x[name].value_counts()) > 255:
            x[name], fresh[name] = (
                part[name].cat.remove_categories(counts.index[255:]) for part in (x, fresh)
            )
    return x, fresh


def for_distances(x, fresh):
    """As for trees, then with blanks filled, numbers standardised and categories one-hot."""
    x, fresh = for_trees(x, fresh)
    numbers = x[x.select_dtypes("number").columns]
    middle, mean, spread = numbers.median(), numbers.mean(), numbers.std()
    return [
        pd.get_dummies(part.assign(**(part[numbers.columns].fillna(middle) - mean) / spread))
        .to_numpy(float)
        .copy()
        for part in (x, fresh)
    ]


def as_given(x, fresh):
    return x, fresh


def ridge(x, y, seed):
    kind = fp.ThinnedKernelRidgeClassifier if y.dtype == bool else fp.ThinnedKernelRidge
    return kind(random_state=seed, n_jobs=1).fit(x, y)


def old_ridge(x, y, seed):
    if fp.__version__ != "0.2.0":
        raise SystemExit('The model "0.2.0" needs that release to be the one installed.')
    return ridge(x, y, seed)


def smoother(x, y, seed):
    kind = fp.ThinnedNadarayaWatsonClassifier if y.dtype == bool else fp.ThinnedNadarayaWatson
    return kind(random_state=seed, n_jobs=1).fit(x, y)


def boosting(x, y, seed):
    if y.dtype == bool:
        return ensemble.HistGradientBoostingClassifier(random_state=seed).fit(x, y)
    return ensemble.HistGradientBoostingRegressor(random_state=seed).fit(x, y)


def lightgbm(x, y, seed):
    """Up to 2,000 trees at rate 0.05, stopped early on a tenth of the rows."""
    import lightgbm

    kind = lightgbm.LGBMClassifier if y.dtype == bool else lightgbm.LGBMRegressor
    x, held, y, truth = train_test_split(x, y, test_size=0.1, random_state=seed)
    model = kind(n_estimators=2000, learning_rate=0.05, n_jobs=1, verbose=-1, random_state=seed)
    stop = lightgbm.early_stopping(50, verbose=False)
    return model.fit(x, y, eval_set=[(held, truth)], callbacks=[stop])


def xrfm(x, y, seed):
    """Its defaults, with a tenth of the rows to validate on."""
    from xrfm import xRFM

    y = y.astype(np.int64) if y.dtype == bool else y.astype(np.float32)[:, None]
    x, held, y, truth = train_test_split(x, y, test_size=0.1, random_state=seed)
    model = xRFM(device="cpu", n_threads=1, random_state=seed, verbose=False)
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        model.fit(x, y, held, truth)
    return model


def neighbours(x, y, seed):
    """The number of neighbours and their weighting are chosen on 2,000 held-out rows."""
    rest, held, known, truth = train_test_split(x, y, test_size=2000, random_state=seed)
    distances, places = neighbors.NearestNeighbors(n_neighbors=200).fit(rest).kneighbors(held)
    weightings = {"uniform": np.ones_like(distances), "distance": 1 / (distances + 1e-12)}

    def held_out_error(settings):
        count, weights = settings[0], weightings[settings[1]]
        means = np.average(known[places[:, :count]], axis=1, weights=weights[:, :count])
        return error(means, truth)

    counts = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 200)
    count, weights = min(product(counts, weightings), key=held_out_error)
    kind = neighbors.KNeighborsClassifier if y.dtype == bool else neighbors.KNeighborsRegressor
    return kind(count, weights=weights).fit(x, y)


MODELS = {
    "ridge": (as_given, ridge),
    "smoother": (as_given, smoother),
    "boosting": (for_boosting, boosting),
    "lightgbm": (for_trees, lightgbm),
    "xrfm": (for_distances, xrfm),
    "neighbours": (for_distances, neighbours),
    "0.2.0": (for_distances, old_ridge),
}


def error(predicted, truth):
    if truth.dtype == bool:  # A model that says 0 or 1 is not charged without limit.
        return log_loss(truth, np.clip(predicted, 1e-3, 1 - 1e-3))
    return float(np.mean((predicted - truth) ** 2))


def measure(task, name, seed):
    x, y, fresh, truth = task.split(seed)
    prepare, fit = MODELS[name]
    x, fresh = prepare(x, fresh)
    started = time.process_time()
    model = fit(x, y, seed)
    result = {"fit": time.process_time() - started}
    if task.has_classes and not hasattr(model, "predict_proba"):
        return result
    started = time.process_time()
    predicted = model.predict_proba(fresh)[:, 1] if task.has_classes else model.predict(fresh)
    result |= {"predict": time.process_time() - started, "error": error(predicted.ravel(), truth)}
    if task.has_classes:
        bins = np.minimum(predicted * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
        result["gaps"] = list(np.bincount(bins, predicted - truth, CALIBRATION_BINS) / len(truth))
    elif name in ("ridge", "smoother"):
        std = model.predict(fresh, return_std=True)[1]
        result["coverage"] = np.mean(np.abs(predicted - truth) <= 1.645 * std)
    return result


def run(tables, variants, models, seeds, file):
    results = [json.loads(line) for line in file.open()] if file and file.exists() else []
    done = {(r["table"], r["variant"], r["model"], r["seed"]) for r in results}
    warm = set()
    for seed, table, variant, model in product(range(seeds), tables, variants, models):
        if (table, variant, model, seed) in done:
            continue
        task = TABLES[table]().varied(variant)
        if model == "xrfm" and 0.8 * len(task.y) > XRFM_MOST_ROWS:
            continue
        if (model, task.has_classes) not in warm:  # imports and compiles
            measure(task.sample(3000), model, seed)
            warm.add((model, task.has_classes))
        result = {"table": table, "variant": variant, "model": model, "seed": seed}
        results.append(result | measure(task, model, seed))
        if file:
            with file.open("a") as lines:
                print(json.dumps(results[-1]), file=lines)
    return pd.DataFrame(results)


def ratios(results, measure, top, bottom):
    """By table and variant, the ratio of two models' means over the splits that both have."""
    both = results.pivot_table(measure, ["table", "variant", "seed"], "model")
    means = both.reindex(columns=[top, bottom]).dropna().groupby(["table", "variant"]).mean()
    return means[top] / means[bottom]


def shown(series, key, spec=".2f"):
    return format(series[key], spec) if key in series.dropna().index else ""


def geometric_mean(values):
    return f"{np.exp(np.log(values).mean()):.3f}" if len(values) else ""


def errors_table(results, tables):
    table = Table(
        *("Table", "Ridge", "Boosting", "LightGBM", "Over boosting", "With noise", "Skewed"),
        *("Over LightGBM", "Rise from noise", "Rise from skew"),
    )
    errors = results.groupby(["model", "table", "variant"]).error.mean()
    boosted, light = (ratios(results, "error", "ridge", peer) for peer in ("boosting", "lightgbm"))
    own = results[results.model == "ridge"]
    own = own.assign(model=own.variant, variant="")
    rises = [ratios(own, "error", variant, "plain") - 1 for variant in VARIANTS[1:]]
    for name in tables:
        table.add(
            name,
            *(shown(errors, (m, name, "plain"), ".4f") for m in ("ridge", "boosting", "lightgbm")),
            *(shown(boosted, (name, variant)) for variant in VARIANTS),
            shown(light, (name, "plain")),
            *(shown(rise, (name, ""), "+.1%") for rise in rises),
        )
    means = Table("Geometric mean, over all variants", "Over boosting", "Over LightGBM")
    for label, names in [
        ("All tables", set(TABLES)),
        ("Without kin40k", set(TABLES) - {"kin40k"}),
        ("Published tables, without kin40k", set(PUBLISHED) - {"kin40k"}),
    ]:
        means.add(label, *(geometric_mean(r[r.index.isin(names, 0)]) for r in (boosted, light)))
    return [table, means]


def times_table(results, tables):
    table = Table(
        *("Table", "Ridge", "Boosting", "LightGBM", "Over 0.2.0"),
        *("xRFM's splits", "Error over xRFM's", "Time over xRFM's"),
    )
    plain = results[results.variant == "plain"].groupby(["model", "table"]).fit
    old = ratios(results, "fit", "ridge", "0.2.0")
    against = [ratios(results, measure, "ridge", "xrfm") for measure in ("error", "fit")]
    for name in tables:
        table.add(
            name,
            *(shown(plain.mean(), (m, name), ".1f") for m in ("ridge", "boosting", "lightgbm")),
            shown(old, (name, "plain")),
            shown(plain.count(), ("xrfm", name), "d"),
            *(shown(ratio, (name, "plain"), ".3f") for ratio in against),
        )
    return [table]


def certainty_and_smoother_table(results, tables):
    """The gaps between probabilities and frequencies are pooled over the splits."""
    table = Table(
        *("Table", "Ridge: coverage or calibration error", "Smoother: the same"),
        *("Smoother's error over neighbours'", "Speed-up in predicting"),
    )
    error = ratios(results, "error", "smoother", "neighbours")
    speed = ratios(results, "predict", "neighbours", "smoother")

    def certainty(model, name):
        own = results.query("model == @model and table == @name and variant == 'plain'")
        if own.empty:
            return ""
        if "gaps" in own.dropna(axis=1):
            return f"{np.abs(np.mean(list(own.gaps), axis=0)).sum():.3f}"
        return f"{own.coverage.mean():.1%}"

    for name in tables:
        sure = (certainty(model, name) for model in ("ridge", "smoother"))
        table.add(name, *sure, shown(error, (name, "plain")), shown(speed, (name, "plain"), ".1f"))
    return [table]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS)
    parser.add_argument("--models", nargs="*", choices=MODELS, default=list(MODELS)[:-1])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--results", type=Path)
    given = parser.parse_args()
    with threadpool_limits(1):
        results = run(given.tables, given.variants, given.models, given.seeds, given.results)
    for report in (errors_table, times_table, certainty_and_smoother_table):
        print(*report(results, given.tables), sep="\n\n", end="\n\n")
