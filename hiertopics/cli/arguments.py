"""The command's arguments. Nothing here loads JAX, so help and usage errors are instant."""

from argparse import ArgumentParser, ArgumentTypeError
from importlib.metadata import version
from pathlib import Path


def parser(kind: type[ArgumentParser] = ArgumentParser) -> ArgumentParser:
    whole = kind(
        prog="hiertopics",
        description="Find out whether nested data wants a mixture, LDA, an HMM or a hybrid.",
    )
    whole.add_argument("--version", action="version", version=version("hiertopics"))
    commands = whole.add_subparsers(dest="command", required=True)
    for name, purpose, parts in [
        (
            "search",
            "rank the structures of some data by ELBO",
            (_data, _text, _search, _workers, _blocks, _run),
        ),
        ("fit", "fit one model", (_data, _text, _fit, _blocks, _run)),
        (
            "phrases",
            "find phrases, and topics that read as phrases",
            (_data, _text, _phrases, _run),
        ),
        ("batch", "run the searches that a TOML file lists", (_batch, _workers, _device)),
        (
            "apply",
            "give the states of new files under a saved fit",
            (_saved, _data, _blocks, _apply, _device),
        ),
        ("report", "write the report of a saved result", (_saved, _blocks, _report)),
        ("demo", "search the State of the Union addresses", (_demo, _run)),
    ]:
        command = commands.add_parser(name, help=purpose, description=purpose)
        for add_options in parts:
            add_options(command)
    return whole


def _data(command: ArgumentParser) -> None:
    command.add_argument(
        "paths",
        type=Path,
        nargs="+",
        metavar="PATH",
        help="a folder or files of text, a table, or nested JSON",
    )
    add = command.add_argument_group("reading").add_argument
    add(
        "--levels",
        type=_names,
        help="from the outermost in: doc,sentence,word or customer,invoice,item",
    )
    add("--text", metavar="COLUMN", help="a table's column of text")
    add(
        "--order",
        type=_order,
        action="append",
        metavar="LEVEL[=COLUMN]",
        help="this level has an order: the column's, or else the rows'",
    )
    add("--counts", metavar="COLUMN", help="how often each row counts (once)")
    add("--labels", metavar="COLUMN", help="what to show for each symbol")
    add(
        "--where", action="append", metavar="TEST", help='keep only such rows, as in "Quantity > 0"'
    )
    add(
        "--symbols",
        type=_pair,
        action="append",
        metavar="LEVEL=COLUMN",
        help="an inner level's own symbols",
    )
    add("--metadata", type=Path, metavar="FILE", help="a table of facts about the files or ids")
    add("--dayfirst", type=_yes_or_no, metavar="yes|no", help="whether 01/02/2024 is in February")
    add("--exact", action="store_true", default=None, help="take every cell as it is spelled")
    add(
        "--ignore-case",
        action="store_true",
        default=None,
        help="Milk and MILK are one symbol, also in filters",
    )
    add(
        "--join-on",
        type=_names,
        metavar="COLUMNS",
        help="by which --metadata is joined (all shared)",
    )
    add("--totals", choices=("keep", "skip"), help="rows labelled Total or All")
    add("--hidden-rows", choices=("keep", "skip"), help="rows that a sheet hides")
    add("--sheet", help="of a workbook with several")
    add("--encoding", help="of the text, such as cp1252 (detected)")


def _text(command: ArgumentParser) -> None:
    add = command.add_argument_group("text").add_argument
    add("--stop-words", help="none, a file or a language code (the text's language)")
    add("--min-count", type=_count, help="drop rarer words (1 to 3, as the corpus grows)")
    add("--tokenizer", help="spaces, ja, or your own as module:function (by the script)")


def _run(command: ArgumentParser) -> None:
    add = command.add_argument
    add(
        "--out",
        type=Path,
        metavar="DIR",
        help="for the report, tables and fit; the same command goes on there",
    )
    _by(command)
    add("--seed", type=int, default=0, help="default: 0")
    add("--top", type=_count, default=10, help="symbols shown per state (10)")
    _device(command)


def _device(command: ArgumentParser) -> None:
    command.add_argument("--device", help="cpu, gpu or gpu:1 (JAX's choice)")
    command.add_argument("--quiet", action="store_true", help="show no progress")


def _workers(command: ArgumentParser) -> None:
    add = command.add_mutually_exclusive_group().add_argument
    add("--workers", type=int, help="fits run at once (the cores up to 4, or up to 8 a GPU)")
    add("--scheduler", metavar="ADDRESS", help="run the fits on this Dask cluster")


