"""A model as a NumPyro program, with its discrete states summed out."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax import Array
from jaxtyping import Float
from numpyro.handlers import block, substitute
from numpyro.infer import init_to_value

from hiertopics.bayes import symbols as emitting
from hiertopics.bayes.sites import Replacement, Site
from hiertopics.bayes.tree import Evidence, LogTables, Tree
from hiertopics.blocks.structure import ROOT
from hiertopics.data.corpus import Corpus
from hiertopics.data.level import MISSING
from hiertopics.errors import InputError
from hiertopics.inference.fit import Fit, as_shown
from hiertopics.inference.model import Model
from hiertopics.inference.plan import Plan
from hiertopics.inference.seeding import as_evidence
from hiertopics.inference.variational import Key


class NumPyroModel:
    """A callable for NUTS, SVI and `Predictive`. Its sites are LEVEL_table and LEVEL_emission.

    `priors` replaces the Dirichlet prior of the sites that it names. `evidence` maps levels to
    functions that give each node's log likelihood under each state, and may sample further sites.
    A prior that the model leaves open is flat.
    """

    def __init__(
        self,
        model: Model,
        corpus: Corpus,
        priors: Mapping[str, Replacement] | None = None,
        evidence: Mapping[str, Callable[[], Float[Array, "nodes states"]]] | None = None,
    ) -> None:
        self.model, self.corpus, self._priors = model, corpus, dict(priors or {})
        self._plan = plan = model.plan(corpus)
        self._evidence = {plan.with_states(name): own for name, own in (evidence or {}).items()}
        self._fixed = model.fixed_priors(plan)
        if unknown := self._priors.keys() - {site.name for site in self._sites.values()}:
            names = ", ".join(site.name for site in self._sites.values())
            raise InputError(f"{model} has no site {min(unknown)!r}; its sites are {names}")
        if not all(map(callable, [*self._priors.values(), *self._evidence.values()])):
            raise InputError("priors are distributions or functions, and evidence is functions")
        bare = (
            replace(n, symbols=np.full_like(n.symbols, MISSING), vocabulary=(), known=None)
            for n in corpus.tree
        )
        observed = {plan.sources[level] for level in (*plan.emitted, *self._evidence, *plan.known)}
        self._tree = Tree(
            Plan(Corpus(corpus.levels, tuple(bare)), plan.blocks, plan.states, observed=observed)
        )

    def __reduce__(self) -> tuple[type, tuple]:
        evidence = {
            self.corpus.levels[level]: function for level, function in self._evidence.items()
        }
        return type(self), (self.model, self.corpus, self._priors, evidence)

    def __call__(self, symbols: Mapping[str, Any] | None = None, *, generate: bool = False) -> None:
        """Observe the corpus, or in its place `symbols`: per level, places in its vocabulary.

        With `generate`, draw the sites LEVEL_state and LEVEL_symbol instead.
        """
        tables, emissions = self._parameters()
        if generate:
            return self._generate(tables, emissions)
        codes = self._codes(symbols or {})
        total = self._tree.log_normaliser(tables, self._all_evidence(codes, emissions))
        total += sum(terms.sum() for terms in self._score_identities(codes).values())
        return numpyro.factor("data", total)

    def marginals(self, level: str | int, draw: Mapping[str, Any]) -> Float[Array, "nodes states"]:
        """p(state | data) of a level's nodes, under one draw of the sites."""
        number = self._plan.with_states(level)
        source = self._plan.sources[number]
        tables, evidence = self._substitute(draw)
        evidence.setdefault(
            source, jnp.zeros((self.corpus.size(source), self._plan.states[source]))
        )
        bare = self._tree.plan
        tree = Tree(Plan(bare.corpus, bare.blocks, bare.states, observed=set(evidence)))
        return tree.expect(tables, evidence)[1][1][source][self.corpus.ancestors(number, source)]

    def compute_log_likelihood(self, draws: Mapping[str, Any]) -> Float[Array, "draws nodes"]:
        """log p(data) of each outermost node under each of `draws`, as ArviZ's `loo` needs it."""
        plan, corpus = self._plan, self.corpus
        if plan.blocks[0].is_chain or any(
            plan.sources[n] == ROOT for n in plan.emitted_by_identities
        ):
            raise InputError(
                f"under {self.model}, the {corpus.levels[0]} nodes are not independent"
            )
        constant = jnp.zeros(len(corpus))
        for level, terms in self._score_identities(self._codes({})).items():
            constant += np.bincount(corpus.ancestors(level, 0), terms, len(corpus))
        return constant + jax.lax.map(
            lambda draw: self._tree.split_log_normaliser(*self._substitute(draw)), dict(draws)
        )

    def _score_identities(self, codes: Mapping[int, Array]) -> dict[int, Float[Array, " nodes"]]:
        return {
            level: emitting.urn_log_probability(
                self.corpus.ancestors(level, self._plan.sources[level]),
                codes[level],
                self._prior("emission", level),
            )
            for level in self._plan.emitted_by_identities
        }

    def _substitute(self, draw: Mapping[str, Any]) -> tuple[LogTables, dict[int, Array]]:
        """The tables and the evidence under one draw of the sites."""

        def check_given(site: dict) -> None:
            if site["type"] == "sample" and site["value"] is None and site["name"] not in draw:
                raise InputError(f"the draw has no value for the site {site['name']}")
            if site["type"] == "sample" and np.ndim(draw.get(site["name"], 0)) > len(
                site["fn"].shape()
            ):
                raise InputError(
                    f"the site {site['name']} has the shape {site['fn'].shape()}, not "
                    f"{np.shape(draw[site['name']])}; give one draw at a time"
                )

        given = substitute(data=dict(draw))
        with block(), given, substitute(substitute_fn=check_given):
            tables, emissions = self._parameters()
            return tables, dict(self._all_evidence(self._codes({}), emissions))

    def init_from(self, fit: Fit) -> Callable:
        """An `init_strategy` that starts at a variational fit's posterior means."""
        values: dict[str, Array] = {}
        if [own.vocabulary for own in fit.corpus.tree] != [
            own.vocabulary for own in self.corpus.tree
        ]:
            raise InputError("the fit was made on a corpus with other levels or vocabularies")
        for key, site in self._sites.items():
            if key not in fit.state.rows or fit.state.rows[key].counts.shape != site.shape:
                raise InputError(
                    f"block {site.block}: the fit has no {site.name} of shape {site.shown}"
                )
            values |= site.values(fit.state.rows[key].means(), site.name in self._priors)
        return init_to_value(values=values)

    @cached_property
    def _sites(self) -> dict[Key, Site]:
        plan, names, sites = self._plan, self.corpus.levels, {}
        for level, wiring in plan.wirings.items():
            shape, prior = plan.table_shape(level), self._prior("table", level) * wiring.prior
            shown = as_shown(np.broadcast_to(0, shape), plan, level).shape
            sites[Key("table", level)] = Site(
                f"{names[level]}_table", plan.blocks[level].name, prior, shape, shown
            )
        for level in plan.emitted:
            source, prior = (
                plan.sources[level],
                self._prior("emission", level) * plan.multiples(level),
            )
            shown = plan.states[source], len(self.corpus.vocabulary(level))
            sites[Key("emission", level)] = Site(
                f"{names[level]}_emission", plan.blocks[source].name, prior, (1, *shown), shown
            )
        return sites

    def _prior(self, role: Any, level: int) -> np.ndarray:
        size = self._plan.states[level] if role == "table" else len(self.corpus.vocabulary(level))
        return self._fixed.get(Key(role, level), np.ones(size))

    def _parameters(self) -> tuple[LogTables, LogTables]:
        logs: dict[str, dict[int, Array]] = {"table": {}, "emission": {}}
        for key, site in self._sites.items():
            logs[key.role][key.level] = site.log_rows(self._priors.get(site.name))
        return logs["table"], logs["emission"]

    def _codes(self, symbols: Mapping[str, Any]) -> dict[int, Array]:
        codes = {level: nodes.symbols for level, nodes in enumerate(self.corpus.tree)}
        for name, given in symbols.items():
            level, size = self.corpus.number(name), len(self.corpus.vocabulary(name))
            is_known = not isinstance(given, jax.core.Tracer)
            if np.shape(given) != codes[level].shape or (
                is_known and not np.isin(given, range(MISSING, size)).all()
            ):
                raise InputError(
                    f"{name} takes {len(codes[level]):,} symbols from -1 to {size - 1}"
                )
            codes[level] = given
        return {level: jnp.asarray(own) for level, own in codes.items()}

    def _all_evidence(self, codes: Mapping[int, Array], emissions: LogTables) -> Evidence:
        plan, evidence = self._plan, dict[int, Array]()
        found = [
            (n, emitting.evidence_of(plan, n, codes[n], emissions[n][0])) for n in plan.emitted
        ]
        for level, likelihood in self._evidence.items():
            source, logs = plan.sources[level], jnp.asarray(likelihood())
            if logs.shape != (shape := (self.corpus.size(level), plan.states[source])):
                raise InputError(
                    f"block {plan.blocks[source].name}: the evidence of "
                    f"{self.corpus.levels[level]} must have the shape {shape}, not {logs.shape}"
                )
            found.append((level, emitting.gathered(plan, level, logs)))
        found += [
            (n, jnp.asarray(as_evidence(own, plan.states[n]))) for n, own in plan.known.items()
        ]
        for level, logs in found:
            evidence[plan.sources[level]] = evidence.get(plan.sources[level], 0) + logs
        return evidence

    def _generate(self, tables: LogTables, emissions: LogTables) -> None:
        plan, key = self._plan, numpyro.prng_key()
        if key is None:
            raise InputError("generate=True is for Predictive, or under numpyro.handlers.seed")
        for likelihood in self._evidence.values():
            likelihood()  # for the sites that it samples
        keys = jax.random.split(key, len(self.corpus.levels) + 1)
        states = self._tree.draw(tables, keys[-1])
        for level, (name, source) in enumerate(zip(self.corpus.levels, plan.sources, strict=True)):
            if source in states:
                numpyro.deterministic(
                    f"{name}_state", states[source][self.corpus.ancestors(level, source)]
                )
            if self.corpus.vocabulary(level):
                weights = (
                    jnp.exp(emissions[level][0])
                    if source in states
                    else self._prior("emission", level)
                )
                numpyro.deterministic(
                    f"{name}_symbol", emitting.draw(plan, level, states, weights, keys[level])
                )
