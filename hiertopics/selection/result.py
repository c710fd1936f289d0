"""What a search found, and how it is saved and loaded."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from hiertopics.blocks.protocol import Block
from hiertopics.data.archive import Archive, new_result_file, write_archive
from hiertopics.data.text.tokens import Tokenizer
from hiertopics.display import Displayed
from hiertopics.inference.fit import Fit
from hiertopics.inference.storage import pack_fit, unpack_fit
from hiertopics.selection.doubt import Worth

if TYPE_CHECKING:
    import pandas as pd

FAILED = "failed: "


class Row(NamedTuple):
    vector: str
    name: str
    states: int | None
    elbo: float
    gap: float  # to the highest ELBO
    spread: float | None  # between a finalist's best and worst start
    held_out: float | None  # a finalist's mean log probability of hidden symbols
    iterations: int
    seconds: float
    parameters: int
    note: str


@dataclass(frozen=True, eq=False, repr=False)
class SearchResult(Displayed):
    #: The fit with the highest ELBO, or the one with fewest parameters if several are tied.
    best: Fit
    #: The same among the models that draw states. Usually this is `best`.
    best_drawn: Fit
    #: The same again without any chain, if such a model was tried.
    best_unordered: Fit | None
    #: Every model at its best, from the highest ELBO down, with the effort of all its fits.
    rows: tuple[Row, ...]
    #: Every fit, in the order of the search.
    attempts: tuple[Row, ...]
    worths: tuple[Worth, ...]
    #: What the best model says about the data, and what is in doubt, in plain words.
    finding: str
    settings: Mapping[str, Any]

    @property
    def table(self) -> pd.DataFrame:
        """One row per model tried."""
        return _frame(self.rows)

    @property
    def failures(self) -> list[Row]:
        """The last rows of the table: the fits that failed, each with its error as the note."""
        return [row for row in self.rows if row.note.startswith(FAILED)]

    @property
    def device(self) -> str:
        return ", ".join(sorted(self.settings["devices"]))

    @property
    def trials(self) -> pd.DataFrame:
        """One row per fit."""
        return _frame(self.attempts)

    @property
    def worth(self) -> pd.DataFrame:
        """Per level, the lead of the winner's assumption over the best that was tried instead."""
        import pandas as pd

        return pd.DataFrame(self.worths).astype({"nats_per_symbol": float}).set_index("level")

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the result into a folder that holds no other."""
        winners = self.best, self.best_drawn, self.best_unordered
        fits = [fit for fit in dict.fromkeys(winners) if fit is not None]
        packed = [pack_fit(fit) for fit in fits]
        header = {
            "kind": "search",
            "fits": [archive.header for archive in packed],
            "winners": [None if fit is None else fits.index(fit) for fit in winners],
            "rows": [row._asdict() for row in self.rows],
            "attempts": [row._asdict() for row in self.attempts],
            "worths": self.worths,
            "finding": self.finding,
            "settings": dict(self.settings),
        }
        arrays = {name: x for n, fit in enumerate(packed) for name, x in fit.under(str(n)).items()}
        write_archive(new_result_file(Path(folder)), Archive(header, arrays))

    @classmethod
    def unpack(
        cls, archive: Archive, blocks: Iterable[Block], tokenizer: Tokenizer | None
    ) -> SearchResult:
        header = archive.header
        fits = [
            unpack_fit(archive.part(own, str(n)), blocks, tokenizer)
            for n, own in enumerate(header["fits"])
        ]
        rows, attempts = (tuple(Row(**row) for row in header[key]) for key in ("rows", "attempts"))
        worths = tuple(Worth(*worth) for worth in header["worths"])
        best, drawn, unordered = header["winners"]
        winners = fits[best], fits[drawn], None if unordered is None else fits[unordered]
        return cls(*winners, rows, attempts, worths, header["finding"], header["settings"])

    def __repr__(self) -> str:
        return f"SearchResult({len(self.rows)} models, best={self.best})"


def _frame(rows: tuple[Row, ...]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(rows).astype({"states": "Int64", "spread": float, "held_out": float})
