"""Thinning rows that are all at hand. Every other route ends here, with a summary of its rows."""

from fewpoints.arrays import Seed
from fewpoints.coreset import Coreset
from fewpoints.pools import repeatable
from fewpoints.samples import as_generator, as_size
from fewpoints.samples.tensors import device_for
from fewpoints.settings import Inputs, Settings
from fewpoints.thinning.posing import pose
from fewpoints.thinning.tolerance import thin_to_tolerance
from fewpoints.workers import Workers


@repeatable
def thin_in_memory(inputs: Inputs, settings: Settings, seed: Seed) -> Coreset:
    rng, device = as_generator(seed), device_for(settings.device, inputs.sample)
    with Workers(settings.n_jobs, settings.progress, device) as workers:
        sample, problem = pose(inputs, settings, workers)
        if settings.tolerance is None:
            choice = problem.run(as_size(settings.size, len(sample.rows)), workers, rng)
        else:
            choice = thin_to_tolerance(problem, settings.tolerance, workers, rng)
    return Coreset.of(inputs, sample, problem, choice, rng).noting(seed)
