"""People's labels: drawing the cases to label, giving labels, taking them back, and reading them.

Everywhere here, `run` is a run, its name or id, or its `RunInfo`; `criterion` may be None if the run has only
one that a judge decides; `case` is a position (an int) or an id; and `store` is a folder or an open `Store`.
Given a stored run's name, id or info, only a new draw and the first look-up of labels read the whole run.
"""

import getpass
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from adjudge.analysis import sampling
from adjudge.api.labelling import AnyRun, AnyStore, Labelling, Placed, labelling
from adjudge.core.case import Case
from adjudge.core.errors import InputError
from adjudge.core.label import Label, pass_mark, share_passing, standing
from adjudge.formats.ratings import read_level
from adjudge.store import labels as stored
from adjudge.store.labels import Drawn, StoredSample

SAMPLE_SIZE = 100
LONGEST_NOTE = 10_000
LONGEST_NAME = 100


@dataclass(frozen=True)
class Sample:
    """The cases drawn for people to label. Cases with the same content stand in it once."""

    id: int
    criterion: str
    part: str  # empty if it was drawn from the whole run
    positions: list[int]  # in the order to show them in, which gives no verdict away
    raters: dict[int, list[str]]  # by position: who has labelled it for this sample

    def waiting(self, rater: str | None = None) -> list[int]:
        """The positions that this rater has yet to label; by default, that nobody has."""
        if rater is None:
            return [at for at in self.positions if not self.raters[at]]
        name = rater_name(rater).casefold()
        return [at for at in self.positions if name not in map(str.casefold, self.raters[at])]


def draw_sample(
    run: AnyRun = None,
    criterion: str | None = None,
    size: int = SAMPLE_SIZE,
    *,
    positions: Iterable[int] | None = None,
    part: str = "",
    more: bool | None = None,
    rater: str | None = None,
    seed: int = 0,
    store: AnyStore = None,
) -> Sample:
    """Draws cases at random within each of the judge's outcomes, or returns the sample that is under way.

    A run's answers have one sample, which later runs of the same answers share. Once it is all labelled (by
    `rater`, if named), it grows by `size` more cases. `more=True` draws more at once, and `False` never does.

    With `positions`, the draw is from those cases alone, and `part` names it, as in "2027-W03". A part is
    drawn once, even if its cases grow, unless `more` is True.
    """
    if size < 1:
        raise InputError(f"--size must be at least 1, not {size}.")
    if (positions is None) != (not part):
        raise InputError("A sample from part of a run needs both its `positions` and a name, as `part`.")
    with labelling(run, criterion, store, writes=True) as work:
        sample = _find(work, part)
        if sample is None or more or (more is None and not part and not sample.waiting(rater)):
            _draw(work, size, positions, part, seed)
            sample = _find(work, part)
        if sample is None:
            name = work.criterion.name
            raise InputError(f"Run {work.info.label} has no case to label: {name} applies to no answer.")
        return sample


def list_samples(run: AnyRun = None, criterion: str | None = None, *, store: AnyStore = None) -> list[Sample]:
    """The samples drawn so far: the whole run's, and then its parts', newest first."""
    with labelling(run, criterion, store) as work:
        return [_sample(work, placed) for placed in work.samples()]


def add_label(
    run: AnyRun,
    criterion: str | None,
    case: int | str,
    level: Any,
    *,
    rater: str | None = None,
    note: str = "",
    drawn: bool = False,
    store: AnyStore = None,
) -> Label:
    """Saves a label for good before it returns. A rater's second label on a case corrects the first.

    `level` is one of the criterion's levels, as people type it. `drawn` says that the case was put to the
    rater as part of a sample; otherwise the label is hand-picked, and feeds no corrected rate.
    """
    with labelling(run, criterion, store, writes=True) as work:
        if (read := read_level(level, work.levels)) is None:
            raise InputError(f"A label must be one of {', '.join(work.levels)}.")
        found = work.case(case)
        draws = chances(work).get(work.content(found), []) if drawn else [(None, None)]
        if not draws:
            raise InputError(f"Case {found.id} is in no drawn sample, so its label can only be hand-picked.")
        return _append(work, [new_label(work, found, read, rater, note, *draws[0])])


def retract_label(
    run: AnyRun, criterion: str | None, case: int | str, *, rater: str | None = None, store: AnyStore = None
) -> Label:
    """Withdraws the rater's label from a case. Its history stays."""
    with labelling(run, criterion, store, writes=True) as work:
        return _append(work, [new_label(work, work.case(case), None, rater)])


def undo_label(
    run: AnyRun,
    criterion: str | None,
    case: int | str | None = None,
    *,
    rater: str | None = None,
    store: AnyStore = None,
) -> int | None:
    """Takes back the rater's last change in this run, or on this case, and returns that case's position.

    What the change had replaced stands again. Each call goes one further back; None when nothing is left.
    """
    with labelling(run, criterion, store, writes=True) as work:
        content = None if case is None else work.content(work.case(case))
        entries, name = stored.history(work.store, work.subject, content), rater_name(rater).casefold()
        undone = {entry.undoes for entry in entries}
        for entry in reversed(entries):
            live = entry.undoes is None and entry.id not in undone and entry.rater.casefold() == name
            if live and (places := work.positions([entry.content]).get(entry.content)):
                _append(work, [new_label(work, work.case(places[0]), None, rater)._replace(undoes=entry.id)])
                shown = (at for placed in work.samples() for at in _sample(work, placed).positions)
                return next((at for at in shown if at in places), places[0])
        return None


