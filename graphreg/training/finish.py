"""Step 9, finish: give the chosen learners every row, and describe the result."""

from dataclasses import dataclass

from graphreg.data.encoding import Layout
from graphreg.model.adaptation_state import AdaptationState
from graphreg.model.learners import Job
from graphreg.model.predictor import Predictor, Term
from graphreg.model.profile import Profile
from graphreg.model.summary import PartitionSummary
from graphreg.training.adaptation_state import make_adaptation_state
from graphreg.training.candidates import Trained
from graphreg.training.column_summaries import column_summaries
from graphreg.training.learning import refit, stream
from graphreg.training.profile import make_profile
from graphreg.training.sample import Sample, draw_rows
from graphreg.training.select import Choice, FitResult
from graphreg.training.summarize import summarize

# The chosen learners are fitted again on this many rows, which are all that trees see. The others go on over the rest.
REFIT_ROWS, REFIT_CELLS = 1_000_000, 15_000_000


@dataclass(frozen=True)
class FittedPartition:
    """All that a model holds for one partition."""

    predictor: Predictor
    state: AdaptationState
    profile: Profile
    summary: PartitionSummary


def finish(result: FitResult, job: Job, finish_plain: bool) -> FittedPartition:
    """Build the predictor, what adapting and monitoring need, and the summary.

    Plain training's predictor is kept for adapting, if it can run on the same inputs. It gets the rows beyond the
    sample only with `finish_plain`.
    """
    chosen, plain, refitted = result.chosen, result.plain, dict[Trained, Term]()
    size = refit_size(result.sample, chosen.problem.layout)
    predictor, plain_predictor = _predictor(chosen, size, job, refitted), None
    encoder = chosen.problem.encoder
    if plain is not None and plain.blend != chosen.blend:
        encoder = encoder.widened(plain.problem.encoder)
        if encoder is plain.problem.encoder:
            if result.sample.cutting and not finish_plain:  # only labels can bring it into use, and judge it as it is
                refitted |= {trained: trained.term for trained in plain.blend}
            plain_predictor = _predictor(plain, size if finish_plain else None, job, refitted)
    columns = column_summaries(result)
    worth = {column.name: column.plain_worth or 0.0 for column in columns}
    state = make_adaptation_state(result, encoder, predictor, plain_predictor, worth)
    profile = make_profile(result, encoder, state, worth)
    return FittedPartition(predictor, state, profile, summarize(result, columns, size))


def refit_size(sample: Sample, layout: Layout) -> int:
    """Return how many rows a learner can be fitted to at once."""
    width = max(sample.table.cells_per_row, layout.encoding.width)
    return max(len(sample.table), min(len(sample.positions), REFIT_ROWS, REFIT_CELLS // width))


def _predictor(choice: Choice, size: int | None, job: Job, refitted: dict[Trained, Term]) -> Predictor:
    """Refit each learner on `size` rows, and let it stream the rest. None stands for the sample, and nothing more."""
    problem, sample = choice.problem, choice.problem.encoder.sample
    if size is not None and size > len(sample.table):
        rows = problem.encoder(
            draw_rows(sample.dataset, sample.positions, sample.table.columns, size, job.settings.seed)
        )
        terms = [refit(problem, trained, rows, job) for trained in choice.blend]
        del rows  # before streaming fills memory again
    else:
        for trained in choice.blend.keys() - refitted.keys():
            refitted[trained] = trained.refitted or refit(problem, trained, problem.rows, job)
        terms = [refitted[trained] for trained in choice.blend]
    if size is not None and len(sample.positions) > len(sample.table):
        solved = size == len(sample.positions)
        terms = [
            term if solved and term.learner.calibrated else stream(problem, trained, term, job)
            for trained, term in zip(choice.blend, terms, strict=True)
        ]
    return Predictor(terms, list(choice.blend.values()))
