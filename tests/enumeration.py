"""A tree model by brute force: every assignment, scored from the definitions.

Nothing here uses the engine. Levels are numbered from 0, and a node is (level, row).
"""

import itertools

import numpy as np
from scipy.special import gammaln, logsumexp

READS_PARENT = {"P-dep", "B-dep", "second-order given parent"}
MEMORY = {"S-dep": 1, "B-dep": 1, "left-to-right": 1, "second-order": 2}
MEMORY["second-order given parent"] = 2
ROOT = (-1, 0)


class Enumeration:
    def __init__(self, corpus, names, states, row_labels=None):
        self.corpus, self.names, self.states = corpus, names, states
        self.row_labels = row_labels or {}
        self.drawn_levels = [d for d, name in enumerate(names) if name not in ("I-det", "P-det")]
        self.drawn = [(d, n) for d in self.drawn_levels for n in range(len(corpus.tree[d]))]
        grid = np.array(list(itertools.product(*(range(states[d]) for d, _ in self.drawn))), int)
        self.size = len(grid)
        self.z = dict(zip(self.drawn, grid.T, strict=True))
        self.observed = [
            ((d, n), symbol)
            for d, level in enumerate(corpus.tree)
            for n, symbol in enumerate(level.symbols)
            if symbol >= 0
        ]
        self.live = set()
        for node, _ in self.observed:
            self._mark_live(self.source(node))

    def parent(self, node):
        return node[0] - 1, self.corpus.tree[node[0]].parents[node[1]]

    def source(self, node):
        """The node whose state this one has."""
        while node != ROOT and self.names[node[0]] == "P-det":
            node = self.parent(node)
        return node

    def state(self, node):
        source = self.source(node)
        return self.z.get(source, np.full(self.size, source[1]))

    def elders(self, node, most):
        d, n = node
        near = [(d, m) for m in range(max(n - most, 0), n)]
        return [elder for elder in near if self.parent(elder) == self.parent(node)]

    def _mark_live(self, node):
        if node in self.z and node not in self.live:
            self.live.add(node)
            name = self.names[node[0]]
            if name in READS_PARENT:
                self._mark_live(self.source(self.parent(node)))
            for elder in self.elders(node, MEMORY.get(name, 0)):
                self._mark_live(elder)

    def entry(self, node):
        """Per assignment, the (table, row, state) that the node is drawn from."""
        d, name = node[0], self.names[node[0]]
        table = self.state(self.parent(node)) if name in READS_PARENT else np.zeros(self.size, int)
        history = [self.z[elder] for elder in self.elders(node, MEMORY.get(name, 0))]
        if not history:
            row = np.full(self.size, -1)
        elif MEMORY[name] == 1:
            row = history[0]
        else:
            row = np.array([self.row_labels[d].index(h) for h in zip(*history, strict=True)])
        return table, row, self.z[node]

    def emission_entries(self):
        for node, symbol in self.observed:
            if self.source(node) in self.z:
                yield node[0], (np.zeros(self.size, int), self.state(node), symbol)

    def weigh(self, tables, emissions, predictive):
        """Set the distribution that the questions below are about."""
        self.live_score, silent_score = np.zeros(self.size), np.zeros(self.size)
        for node in self.drawn:
            if node in self.live:
                self.live_score += tables[node[0]][self.entry(node)]
            else:
                silent_score += predictive[node[0]][self.entry(node)]
        for d, entry in self.emission_entries():
            self.live_score += emissions[d][entry]
        self.log_normaliser = logsumexp(self.live_score + silent_score)
        self.q = np.exp(self.live_score + silent_score - self.log_normaliser)
        self.table_counts = {d: np.zeros(table.shape) for d, table in tables.items()}
        self.emission_counts = {d: np.zeros(table.shape) for d, table in emissions.items()}
        for node in self.live:
            np.add.at(self.table_counts[node[0]], self.entry(node), self.q)
        for d, entry in self.emission_entries():
            np.add.at(self.emission_counts[d], entry, self.q)

    def marginals(self, d):
        rows = [np.bincount(self.z[d, n], self.q, self.states[d]) for n in self._rows(d)]
        return np.reshape(rows, (-1, self.states[d]))

    def joint_marginals(self, d):
        """The parent axis has length one unless the parent has a drawn state."""
        k, joints = self.states[d], []
        for n in self._rows(d):
            source = self.source(self.parent((d, n)))
            read = source in self.z
            joint = np.zeros((self.states[source[0]] if read else 1, k + 1, k))
            elder = [self.z[elder] for elder in self.elders((d, n), 1)] or [k]
            np.add.at(joint, (self.z[source] if read else 0, elder[0], self.z[d, n]), self.q)
            joints.append(joint)
        return np.array(joints)

    def assignment_number(self, states):
        matches = np.ones(self.size, bool)
        for d, n in self.drawn:
            matches &= self.z[d, n] == states[d][n]
        return np.flatnonzero(matches)[0]

    def log_evidence(self, alpha, beta):
        """log p(symbols), with states summed and every Dirichlet row integrated out."""
        draws = [(("table", node[0]), *self.entry(node)) for node in self.drawn]
        draws += [(("emission", n[0]), 0, self.state(n), s) for n, s in self.observed]
        priors = {("table", d): a for d, a in alpha.items()}
        priors |= {("emission", d): b for d, b in beta.items()}
        score = np.zeros(self.size)
        for number, (key, table, row, outcome) in enumerate(draws):  # Polya's urn
            in_row = same = 0
            for other, *entry in draws[:number]:
                if other == key:
                    shares_row = (entry[0] == table) & (entry[1] == row)
                    in_row, same = in_row + shares_row, same + shares_row * (entry[2] == outcome)
            score += np.log((priors[key][outcome] + same) / (priors[key].sum() + in_row))
        return logsumexp(score)

    def _rows(self, d):
        return range(len(self.corpus.tree[d]))


def dirichlet_multinomial(counts, prior):
    counts = np.asarray(counts, float)
    rows = gammaln(prior.sum()) - gammaln(prior.sum() + counts.sum(axis=-1))
    return rows.sum() + (gammaln(prior + counts) - gammaln(prior)).sum()
