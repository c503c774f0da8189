"""Draw batches of `open-feedback` to label, check the answers, compare two sets of them, and store them.

`dataset_scripts/open_feedback/README.md` has the guideline, the answer format and an example of each command.
Batches and answers hold the sources' words: keep them outside the repository.
"""

import argparse
from pathlib import Path

from labelling.agreement import distinct_opinions, match_opinions, measure_agreement
from labelling.answers import Answer, describe, read_answers
from labelling.batches import Item, read_batch, write_batch
from labelling.choosing import least_sure
from labelling.drawing import SHARES, draw_batches
from labelling.storing import store_answers


def draw(args: argparse.Namespace) -> None:
    if existing := [str(path) for path in args.batches if path.exists()]:
        raise SystemExit(f"{', '.join(existing)}: already there. Choose other names.")
    if unknown := dict(args.share).keys() - SHARES.keys():
        raise SystemExit(f"{', '.join(unknown)}: no such source. Choose from {', '.join(SHARES)}.")
    shares = SHARES | {source: int(share) for source, share in args.share}
    folders = {path.parent for path in args.batches}
    drawn = [item for folder in folders for path in folder.glob("*.txt") for item in read_batch(path).values()]
    batches = draw_batches(len(args.batches), args.size, args.seed, drawn, shares)
    for path, batch in zip(args.batches, batches, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_batch(path, batch)


def choose(args: argparse.Namespace) -> None:
    items = least_sure(list(read_batch(args.pool).values()), args.model, args.size * len(args.batches))
    for number, path in enumerate(args.batches):
        write_batch(path, items[number :: len(args.batches)])


def check(args: argparse.Namespace) -> None:
    items = read_batch(args.batch)
    answers, problems = read_answers(args.answers, items)
    for number, answer in answers.items():
        if args.show and args.show[0] <= number <= args.show[1]:
            print(number, describe(answer, items[number].text))
    print(*problems, f"{len(answers)} of {len(items)} texts have a good answer.", sep="\n")
    if problems:
        raise SystemExit(1)


def agree(args: argparse.Namespace) -> None:
    items = read_batch(args.batch)
    firsts, seconds = _checked_answers(args.first, items), _checked_answers(args.second, items)
    pairs = {n: (firsts[n], seconds[n]) for n in items if not (firsts[n].skipped or seconds[n].skipped)}
    for number, pair in pairs.items():
        same_kind = sum(first.kind == second.kind for first, second in match_opinions(*pair))
        if args.show and same_kind < max(len(distinct_opinions(answer)) for answer in pair):
            _, _, _, heading, text = items[number]
            print(f"{number}\t{heading}\t{text}", *(describe(answer, text) for answer in pair), sep="\n    ")
    print(f"{len(pairs)} texts that neither skipped")
    for name, value in measure_agreement(list(pairs.values())).items():
        print(f"{value:.3f}  {name}")


def store(args: argparse.Namespace) -> None:
    if args.answers and len(args.batches) > 1:
        raise SystemExit("--answers goes with a single batch.")
    answered = []
    for batch in args.batches:
        items = read_batch(batch)
        answers = _checked_answers(args.answers or batch.with_suffix(".answers"), items)
        answered += [(item, answers[number]) for number, item in items.items()]
    store_answers(answered, args.round, replace=args.replace)
    print(f"Stored {len(answered)} texts, of which {sum(answer.skipped for _, answer in answered)} were skipped.")


def _checked_answers(path: Path, items: dict[int, Item]) -> dict[int, Answer]:
    answers, problems = read_answers(path, items)
    if problems:
        raise SystemExit("\n".join([f"Fix {path} first:", *problems]))
    return answers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)

    command = commands.add_parser(
        "draw", help="write batches of texts that are not yet stored or in a *.txt beside them"
    )
    command.add_argument("batches", type=Path, nargs="+", help="the .txt files to write")
    command.add_argument("--size", type=int, default=500)
    command.add_argument("--seed", type=int, required=True)
    command.add_argument("--share", nargs=2, action="append", default=[], metavar=("SOURCE", "PERCENT"))
    command.set_defaults(run=draw)

    command = commands.add_parser("choose", help="write batches of the texts in a pool that a model is least sure of")
    command.add_argument("pool", type=Path)
    command.add_argument("batches", type=Path, nargs="+", help="the .txt files to write")
    command.add_argument("--model", required=True, help="a model that was trained with statements")
    command.add_argument("--size", type=int, default=500)
    command.set_defaults(run=choose)

    command = commands.add_parser("check", help="list the bad and missing lines of an answer file")
    command.add_argument("batch", type=Path)
    command.add_argument("answers", type=Path)
    command.add_argument("--show", type=int, nargs=2, metavar=("FIRST", "LAST"), help="spell out these ids' answers")
    command.set_defaults(run=check)

    command = commands.add_parser("agree", help="measure the agreement of two answer files")
    command.add_argument("batch", type=Path)
    command.add_argument("first", type=Path)
    command.add_argument("second", type=Path)
    command.add_argument("--show", action="store_true", help="list the texts whose opinions or kinds differ")
    command.set_defaults(run=agree)

    command = commands.add_parser("store", help="add checked answers to the corpus")
    command.add_argument("batches", type=Path, nargs="+")
    command.add_argument("--answers", type=Path, help="for a single batch; the default is NAME.answers for NAME.txt")
    command.add_argument("--round", type=int, required=True)
    command.add_argument("--replace", action="store_true", help="overwrite the stored labels of the same passages")
    command.set_defaults(run=store)

    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
