"""One graph that is being edited: its text, its history, its file, and the draft that outlives the editor."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

from graphreg.editor.layout import Places, placed
from graphreg.editor.patching import patched, read
from graphreg.errors import GraphFileError, GraphregError
from graphreg.files import replacing
from graphreg.graph import CausalGraph
from graphreg.graph.formats import dump_graph, load_graph
from graphreg.graph.formats.graph_files import SUFFIXES, read_text
from graphreg.graph.formats.yaml_graph import GRAPH_KEYS, SCM_KEYS, read_sections

BLANK = "nodes:\nedges:\n"
_PAUSE = 1.0  # seconds without typing, after which more typing is a step of its own to undo
_MOST_STEPS = 200


class Conflict(GraphregError):
    """Saving would lose something in the file. The user may say to do it all the same if it is `forcible`."""

    def __init__(self, cause: str, forcible: bool) -> None:
        super().__init__(cause)
        self.forcible = forcible


@dataclass(frozen=True)
class Version:
    """A text. If it has an `error`, the graph is the last good one."""

    text: str
    graph: CausalGraph
    error: GraphFileError | None = None


class Document:
    """The YAML text of a graph. A file of another kind is shown as YAML too.

    Attributes
    ----------
    path : Path
        Where it is saved. The file need not exist.
    revision : int
        Counts the changes, so that a page which missed one cannot undo it unawares.
    notice : str
        What the user should know about how it was opened.
    """

    def __init__(self, path: Path, graph: CausalGraph | None = None) -> None:
        self.path, self.revision, self.notice = path, 0, ""
        self._drafted, self._typed, self._places = graph is None, -_PAUSE, Places()
        self._draft = b""  # as this editor last wrote or read it
        self.history, self.at = [Version(BLANK, CausalGraph(name=path.stem))], 0
        self._on_disk = self._bytes() if graph is None else None
        self.saved = dump_graph(graph) if graph else BLANK if self._on_disk is None else self._opened()
        self.history = [self._version(self.saved)]
        self._recover()

    @property
    def now(self) -> Version:
        """The version that is shown."""
        return self.history[self.at]

    @property
    def unsaved(self) -> bool:
        """Whether there are edits that the file lacks."""
        return self.now.text != self.saved

    @property
    def places(self) -> Places:
        """Where each node is drawn. One without a position stays where it was."""
        self._places = placed(self.now.graph, self._places)
        return self._places

    def write(self, text: str, *, typed: bool = False) -> None:
        """Take a new text, as a step that can be undone."""
        self._push(self._version(text), goes_on=typed and monotonic() - self._typed < _PAUSE)
        self._typed = monotonic() if typed else -_PAUSE

    def draw(self, graph: CausalGraph, renamed: Mapping[str, str] | None = None) -> None:
        """Change the text as little as makes it say a graph."""
        if error := self.now.error:
            raise GraphregError(
                f"The YAML has an error{f' on line {error.line}' if error.line else ''}. Mend it, or undo."
            )
        self._places |= {new: self._places[old] for old, new in (renamed or {}).items() if old in self._places}
        self._push(Version(*patched(self.now.text, self.now.graph, graph, renamed or {})))

    def step(self, steps: int) -> None:
        """Go back or forth in the history."""
        self.at, self._typed = min(max(self.at + steps, 0), len(self.history) - 1), -_PAUSE
        self.revision += 1
        self._keep_draft()

    def reload(self) -> None:
        """Take what the file now holds. The edits so far can be had back by undoing."""
        self._on_disk, self.saved = self._bytes(), self._opened()
        self.write(self.saved)
        self._keep_draft()

    def save(self, name: str | None = None, *, force: bool = False) -> None:
        """Write the file, or a new one of that `name` beside it."""
        if self.now.error or not self.now.graph.nodes:
            raise GraphregError("There is no graph to save yet. Mend the YAML, or add a node.")
        target = self._beside(name) if name else self.path
        if not name:
            self._guard(force)
        format = SUFFIXES[target.suffix.lower()]
        text = self.now.text if format == "yaml" else dump_graph(self.now.graph, format)
        with replacing(target) as scratch:
            scratch.write_text(text, encoding="utf-8", newline="\r\n" if b"\r\n" in (self._on_disk or b"") else "\n")
        self.saved, self.notice = self.now.text, ""
        self._keep_draft()
        self.path, self._drafted = target, True
        self._on_disk = self._bytes()

    def _push(self, version: Version, goes_on: bool = False) -> None:
        if version.text != self.now.text:
            self.history = [*self.history[: max(1, self.at + (not goes_on))], version][-_MOST_STEPS:]
            self.step(len(self.history))

    def _guard(self, force: bool) -> None:
        name, found = self.path.name, self._bytes()
        if found is None:
            return
        if self._is_scm():
            raise Conflict(f"{name} is an SCM, and saving a graph over it would lose its mechanisms.", False)
        if self.path.suffix.lower() not in SUFFIXES:
            raise Conflict(f"graphreg does not write the format of {name}.", False)
        if self.saved is BLANK and self._on_disk and not force:
            raise Conflict(f"{name} could not be read, and saving would replace what it holds.", True)
        if found != self._on_disk and not force:
            raise Conflict(f"{name} has changed on disk since it was opened here.", True)
        if SUFFIXES[self.path.suffix.lower()] != "yaml" and not force:
            raise Conflict(f"{name} is no YAML file, so saving writes it anew, without its comments and styles.", True)

    def _beside(self, name: str) -> Path:
        if not re.fullmatch(r"\w[\w .()+-]{0,120}", name) or Path(name).suffix.lower() not in SUFFIXES:
            raise GraphregError(f"Give a plain file name, with no folder, that ends in one of {', '.join(SUFFIXES)}.")
        if (target := self.path.with_name(name)).exists() or target.is_symlink():
            raise GraphregError(f"{name} exists already. Choose another name.")
        return target

    def _version(self, text: str) -> Version:
        try:
            if extra := _scm_sections(text):
                raise GraphFileError("the editor holds a graph, and no SCM. Take this entry out.", None, extra[0])
            return Version(text, read(text, self.path.stem))
        except GraphFileError as error:
            return Version(text, self.now.graph, error)

    def _bytes(self) -> bytes | None:
        return self.path.read_bytes() if self.path.is_file() else None

    def _is_scm(self) -> bool:
        try:
            return SUFFIXES.get(self.path.suffix.lower()) == "yaml" and bool(_scm_sections(read_text(self.path)))
        except GraphFileError:  # it may be one with a fault, which can be mended only in a text editor
            return b"mechanisms:" in (self._bytes() or b"")

    def _opened(self) -> str:
        """Return the text to edit for what the file holds."""
        try:
            if SUFFIXES.get(self.path.suffix.lower()) == "yaml" and not self._is_scm():
                return read_text(self.path)
            scm = "An SCM's graph can be saved as a new file, and never over the mechanisms."
            self.notice = scm if self._is_scm() else ""
            return dump_graph(load_graph(self.path))
        except GraphFileError as error:
            self.notice = str(error)
            return BLANK

    def _keep_draft(self) -> None:
        """Keep unsaved edits in a hidden file, with the file's content as it was when they began."""
        if not self._drafted:
            return
        file = draft_of(self.path)
        try:
            found = file.read_bytes() if file.is_file() else None
            if found not in (None, self._draft):
                self.notice = "Another editor has unsaved edits of this file, so these have no draft. Save them soon."
            elif self.unsaved:
                base = None if self._on_disk is None else self._on_disk.hex()
                self._draft = json.dumps({"text": self.now.text, "on_disk": base}).encode()
                with replacing(file, like=self.path) as scratch:
                    scratch.write_bytes(self._draft)
            else:
                file.unlink(missing_ok=True)
        except OSError as error:
            self.notice = f"No draft can be kept here ({error.strerror}), so download the graph before you stop."

    def _recover(self) -> None:
        if not (self._drafted and draft_of(self.path).is_file()):
            return
        self._draft = draft_of(self.path).read_bytes()
        with suppress(ValueError, KeyError, TypeError):
            draft = json.loads(self._draft)
            if draft["text"] != self.saved:
                self._on_disk = draft["on_disk"] and bytes.fromhex(draft["on_disk"])
                self.write(draft["text"])
                self.notice = "These edits were not saved last time. Undo goes back to what the file holds."


def draft_of(path: Path) -> Path:
    """Return the hidden file that keeps a file's unsaved edits."""
    return path.with_name(f".{path.name}.draft")


def _scm_sections(text: str) -> list[int]:
    """Return the lines of the entries that make a text an SCM."""
    if not any(key in text for key in SCM_KEYS):
        return []
    return [value.line for key, value in read_sections(text, None, GRAPH_KEYS + SCM_KEYS).items() if key in SCM_KEYS]
