"""`propose_graph`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from graphreg.analysis.proposal.columns import Reading, flaw
from graphreg.analysis.proposal.drift import DriftEvidence
from graphreg.analysis.proposal.evidence import ColumnEvidence, weigh
from graphreg.analysis.proposal.sample import ProposalRows, distinct_rows, read_dataset
from graphreg.analysis.proposal.text import commented_yaml
from graphreg.data.schema import infer_schema, names_ids
from graphreg.data.tables import ReadOptions, Source, Table, as_table, find_columns, open_source
from graphreg.data.tables.binding import declared_kinds
from graphreg.data.tables.times import DAY_FIRST, MONTH_FIRST, time_form
from graphreg.errors import DataError, counted
from graphreg.graph import CausalGraph, Node, Role
from graphreg.graph.nodes import pattern
from graphreg.torch_state import isolated
from graphreg.training.dataset import Dataset

_FEW_ROWS = 500  # to an environment; with fewer, a slope is known to no better than about a tenth


class ProposedGraph(CausalGraph):
    """A `CausalGraph` that carries its reasons. It prints as a graph file, with those in the comments.

    Attributes
    ----------
    evidence : dict
        For each column, its `verdict` (steady, shifting or left out) and `reason`, and the figures behind them:
        `strength`, `move`, `p_value` and `support`.
    drift : DriftEvidence
        Whether the rows `supported` ``drifts: true`` on the label, and the `reason`.
    notes : tuple of str
        What the proposal rests on, and what the rows could not tell.
    """

    evidence: dict[str, ColumnEvidence]
    drift: DriftEvidence
    notes: tuple[str, ...]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CausalGraph) and self.replace() == other.replace()

    def __hash__(self) -> int:
        return hash(self.replace())

    def __str__(self) -> str:
        return commented_yaml(self, self.evidence, self.drift, self.notes)

    def to_dict(self) -> dict[str, Any]:
        """Return the evidence, the notes and the graph file's text as plain JSON values."""
        columns = [{"column": name, **asdict(found)} for name, found in self.evidence.items()]
        return {
            "columns": columns,
            "drift": asdict(self.drift),
            "kinds": dict(self.kinds),
            "notes": list(self.notes),
            "graph": str(self),
        }


@isolated()
def propose_graph(
    table: Any,
    *,
    environment: str | Sequence[str],
    label: str,
    ordered: bool = False,
    name: str = "graph",
    read_options: ReadOptions | None = None,
    seed: int = 0,
) -> ProposedGraph:
    """Propose a graph from a table: which columns' tie to the label is steady across environments, and which shifts.

    Parameters
    ----------
    table : DataFrame, mapping of arrays, or path
        A large one is sampled.
    environment : str, or a sequence of them
        The column, or columns, whose values are the environments.
    label : str
    ordered : bool
        Whether the environments follow one another in time.
    name : str
        The graph's name.
    read_options : ReadOptions, optional
    seed : int
        Chooses the sample, and the rows that are held out.

    Returns
    -------
    CausalGraph
        Usually ``e -> steady -> y -> shifting`` with ``e -> shifting``. It also has `evidence` for each column,
        `drift`, `notes` and `to_dict()`, and prints as a graph file with the evidence in its comments.
    """
    asked = [environment] if isinstance(environment, str) else list(environment)
    if not asked:
        raise DataError("no environment is named. Give the column that tells the periods, sites or groups apart.")
    if len({*asked, label}) <= len(asked):
        raise DataError("a column is named twice. The environment and the label need different columns.")
    source = open_source(table, expected=[*asked, label], options=read_options)
    *places, choice = find_columns(source, [*asked, label], "named as the environment or the label")
    features = [column for column in source.columns if column not in (*places, choice)]
    unusable = DataError(f"{source.name} has no usable column besides the environment and the label. Add a feature.")
    if not (named := [column for column in features if column.strip()]):
        raise unusable
    ends = [
        Node("e", Role.ENVIRONMENT, tuple(map(pattern, places)), ordered=ordered),
        Node("y", Role.LABEL, (pattern(choice),)),
    ]
    dataset = read_dataset(source, [*ends, Node("x", columns=(pattern(named[0]),))], seed)
    declared_kinds([], source)
    sampled = as_table(dataset.source)
    read = {column: _read(column, sampled, dataset, source) for column in features}
    if not (usable := {column: found for column, found in read.items() if isinstance(found, Reading)}):
        raise unusable
    rows = distinct_rows(dataset, sampled, usable, seed)
    findings = weigh(rows, seed)
    evidence = {
        column: ColumnEvidence("left out", found) if isinstance(found, str) else findings.evidence[column]
        for column, found in read.items()
    }
    ends = [replace(ends[0], ordered=dataset.ordered), replace(ends[1], drifts=findings.drift.supported)]
    kinds = {column: kind for column, found in usable.items() if (kind := _written_kind(sampled, column, found))}
    kinds |= {
        column: f"time:{sampled.detail(column)}"
        for column in places
        if sampled.kind(column) == "time" and sampled.detail(column)
    }
    graph = _graph(ends, evidence, findings.proxies, name, kinds)
    vars(graph).update(evidence=evidence, drift=findings.drift, notes=_notes(source, len(sampled), rows))
    return graph