def current_labels(
    run: AnyRun = None, criterion: str | None = None, *, store: AnyStore = None
) -> dict[int, list[Label]]:
    """Each rater's current label, by position, for every labelled case of the run."""
    with labelling(run, criterion, store) as work:
        return work.labels()


def case_labels(
    run: AnyRun, criterion: str | None, case: int | str, *, store: AnyStore = None
) -> list[Label]:
    """Each rater's current label on one case."""
    return next(iter(standing(label_history(run, criterion, case, store=store)).values()), [])


def label_history(
    run: AnyRun, criterion: str | None, case: int | str, *, store: AnyStore = None
) -> list[Label]:
    """Every label, correction, withdrawal and undo on one case, oldest first."""
    with labelling(run, criterion, store) as work:
        return stored.history(work.store, work.subject, work.content(work.case(case)))


def human_verdicts(run: AnyRun, criterion: str | None, store: AnyStore = None) -> dict[int, bool]:
    """Whether most raters pass each labelled case, by position. A tie settles nothing, and is left out."""
    with labelling(run, criterion, store) as work:
        mark = pass_mark(work.criterion)
        shares = {at: share_passing(work.ranks(labels), mark) for at, labels in work.labels().items()}
        return {at: share == 1 for at, share in shares.items() if share != 0.5}


def rater_name(rater: str | None) -> str:
    """By default, the name that the user is logged in with."""
    if not (name := " ".join((rater or "").split())):
        try:
            return getpass.getuser()
        except (KeyError, OSError):  # a container's user may have no name
            return "rater"
    if len(name) > LONGEST_NAME:
        raise InputError(f"A rater's name can have at most {LONGEST_NAME} characters.")
    return name


def new_label(
    work: Labelling,
    case: Case,
    level: str | None,
    rater: str | None,
    note: str = "",
    sample: int | None = None,
    chance: float | None = None,
) -> Label:
    if len(note) > LONGEST_NOTE:
        raise InputError(f"A note can have at most {LONGEST_NOTE:,} characters.")
    return Label(
        content=work.content(case),
        rater=rater_name(rater),
        level=level,
        note=note.strip(),
        sample=sample,
        chance=chance,
        version=work.criterion.version,
        run=work.info.id,
        case_id=case.id,
        source=None,
        undoes=None,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
    )


def chances(work: Labelling) -> dict[str, list[tuple[int | None, float | None]]]:
    """For each drawn content: the samples that it is in, and its chance of being drawn for each."""
    found: dict[str, list[tuple[int | None, float | None]]] = {}
    for sample, drawn, _ in work.samples():
        counts = Counter(each.stratum for each in drawn)
        for content, stratum in {each.content: each.stratum for each in drawn}.items():
            found.setdefault(content, []).append((sample.id, counts[stratum] / sample.strata.sizes[stratum]))
    return found


def _append(work: Labelling, labels: list[Label]) -> Label:
    return labels[-1]._replace(id=stored.append_labels(work.store, work.subject, labels))


def _find(work: Labelling, part: str) -> Sample | None:
    return next((_sample(work, placed) for placed in work.samples() if placed.sample.part == part), None)


def _sample(work: Labelling, placed: Placed) -> Sample:
    current, first = standing(stored.history(work.store, work.subject)), dict[str, int]()
    for each, position in zip(placed.drawn, placed.positions, strict=True):
        first.setdefault(each.content, position)
    raters = {
        position: [label.rater for label in current.get(content, ()) if placed.sample.id in label.samples]
        for content, position in first.items()
    }
    return Sample(placed.sample.id, work.criterion.name, placed.sample.part, list(raters), raters)


def _draw(work: Labelling, size: int, positions: Iterable[int] | None, part: str, seed: int) -> None:
    judged = work.judged(range(len(work.results)) if positions is None else sorted(set(positions)))
    contents = [work.contents[at] for at in judged]
    population = sampling.population_of(contents)
    strata, marks = sampling.frame(list(judged.values()), contents, work.criterion)
    if not any(strata.sizes[: sampling.UNANSWERED]):
        return
    fresh = StoredSample(0, population, part, work.info.id, work.info.measure(work.criterion.name), strata)
    stored.start_sample(work.store, work.subject, fresh, marks)
    # If there was a sample already, its strata stay, whatever this run's judge says: so do the labels' weights.
    samples = stored.list_samples(work.store, work.subject)
    sample = next(each for each in samples if (each.population, each.part) == (population, part))
    taken = {(each.content, each.copy) for each in stored.drawn_cases(work.store, sample.id)}
    marks = stored.frame_of(work.store, sample.id)
    chosen = sampling.draw(size, marks, contents, taken, f"{seed} {population} {len(taken)}")
    stored.extend_sample(work.store, sample.id, len(taken), [Drawn(*each) for each in chosen])
