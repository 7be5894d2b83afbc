"""From what a caller passed to a sample, and the problem of thinning it."""

from dataclasses import replace

from fewpoints.kernels import fit_kernel, fit_split_kernel
from fewpoints.kernels.stein import Stein
from fewpoints.samples import Encoder, Sample, as_rows, as_size
from fewpoints.samples.burn_in import restored, without_burn_in
from fewpoints.samples.checks import as_row_numbers
from fewpoints.samples.likeness import with_target
from fewpoints.samples.rows import Rows
from fewpoints.samples.sample import named_in
from fewpoints.samples.scores import join_scores, refuse_implausible_scores
from fewpoints.samples.selection import are_names
from fewpoints.samples.targets import Targets, as_targets
from fewpoints.samples.weighting import Weights
from fewpoints.settings import Inputs, Settings
from fewpoints.thinning.debiasing import debias
from fewpoints.thinning.goal import Goal
from fewpoints.thinning.problem import Problem
from fewpoints.thinning.supervised import Labelled
from fewpoints.workers import Workers


def pose(inputs: Inputs, settings: Settings, workers: Workers) -> tuple[Sample, Problem]:
    rows = as_rows(inputs.sample, "sample" if inputs.y is None else "X", settings.selection.group)
    keep = as_row_numbers([] if inputs.keep is None else inputs.keep, len(rows.whole), "keep")
    rows, burnt = restored(without_burn_in(rows, settings.burn_in), keep)
    weights = Weights.of(rows, inputs.sample_weight, inputs.log_weight)
    _check_method(inputs, weights, settings)
    sample, problem = _posed(inputs, rows, weights.without(burnt, len(rows)), settings, workers)
    return sample, replace(problem, kept=rows.places(keep), candidates=sample.candidates)


def _posed(
    inputs: Inputs, rows: Rows, weights: Weights, settings: Settings, workers: Workers
) -> tuple[Sample, Problem]:
    targets = None if inputs.y is None else Targets.of(inputs.y, rows)
    reserved = targets.names if targets and targets.is_in_x else named_in(rows, inputs.scores)
    reserved = [*reserved, *weights.columns]
    selection, n_jobs = settings.selection, workers.count
    if inputs.target is None:
        sample = Sample.of(rows, weights.values, selection, reserved=reserved, n_jobs=n_jobs)
    else:
        like = as_rows(inputs.target, "target", selection.group)
        sample = with_target(rows, weights, like, inputs.target_weight, selection, reserved, n_jobs)
    size = as_size(settings.size, len(rows))
    if targets is not None:
        return _for_a_loss(sample, targets, size, settings)
    if inputs.scores is not None:
        scores = sample.gradients(inputs.scores, workers.count)
        scores = scores if are_names(inputs.scores) else rows.cut(scores, "scores")
        joined = join_scores(sample.points, scores)
        return _for_a_density(replace(sample, points=joined), size, settings, workers)
    typical = sample.typical_points, sample.schema.n_categories
    kernel = fit_kernel(settings.kernel, *typical)
    split = fit_split_kernel(settings.split_kernel, kernel, *typical)
    return sample, Problem(
        sample.points, sample.weights, Goal(kernel), split, sample.schema, settings
    )


def _for_a_loss(
    sample: Sample, targets: Targets, size: int, settings: Settings
) -> tuple[Sample, Problem]:
    values, has_classes = as_targets(targets.values(), len(sample.points), settings.task, size)
    labelled = Labelled.join(sample.points, values, has_classes, sample.weights)
    on_features = "gaussian" if settings.kernel is None else settings.kernel
    kernel = fit_kernel(on_features, sample.typical_points, sample.schema.n_categories)
    encoder = Encoder(targets.names, categorical=targets.names if has_classes else ())
    sample = replace(sample, points=labelled.points, targets=targets.rows, target_encoder=encoder)
    return sample, replace(labelled.problem(kernel, settings), schema=sample.schema)


def _for_a_density(
    sample: Sample, size: int, settings: Settings, workers: Workers
) -> tuple[Sample, Problem]:
    refuse_implausible_scores(sample.points)
    if settings.is_published and getattr(settings.kernel, "bandwidth", None):
        stein, tilt, anchor = Stein.fitted_on(settings.kernel, sample.points), None, None
    else:
        stein, tilt, anchor = debias(sample.points, sample.weights, size, settings, workers)
    goal = Goal(anchor if settings.method == "auto" else None, stein)
    problem = Problem(sample.points, sample.weights, goal, goal.kernel, sample.schema, settings)
    return sample, replace(problem, tilt=tilt)


def _check_method(inputs: Inputs, weights: Weights, settings: Settings) -> None:
    method, has_scores = settings.method, inputs.scores is not None
    if weights.values is not None and method != "auto":
        cause = f", and this sample is weighted by {weights.source}" * weights.are_own
        raise ValueError(f'method="{method}" takes no sample_weight{cause}; use method="auto".')
    if inputs.target is None and inputs.target_weight is not None:
        raise ValueError("target_weight needs target, the sample that it weighs.")
    if inputs.target is not None and has_scores:
        raise ValueError("target and scores each say what the rows stand in for; give only one.")
    if method == "stein" and not has_scores:
        raise ValueError('method="stein" needs scores, the gradients of the log density.')
    if has_scores and method == "compress++":
        raise ValueError('method="compress++" takes no scores; use "auto", "stein" or "kt".')
    if has_scores and settings.split_kernel is not None:
        raise ValueError("With scores the Stein kernel splits too; leave split_kernel out.")
