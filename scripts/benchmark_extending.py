"""The further blocks, a user's block, and NumPyro.

python scripts/benchmark_extending.py DATA/reuters [recovery copies gradient calibration]
"""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.contrib.control_flow import scan
from numpyro.infer import MCMC, NUTS, Predictive
from numpyro.infer.util import log_density
from scipy.stats import chisquare
from timing import Table, print_tables, steady

import hiertopics as ht
from hiertopics.blocks.chains import CHAINS
from hiertopics.inference.chunks import step
from hiertopics.inference.variational import initial_state

SEEDS = range(100, 110)


def recovery(_: Path) -> Table:
    """100 groups of 30 symbols from 100, with K = 5, alpha = 0.5 and beta = 0.05."""

    def winner(planted: ht.Block | str, seed: int, blocks: list[ht.Block]) -> ht.Block:
        corpus = ht.Model(["I-det", planted], 5, 0.5, 0.05).sample([100, 30], 100, seed).corpus
        return ht.search(corpus, 5, seed=seed, blocks=blocks, progress=False).best.model.blocks[1]

    yield ["Block", "Wins on its own data", "Wins on a plain chain's"]
    on_plain = [winner("S-dep", seed, [*CHAINS]) for seed in SEEDS]
    for block in CHAINS:
        wins = sum(winner(block, seed, [block]) == block for seed in SEEDS)
        yield [block.name, f"{wins} of {len(SEEDS)}", f"{on_plain.count(block)} of {len(SEEDS)}"]


class CopyOfSDep(ht.Block):
    name = "copy"

    def next_carry(self, carry: int | None, state: int) -> int:
        return state


def sentences(folder: Path) -> ht.Corpus:
    days = ht.read(folder / "march-2.json.gz").to_nested()
    return ht.Corpus.from_nested(
        [s for day in days for article in day for s in article], ["sentence", "word"]
    )


def copies(folder: Path) -> Table:
    corpus = sentences(folder)
    yield ["Block", "K", "Seconds an iteration"]
    for block, states in [
        ("S-dep", 30),
        (CopyOfSDep(), 30),
        *(("second-order", k) for k in (4, 8, 16)),
    ]:
        plan = ht.Model(["I-det", block], states).plan(corpus)
        state = initial_state(plan, {}, 0)
        took, _ = steady(lambda: step(plan, state, measure=True), 15 if states == 30 else 1)  # noqa: B023
        yield [str(block), str(states), f"{took:.3f}"]


def gradient(folder: Path) -> Table:
    """The peer's sentences are bucketed by length, and each bucket is padded and masked."""
    from numpyro.contrib.funsor import config_enumerate, enum
    from numpyro.contrib.funsor import log_density as summed_density

    def by_scan(table: jax.Array, emission: jax.Array, words: jax.Array) -> None:
        def transition(elder: jax.Array, word: jax.Array) -> tuple[jax.Array, None]:
            with numpyro.plate("sentences", words.shape[1]):
                state = numpyro.sample("state", dist.Categorical(table[elder]))
                # A Categorical would be spread over the whole vocabulary, and run out of memory.
                chance = jnp.where(word >= 0, emission[state, word], 1)
                numpyro.sample("word", dist.Bernoulli(chance), obs=jnp.ones_like(word))
            return state, None

        scan(transition, jnp.full(words.shape[1], len(table) - 1), words)

    corpus, rng = sentences(folder), np.random.default_rng(0)
    buckets: dict[int, list[np.ndarray]] = {}
    for words in np.split(
        corpus.tree[1].symbols, np.cumsum(np.bincount(corpus.tree[1].parents))[:-1]
    ):
        length = max(1 << (len(words) - 1).bit_length(), 2)
        buckets.setdefault(length, []).append(
            np.pad(words, (0, length - len(words)), constant_values=-1)
        )
    padded = [jnp.array(rows).T for rows in buckets.values()]
    summed = enum(config_enumerate(by_scan), first_available_dim=-2)
    peer = jax.jit(
        jax.value_and_grad(
            lambda draw, words: summed_density(
                summed, (draw["word_table"], draw["word_emission"], words), {}, {}
            )[0]
        )
    )

    yield ["K", "NumPyro's scan", "hiertopics", "Ratio", "Log densities"]
    for states in (10, 30):
        draw = {
            "word_table": jnp.array(rng.dirichlet(np.ones(states), states + 1)),
            "word_emission": jnp.array(rng.dirichlet(np.ones(len(corpus.vocabulary())), states)),
        }
        program = ht.NumPyroModel(ht.zoo.hmm(corpus, states), corpus)

        @jax.jit
        @jax.value_and_grad
        def ours(draw: dict, program: ht.NumPyroModel = program) -> jax.Array:
            return log_density(program, (), {}, draw)[1]["data"]["fn"].log_factor

        theirs = steady(lambda: jax.block_until_ready([peer(draw, w) for w in padded]), 1)  # noqa: B023
        own = steady(lambda: jax.block_until_ready(ours(draw)))  # noqa: B023
        values = sum(float(peer(draw, words)[0]) for words in padded), float(ours(draw)[0])
        times = (f"{took:.2f} ({compiling:.1f})" for took, compiling in (theirs, own))
        yield [
            str(states),
            *times,
            f"{theirs[0] / own[0]:.0f}",
            "{:,.0f} and {:,.0f}".format(*values),
        ]


def calibration(_: Path) -> Table:
    """Talts et al. (2018): among posterior draws, the truth's rank is uniform."""
    runs, draws, thinning = 500, 19, 8
    corpus = ht.Corpus.from_nested(
        [[0, 1, 2, 0, 1, 2][:size] for size in (6, 3, 5, 6, 1, 4)], ["doc", "word"]
    )

    def sharpness(sites: dict) -> np.ndarray:
        return np.sum(np.square(sites["word_emission"]), axis=(-1, -2))

    def first_symbol(sites: dict) -> np.ndarray:
        return np.sum(sites["word_emission"][..., 0], axis=-1)

    yield ["Model", "Quantity", "Ranks in five bins", "p"]
    for seed, make in enumerate((ht.zoo.mixture, ht.zoo.lda, ht.zoo.hmm), start=1000):
        program = ht.NumPyroModel(make(corpus, 2), corpus)
        truth = Predictive(program, num_samples=runs)(jax.random.key(seed), generate=True)

        @jax.jit
        def posterior(
            key: jax.Array, symbols: jax.Array, program: ht.NumPyroModel = program
        ) -> dict:
            settings = {"num_warmup": 150, "num_samples": draws * thinning, "thinning": thinning}
            mcmc = MCMC(NUTS(program), progress_bar=False, **settings)
            mcmc.run(key, {"word": symbols})
            return mcmc.get_samples()

        found = [posterior(jax.random.key(run), truth["word_symbol"][run]) for run in range(runs)]
        for quantity in (sharpness, first_symbol):
            ranks = np.sum(np.array([*map(quantity, found)]) < quantity(truth)[:, None], axis=1)
            bins = np.bincount(ranks // 4, minlength=5)
            yield [make.__name__, quantity.__name__, str(bins), f"{chisquare(bins).pvalue:.2f}"]


if __name__ == "__main__":
    print_tables(__doc__, [recovery, copies, gradient, calibration], ["numpyro"])
