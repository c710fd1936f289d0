"""From the standings of a search to its table, and to what it means."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hiertopics.blocks.meaning import in_plain_words
from hiertopics.blocks.names import common_name, spelled
from hiertopics.blocks.structure import Structures, Vector
from hiertopics.data.corpus import Corpus
from hiertopics.selection import doubt
from hiertopics.selection.attempt import detached
from hiertopics.selection.promotion import family
from hiertopics.selection.race import Race
from hiertopics.selection.result import FAILED, Row, SearchResult
from hiertopics.selection.standings import TIE, Trial


def summarise(race: Race, structures: Structures, settings: Mapping[str, Any]) -> SearchResult:
    standings, corpus = race.standings, race.setting.corpus
    (winner, best), trials = standings.winner(), standings.trials
    is_overdue = time.time() > race.setting.deadline
    by_model = {t.vector: [u for u in trials if u.vector == t.vector] for t in trials}
    shown = {vector: max(own, key=lambda trial: trial.elbo) for vector, own in by_model.items()}
    shown[winner.vector], top = winner, max(trial.elbo for trial in trials)
    sizes = {t.vector: t.sizes for t in (*shown.values(), *standings.finalists())}
    starts = {v: [t for t in own if t.heat and t.sizes == sizes[v]] for v, own in by_model.items()}
    if is_overdue:  # a start that was cut off says nothing of the spread
        starts = {vector: [] for vector in starts}
    scores = {} if is_overdue else _held_out_scores(race, [winner, *standings.finalists()])

    def notes(trial: Trial) -> Iterable[str]:
        margin = max(doubt.margin(starts[vector]) for vector in (winner.vector, trial.vector))
        most, gap = max(own.states or 0 for own in by_model[trial.vector]), top - trial.elbo
        if 0 < most < (winner.states or 0) and family(race, trial) == family(race, winner):
            gap = doubt.lead(winner.vector, trial.vector, trials)  # the winner went on for it
        if trial == winner:
            yield "best"
        elif gap <= margin:
            yield "tie" if trial.elbo >= top - TIE else "tie within the spread"
        if 0 < most < max(settings["states"] or [winner.states or 0]):
            yield f"dropped after K={most}"

    def model_row(trial: Trial) -> Row:
        own, elbos = by_model[trial.vector], [start.elbo for start in starts[trial.vector]]
        return _row(corpus, top, trial, notes(trial))._replace(
            iterations=sum(fit.iterations for fit in own),
            seconds=sum(fit.seconds for fit in own),
            spread=max(elbos) - min(elbos) if len(elbos) > 1 else None,
            held_out=scores.get(trial.vector),
        )

    rows = sorted(map(model_row, shown.values()), key=lambda row: -row.elbo)
    finding = in_plain_words(winner.vector, corpus.levels, corpus.has_symbols, winner.sizes)
    if orderless := [
        n for n, level in zip(corpus.levels, corpus.tree, strict=True) if not level.is_ordered
    ]:
        tried = {
            n for t in trials for n, b in zip(corpus.levels, t.vector, strict=True) if b.is_chain
        }
        if names := [name for name in orderless if name not in tried]:
            finding.append(
                f"No chain was tried for {' or '.join(names)}, as no order was declared."
            )
    if race.failures:
        finding.append(f"{len(race.failures)} of the fits failed, so the ranking is incomplete.")
    drawn, unordered = standings.drawn_winner() or best, standings.unordered_winner()
    return SearchResult(
        best,
        drawn,
        drawn
        if not any(block.is_chain for block in drawn.model.blocks)
        else unordered and unordered[1],
        (*rows, *_failed_rows(race)),
        tuple(_row(corpus, top, trial) for trial in trials),
        tuple(doubt.worths(winner.vector, trials, structures, corpus)),
        " ".join([*finding, *_caveats(rows, winner, settings, is_overdue)]),
        {**settings, "rounds": race.rounds, "devices": dict(Counter(race.devices))},
    )


def _row(corpus: Corpus, top: float, trial: Trial, notes: Iterable[str] = ()) -> Row:
    notes = [*notes, *([] if trial.converged else ["cut short"])]
    if len(set(trial.sizes)) > 1:
        notes.append("K=" + "/".join(map(str, trial.sizes)))
    name = common_name(trial.vector, corpus.levels, corpus.has_symbols)
    effort = trial.iterations, trial.seconds, trial.parameters
    scores = trial.elbo, top - trial.elbo, None, None
    return Row(spelled(trial.vector), name, trial.states, *scores, *effort, ", ".join(notes))


def _held_out_scores(race: Race, trials: Sequence[Trial]) -> dict[Vector, float]:
    fits = {trial.vector: race.standings.fit_of(trial) for trial in reversed(trials)}
    scores = {v: race.submit(doubt.held_out_score, detached(fit)) for v, fit in fits.items()}
    return {vector: own.result() for vector, own in scores.items() if not own.exception()}


def _failed_rows(race: Race) -> list[Row]:
    corpus, nothing = race.setting.corpus, (math.nan, math.nan, None, None, 0, 0.0, 0)
    return [
        Row(
            spelled(v),
            common_name(v, corpus.levels, corpus.has_symbols),
            sizes[-1] if sizes else None,
            *nothing,
            f"{FAILED}{cause}",
        )
        for (v, sizes), cause in race.failures.items()
    ]


def _caveats(
    rows: Sequence[Row], winner: Trial, settings: Mapping[str, Any], is_overdue: bool
) -> Iterable[str]:
    if tied := [row.name or row.vector for row in rows if row.note.startswith("tie")]:
        others = "; ".join(tied[:3]) + (f"; and {len(tied) - 3} more" if len(tied) > 3 else "")
        yield f"The data cannot tell this from: {others}."
    most, given = settings["max_states"], settings["states"]
    if most in winner.sizes and (given is None or len(given) > 1):
        limit = "largest that the search may choose" if given is None else "largest given"
        yield f"K = {most} is the {limit}, so more states may fit better."
    if is_overdue:
        yield "The time budget ran out, so a longer search may find a better model."
