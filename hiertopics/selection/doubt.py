"""Second opinions on a ranking: held-out prediction, and what each level's assumption is worth."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from hiertopics.blocks.names import spelled
from hiertopics.blocks.structure import Structures, Vector
from hiertopics.data.corpus import Corpus
from hiertopics.inference.fit import Fit
from hiertopics.inference.prediction import HeldOut, refit_local_rows, run_updates
from hiertopics.inference.schedule import PRUNE_THRESHOLD
from hiertopics.inference.variational import StepOptions
from hiertopics.selection import effort
from hiertopics.selection.attempt import Setting
from hiertopics.selection.standings import TIE, Trial

#: Iterations in which a fit forgets the hidden symbols, and the same for a dear one.
_FORGETTING, _DEAR_FORGETTING = 20, 3
_MOST_HIDDEN = 20_000


class Worth(NamedTuple):
    level: str
    assumption: str
    alternative: str  # the best model tried that differs at this level, if any
    nats_per_symbol: float | None


def held_out_score(setting: Setting, fit: Fit) -> float:
    """Refit without the hidden symbols, from the fit's own optimum, and predict them."""
    share = min(_MOST_HIDDEN / sum(level.frequencies.sum() for level in setting.corpus.tree), 0.1)
    held_out = HeldOut.of(setting.corpus, {}, share, setting.seed)
    plan = fit.model.plan(held_out.visible)
    steps = _DEAR_FORGETTING if effort.is_dear(plan) else _FORGETTING
    state = refit_local_rows(plan, fit.state, of_means=True, warm_up=steps)
    options = StepOptions(of_means=True, prune_threshold=PRUNE_THRESHOLD)
    state = run_updates(plan, state, [options] * steps)
    return held_out.score_as_is(plan, state, held_out.visible)


def margin(starts: Sequence[Trial]) -> float:
    """How far another optimum could move a finalist: the lead of its best start over its next."""
    best = sorted(trial.elbo for trial in starts)[-2:]
    return max(best[-1] - best[0], TIE) if best else TIE


def worths(
    winner: Vector, trials: Sequence[Trial], structures: Structures, corpus: Corpus
) -> list[Worth]:
    symbols, found = sum(int(level.frequencies.sum()) for level in corpus.tree), []
    for number, name in enumerate(corpus.levels):
        leads = {
            other: lead(winner, other, trials) for other in structures.alternatives(winner, number)
        }
        best = min(leads, key=leads.__getitem__, default=None)
        if best is None or math.isinf(leads[best]):
            found.append(Worth(name, winner[number].name, "", None))
        else:
            found.append(Worth(name, winner[number].name, spelled(best), leads[best] / symbols))
    return found


def lead(winner: Vector, other: Vector, trials: Sequence[Trial]) -> float:
    """The two at their best, but with no more states than the other was given."""
    theirs = [trial for trial in trials if trial.vector == other]
    most = max((trial.states or math.inf for trial in theirs), default=0)
    ours = [t.elbo for t in trials if t.vector == winner and (t.states or 0) <= most]
    return max(ours) - max(trial.elbo for trial in theirs) if ours and theirs else math.inf
