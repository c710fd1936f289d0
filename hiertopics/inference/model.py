"""A model: one block per level, numbers of states, and any fixed priors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hiertopics.blocks.builtin import GivenBlock, parse_vector
from hiertopics.blocks.names import spelled
from hiertopics.blocks.protocol import Block
from hiertopics.data.checkpoints import Where
from hiertopics.data.corpus import Corpus, checked_corpus
from hiertopics.data.level import level_number
from hiertopics.devices import Choice, on_device
from hiertopics.display import Displayed
from hiertopics.errors import InputError, positive_number, whole_number
from hiertopics.inference.dirichlet import Prior
from hiertopics.inference.plan import Plan
from hiertopics.inference.seeding import Anchors, checked_anchors
from hiertopics.inference.variational import Key, Role

if TYPE_CHECKING:
    from hiertopics.inference.fit import Fit
    from hiertopics.inference.sampling import Sample

type GivenPrior = float | Sequence[float]
type States = int | Mapping[str, int]
MAX_STATES = 10_000
#: A fixed prior outside this range is beyond the float32 in which weights are made.
PRIOR_RANGE = 1e-12, 1e8
_SETTINGS = "states", "alpha", "beta", "anchors"


@dataclass(frozen=True, init=False, repr=False)
class Model(Displayed):
    """One assumption per level, from the outermost to the leaves.

    `states`, `alpha` (the tables' prior) and `beta` (the emissions') are each one value for all
    levels, or a mapping from level names. A prior is a number or a vector. A given prior stays
    fixed; an omitted one is learned. `anchors` maps states to symbols that they should favour.
    """

    blocks: tuple[Block, ...]
    states: int | Mapping[str, int] | None
    alpha: GivenPrior | Mapping[str, GivenPrior] | None
    beta: GivenPrior | Mapping[str, GivenPrior] | None
    anchors: Anchors | None

    def __init__(
        self,
        assumptions: str | Sequence[GivenBlock],
        states: int | Mapping[str, int] | None = None,
        alpha: GivenPrior | Mapping[str, GivenPrior] | None = None,
        beta: GivenPrior | Mapping[str, GivenPrior] | None = None,
        anchors: Anchors | None = None,
    ) -> None:
        blocks = parse_vector(assumptions)
        if states is None and any(block.state == "drawn" for block in blocks):
            raise InputError(f"{spelled(blocks)} draws states: say how many with states=")
        object.__setattr__(self, "blocks", blocks)
        object.__setattr__(self, "states", _per_level(states, "states", checked_states))
        object.__setattr__(self, "alpha", _per_level(alpha, "alpha", checked_prior))
        object.__setattr__(self, "beta", _per_level(beta, "beta", checked_prior))
        object.__setattr__(self, "anchors", anchors and frozendict(checked_anchors(anchors)))

    @property
    def assumptions(self) -> tuple[str, ...]:
        return tuple(block.name for block in self.blocks)

    def fit(
        self,
        corpus: Corpus,
        seed: int = 0,
        *,
        warm_up: int | None = None,
        iterations: int | None = None,
        starts: int | None = None,
        device: Choice = None,
        checkpoint: Where = None,
        progress: bool = False,
    ) -> Fit:
        """Fit by variational Bayes.

        Each of `starts` gets at most `warm_up` iterations with posterior means. The best goes on to
        at most `iterations` true updates. Each phase ends early once the bound levels off. By
        default, the cheaper the model the more starts it gets. `checkpoint` is a folder from
        which the same call goes on after an interruption.
        """
        from hiertopics.inference.fitting import fit_model

        with on_device(device):
            return fit_model(self, corpus, seed, warm_up, iterations, starts, checkpoint, progress)

    def fit_batches(
        self,
        corpus: Corpus,
        seed: int = 0,
        *,
        batch: int | None = None,
        epochs: int = 1,
        rate: Callable[[int], Any] | None = None,
        device: Choice = None,
        checkpoint: Where = None,
        progress: bool = False,
    ) -> Fit:
        """Fit by stochastic variational inference, on about `batch` leaves at a time.

        `rate` is a schedule such as optax's: the weight, from 0 to 1, of the batch at each step.
        The ELBO is that of a last, full pass.
        """
        from hiertopics.batches.stochastic import Course, fit_in_batches

        return fit_in_batches(
            self, corpus, Course(batch, epochs, rate, seed, device, checkpoint, progress)
        )

    def sample(
        self,
        shape: Sequence[int] | Corpus,
        symbols: int | Mapping[str, int] = 500,
        seed: int = 0,
        levels: Sequence[str] | None = None,
    ) -> Sample:
        """Draw parameters from the priors, then states, then symbols.

        `shape` is the number of children at each level, or a corpus whose tree is reused.
        `symbols` is the size of the leaves' vocabulary, or a mapping from levels to sizes.
        """
        from hiertopics.inference.sampling import sample_model

        return sample_model(self, shape, symbols, seed, levels)

    def plan(self, corpus: Corpus) -> Plan:
        """Lay the model over a corpus, checking that they agree."""
        checked_corpus(corpus)
        if len(self.blocks) != len(corpus.levels):
            raise InputError(
                f"the model has {len(self.blocks)} assumptions ({spelled(self.blocks)}), but the "
                f"data has {len(corpus.levels)} levels ({', '.join(corpus.levels)})"
            )
        drawn = [level for level, block in enumerate(self.blocks) if block.state == "drawn"]
        states = _by_number(self.states, "states", corpus, drawn, "draws no states")
        for level in drawn:
            if level not in states:
                raise InputError(f"states gives no number for the level {corpus.levels[level]!r}")
        sizes = [states.get(level, 0) for level in range(len(self.blocks))]
        plan = Plan(corpus, self.blocks, sizes, anchors=self.anchors)
        if self.anchors and not plan.emitted:
            raise InputError(
                f"under {spelled(self.blocks)} no drawn state emits, so none has anchors"
            )
        return plan

    def fixed_priors(self, plan: Plan) -> dict[Key, Prior]:
        corpus = plan.corpus
        states = {level: wiring.states for level, wiring in plan.wirings.items()}
        symbols = {
            n: len(level.vocabulary) for n, level in enumerate(corpus.tree) if level.vocabulary
        }
        settings: list[tuple[Role, str, dict[int, int], str]] = [
            ("table", "alpha", states, "states"),
            ("emission", "beta", symbols, "symbols"),
        ]
        priors = {}
        for role, name, sizes, outcomes in settings:
            given = _by_number(getattr(self, name), name, corpus, [*sizes], f"has no {outcomes}")
            for level, prior in given.items():
                if np.ndim(prior) and len(prior) != sizes[level]:
                    raise InputError(
                        f"{name} has {len(prior)} entries, but the level "
                        f"{corpus.levels[level]!r} has {sizes[level]} {outcomes}"
                    )
                priors[Key(role, level)] = np.full(sizes[level], prior, np.float64)
        return priors

    def settings(self) -> dict[str, Any]:
        """The arguments besides the assumptions that rebuild this model, as plain values."""
        values = {name: getattr(self, name) for name in _SETTINGS}
        return {
            name: dict(value) if isinstance(value, Mapping) else value
            for name, value in values.items()
            if value is not None
        }

    def identity(self, plan: Plan) -> dict[str, Any]:
        """What must be the same for interrupted work to go on."""
        return {"model": repr(self), "rows": [wiring.digest for wiring in plan.wirings.values()]}

    def __reduce__(self) -> tuple[type, tuple]:
        return Model, (self.blocks, *map(self.settings().get, _SETTINGS))

    def __hash__(self) -> int:
        return hash(self.assumptions)

    def __repr__(self) -> str:
        settings = "".join(f", {name}={value!r}" for name, value in self.settings().items())
        return f"Model({spelled(self.blocks)!r}{settings})"


def checked_states(value: object, what: str) -> int:
    if (states := whole_number(value, what)) > MAX_STATES:
        raise InputError(f"{what} is {states:,}, and the limit is {MAX_STATES:,}")
    return states


def checked_prior(value: Any, what: str) -> GivenPrior:
    if isinstance(value, list | tuple) or np.ndim(value):
        return tuple(checked_number(entry, f"each entry of {what}") for entry in value)
    return checked_number(value, what)


def checked_number(value: object, what: str) -> float:
    number = positive_number(value, what)
    if not PRIOR_RANGE[0] <= number <= PRIOR_RANGE[1]:
        raise InputError(f"{what} must lie between {PRIOR_RANGE[0]:g} and {PRIOR_RANGE[1]:g}")
    return number


def _per_level(value: Any, what: str, check: Any) -> Any:
    if not isinstance(value, Mapping):
        return None if value is None else check(value, what)
    if not all(isinstance(level, str) for level in value):
        raise InputError(f"the keys of {what} must be level names, not {list(value)}")
    return frozendict({key: check(value[key], f"{what}[{key!r}]") for key in value})


def _by_number(
    value: Any, what: str, corpus: Corpus, levels: Sequence[int], otherwise: str
) -> dict[int, Any]:
    """A setting's value at each of `levels` for which it has one."""
    if not isinstance(value, Mapping):
        return {} if value is None else dict.fromkeys(levels, value)
    for name in value:
        if level_number(corpus.levels, name) not in levels:
            raise InputError(f"{what} names the level {name!r}, which {otherwise}")
    return {corpus.number(name): entry for name, entry in value.items()}