def _batch(command: ArgumentParser) -> None:
    command.add_argument("jobs", type=Path, metavar="FILE", help="see docs/batch.md")
    command.add_argument("--out", type=Path, metavar="DIR", required=True, help="for all results")


def _search(command: ArgumentParser) -> None:
    add = command.add_argument_group("searching").add_argument
    add("--states", type=_numbers, help="the K to try, as in 10,20 (its choice)")
    add("--max-states", type=int, default=32, help="the most it may choose (32)")
    add(
        "--allow",
        type=_choice,
        action="append",
        default=[],
        help="a level's only assumptions, as in word=P-det,P-dep; may be repeated",
    )
    add("--exhaustive", action="store_true", help="try every model with every K")
    add("--seconds", type=float, help="then stop with what has been found")
    add("--beam", type=int, default=3, help="leaders followed each round (3)")
    add("--rows", type=_count, default=20, help="models shown (20)")


def _fit(command: ArgumentParser) -> None:
    add = command.add_argument_group("the model").add_argument
    add("--model", required=True, help="one assumption per level: I-det,P-det,P-dep")
    add("--states", type=_states, help="K, or K per level as in doc=3,word=20")
    add("--alpha", type=float, help="fix the tables' prior instead of learning it")
    add("--beta", type=float, help="fix the emissions' prior instead of learning it")
    add(
        "--anchor",
        type=_anchor,
        action="append",
        default=[],
        metavar="STATE=SYMBOLS",
        help="as in 0=oil,gas",
    )
    add("--warm-up", type=int, metavar="N", help="fewer iterations are quicker and fit worse (80)")
    add("--iterations", type=_count, metavar="N", help="the most after the warm-up (300)")
    add("--batch", type=_count, metavar="LEAVES", help="fit in mini-batches of about this size")


def _phrases(command: ArgumentParser) -> None:
    add = command.add_argument_group("the model").add_argument
    add("--topics", type=int, default=20, help="default: 20")
    add("--sweeps", type=int, default=500, help="of the sampler (500)")
    add("--chains", type=int, default=1, help="run several, and keep the best (1)")
    add("--document", help="the level that has a mix of topics (each text, or the outermost)")
    add("--alpha", type=float, help="fix the documents' prior")
    add("--beta", type=float, help="fix the topics' prior")
    add("--paper", action="store_true", help="as in Suzuki et al. (2010)")


def _saved(command: ArgumentParser) -> None:
    command.add_argument("saved", type=Path, help="a folder of results, or a saved fit")
    command.add_argument("--tokenizer", help="your own, if the fit used it, as module:function")


def _apply(command: ArgumentParser) -> None:
    command.add_argument(
        "--out", type=Path, metavar="DIR", help="for the tables; or else one is printed"
    )


def _report(command: ArgumentParser) -> None:
    command.add_argument("--out", type=Path, metavar="FILE", help="default: beside the result")
    _by(command)


def _demo(command: ArgumentParser) -> None:
    command.add_argument("--since", type=int, default=1946, metavar="YEAR", help="default: 1946")


def _blocks(command: ArgumentParser) -> None:
    command.add_argument(
        "--block",
        action="append",
        default=[],
        metavar="MODULE:NAME",
        help="a block of your own, or sticky, second-order, left-to-right or durations",
    )


def _by(command: ArgumentParser) -> None:
    command.add_argument(
        "--by",
        type=_names,
        action="extend",
        default=[],
        metavar="COLUMNS",
        help="to show shares by (a few are chosen)",
    )


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _pair(text: str) -> tuple[str, str]:
    level, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"expected a level, '=' and a value, not {text!r}")
    return level.strip(), value.strip()


def _order(text: str) -> tuple[str, str | bool]:
    return _pair(text) if "=" in text else (text, True)


def _choice(text: str) -> tuple[str, list[str]]:
    level, names = _pair(text)
    return level, _names(names)


def _anchor(text: str) -> tuple[int, list[str]]:
    state, symbols = _choice(text)
    return int(state), symbols


def _yes_or_no(text: str) -> bool:
    if text not in ("yes", "no"):
        raise ArgumentTypeError(f"expected yes or no, not {text!r}")
    return text == "yes"


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected a whole number of at least 1, not {text!r}")
    return int(text)


def _numbers(text: str) -> list[int]:
    return [_count(number) for number in _names(text)]


def _states(text: str) -> int | dict[str, int]:
    if "=" not in text:
        return _count(text)
    return {level: _count(number) for level, number in map(_pair, _names(text))}