def _read(column: str, table: Table, dataset: Dataset, source: Source) -> Reading | str:
    """Read a column, or say why it is no feature."""
    if not column.strip():
        return "it has no name"
    try:
        kind = infer_schema(table, [column], dataset.label.numpy())[column]
        reading = Reading.of(table, column, kind)
        return flaw(reading, table, dataset, source) or reading
    except DataError as error:
        return "".join(sign if sign.isprintable() else " " for sign in str(error))  # it goes into a comment


def _written_kind(table: Table, column: str, reading: Reading) -> str | None:
    """Return a column's kind as a graph file has it, or None if it is plainly a number, a category or an array."""
    if table.kind(column):
        return ":".join(filter(None, [table.kind(column), table.detail(column)]))
    if reading.kind == "time" and (form := time_form(table, column)) in (DAY_FIRST, MONTH_FIRST):
        return "time:" + form.replace(" ", "-")  # a part of the rows may leave the order open
    plain = reading.kind in ("number", "array") or (reading.kind == "category" and not names_ids(column))
    return None if plain else reading.kind


def _graph(
    ends: list[Node], evidence: Mapping[str, ColumnEvidence], proxies: bool, name: str, kinds: Mapping[str, str]
) -> ProposedGraph:
    steady, shifting = (
        tuple(pattern(column) for column, found in evidence.items() if found.verdict == verdict)
        for verdict in ("steady", "shifting")
    )
    nodes, edges = list(ends), []
    if steady:
        nodes.append(Node("steady", columns=steady))
        edges += [("e", "steady"), ("steady", "y")]
    if shifting:
        nodes.append(Node("shifting", columns=shifting))
        edges += [("e", "shifting"), ("shifting", "y") if proxies else ("y", "shifting")]
    used = {
        pattern(column): kind
        for column, kind in kinds.items()
        if column not in evidence or evidence[column].verdict != "left out"
    }
    return ProposedGraph(edges, confounded=[("e", "y")] if proxies else [], nodes=nodes, name=name, kinds=used)


def _notes(source: Source, drawn: int, rows: ProposalRows) -> tuple[str, ...]:
    count, distinct = rows.environments, len(rows.label)
    whole = f" of {source.rows:,}" if drawn < source.rows else ""
    repeats = f" ({distinct:,} without repeats)" if distinct < drawn else ""
    notes = [f"Proposed from {drawn:,} rows{whole}{repeats} in {counted(count, 'environment')}."]
    if count == 1:
        notes.append(
            "With one environment no shift can be seen, so every column is taken to be steady and a fit is plain "
            "training. To learn more, name a column with several periods, sites or groups as the environment."
        )
    else:
        notes.append(
            "A column is shifting if its tie to the label moves between environments, and by more than its support "
            "excuses. Support is how closely it goes with the other columns once the label is known: a real trait has "
            "some, and a mere echo of the label has none. Steady means only that no such move was seen."
        )
    if count == 2:
        notes.append("Two environments show one difference. A tie that is equal in both may still move in a third.")
    if count > 1 and distinct < _FEW_ROWS * count:
        notes.append("The environments have few rows each, so only a large move can be seen.")
    notes.append(
        "Data cannot tell which way an edge points, or whether a column is known at the time of prediction. Where you "
        "know better, move a column's line or edit the edges. Then: graphreg derive FILE"
    )
    return tuple(notes)
