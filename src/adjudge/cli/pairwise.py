"""`adjudge pairwise`"""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from adjudge.cli import options as shared
from adjudge.cli.options import pairs, print_json, say, store_flag

if TYPE_CHECKING:
    from adjudge.api.pairwise import PairwiseOptions, PairwiseRun

app = Typer()


@app.command()
def pairwise(
    systems: Annotated[
        list[str], Argument(metavar="A [B] [C]...", help="Runs or files of answers; or one table of pairs.")
    ],
    judge: shared.JudgeOption = None,
    judge_options: shared.JudgeOptionsOption = None,
    instructions: Annotated[
        str | None, Option(metavar="TEXT", help="What makes an answer better, beyond right and helpful.")
    ] = None,
    judge_column: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Read recorded verdicts. Twice: with A shown first, then with B."),
    ] = None,
    human_column: Annotated[
        str | None, Option(metavar="COLUMN", help="Measure the verdicts against these choices of people.")
    ] = None,
    names: Annotated[
        list[str] | None, Option("--system-name", metavar="NAME", help="What to call each system, in order.")
    ] = None,
    map: shared.MapOption = None,
    repeats: Annotated[int | None, Option(metavar="N", help="Judge each pair N times.")] = None,
    limit: Annotated[int | None, Option(metavar="N", help="Only the first N cases.")] = None,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="What to call the run.")] = None,
    out: Annotated[
        str | None, Option(metavar="FILE", help="Write a .csv, .jsonl, .xlsx or .parquet file.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the calls, cost and a prompt; spend nothing.")
    ] = False,
    max_cost: shared.MaxCostOption = None,
    price: shared.PriceOption = None,
    fresh: Annotated[bool, Option("--fresh", help="Ignore stored answers.")] = False,
    concurrency: shared.ConcurrencyOption = None,
    store: shared.StoreOption = None,
    as_json: shared.JsonOption = False,
) -> None:
    """Ask which system answers better.

    Each pair is judged in both orders, and a winner that changes with the order is a tie. Gives win rates,
    also at equal length, and a ranking for three or more systems.
    """
    from adjudge.api import pairwise as api
    from adjudge.report.summary import forecast_view
    from adjudge.report.terminal import show

    options: PairwiseOptions = {
        "judge": judge,
        "judge_options": pairs(judge_options, "--judge-option"),
        "instructions": instructions,
        "judge_column": judge_column,
        "human_column": human_column,
        "names": names,
        "map": pairs(map, "--map"),
        "repeats": repeats,
        "limit": limit,
        "name": name,
        "out": out,
        "max_cost": max_cost,
        "price": price,
        "fresh": fresh,
        "concurrency": concurrency,
        "store": store,
    }
    if dry_run:
        forecast = api.dry_run_pairwise(*systems, **options)
        return print_json(forecast) if as_json else show(forecast_view(forecast))
    run = api.pairwise(*systems, **options)
    print_pairwise(run, as_json, store)
    raise Exit(0 if run.complete else 3)


def print_pairwise(run: "PairwiseRun", as_json: bool, store: str | None) -> None:
    if as_json:
        if run.info.stopped:
            say(run.info.stopped)
        return print_json(run.summary)
    from adjudge.report.pairwise import pairwise_view
    from adjudge.report.terminal import show

    show(pairwise_view(run, run.summary))
    return show(
        f"Next: `adjudge show {run.info.id}{store_flag(store)} --all` lists the verdicts (`pass` is a win "
        f"for A); `adjudge review{store_flag(store)}` checks the judge against your own choices."
    )
