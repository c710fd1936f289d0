"""The user's keyword options, sorted into those for tables and those for text."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from hiertopics.data.corpus import Corpus, checked_corpus
from hiertopics.data.table.controls import FILE_TEXT, Controls, list_conditions
from hiertopics.data.text.cutting import Cutter
from hiertopics.errors import InputError

_FOR_TEXT = ("stop_words", "min_count", "tokenizer")


def controls_and_cutter(
    levels: Sequence[str] | None, options: Mapping[str, Any], like: Corpus | None
) -> tuple[Controls, Cutter]:
    """What is not given is as it was for `like`. `where` adds to its filter, unless it has ""."""
    known = [*(field.name for field in fields(Controls)), *_FOR_TEXT]
    if unknown := options.keys() - known:
        raise InputError(f"there is no option {min(unknown)}; the options are {', '.join(known)}")
    given = {name: value for name, value in options.items() if name not in _FOR_TEXT}
    given |= {} if levels is None else {"levels": levels if isinstance(levels, str) else [*levels]}
    if "where" in given:  # an iterator could be read only once
        given["where"] = list_conditions(given["where"])
    if like is None:
        return Controls(**given), Cutter(**{name: options[name] for name in options.keys() - given})
    text, before = checked_corpus(like).text, like.controls or {"levels": like.levels}
    cutter = Cutter.like(text) if text else Cutter(is_for_new_data=True)
    controls = {**before, **given}
    if "where" in given and "" not in (added := given["where"]):
        controls["where"] = [*filter(None, list_conditions(before.get("where", ()))), *added]
    if text and "text" in given and levels is None and before.get("text") in (None, FILE_TEXT):
        # Texts that came from files or strings now come from rows.
        outer = (f"{name}=doc" for name in like.levels[: -len(text.units)])
        controls |= {"levels": [*outer, *text.units], "order": given.get("order", {})}
    return Controls(**controls), cutter
