"""What an entry holds, for agents and estimators alike, and reading one without trusting it."""

import json
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, ValidationError

from ednet_gym.core.errors import EdNetError
from ednet_gym.core.formats import json_text
from ednet_gym.core.suite import GROUPS, Suite

ENTRY_FILE = "entry.json"
MAX_TEXT_BYTES = 1_000_000  # for the code, and also for entry.json
WEB_ADDRESS = r"^https?://[^\s/][^\s]*$"
TOLERANCE = 1e-5  # well above a solver's error, and far below a digit that is shown

MAX_PARAMS_LENGTH = 2000
MAX_CURVE_POINTS = 100  # in one run
_RULES = {
    "name": "use up to 64 letters, digits, dots, hyphens and underscores, starting and ending "
    "with a letter or digit; a name cannot be a path",
    "link": "it must be an http or https address, without spaces",
}


def _short_json(params: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if len(json.dumps(params, allow_nan=False)) > MAX_PARAMS_LENGTH:
        raise ValueError(f"they take over {MAX_PARAMS_LENGTH:,} characters")
    return params


Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Short = Annotated[str, Field(max_length=100)]
Number = Annotated[float, Field(ge=-1e9, le=1e9)]  # so that no sum or square overflows
Params = Annotated[dict[Short, JsonValue], AfterValidator(_short_json)]
Curve = Annotated[
    list[tuple[Annotated[int, Field(ge=0, lt=2**63)], Number]],
    Field(max_length=MAX_CURVE_POINTS, description="Pairs of a step and a normalized score."),
]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, frozen=True)


class Details(Strict):
    """The name, the credit and the description that the submitter gives."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9]([A-Za-z0-9._-]{0,62}[A-Za-z0-9])?$")]
    author: Annotated[str, Field(max_length=200, pattern=r"\S")]
    description: Annotated[str, Field(max_length=2000)]
    link: Annotated[str, Field(max_length=500, pattern=WEB_ADDRESS)] | None
    tuning_budget: Annotated[str, Field(min_length=1, max_length=500)]


class Entry(Details):
    """The contents of entry.json, which lies beside a file of code and a file of arrays.

    Each of those has its hash in a field named after it, such as `agent_sha256` for agent.py.
    """

    code_file: ClassVar[str]
    arrays_file: ClassVar[str]

    @classmethod
    def hashes(cls, code: bytes, arrays: bytes) -> dict[str, str]:
        contents = {cls.code_file: code, cls.arrays_file: arrays}
        return {_hash_field(name): sha256(data).hexdigest() for name, data in contents.items()}

    def files(self, code: bytes, arrays: bytes) -> dict[str, bytes]:
        text = json_text(self.model_dump(exclude_unset=True))
        return {ENTRY_FILE: text.encode(), self.code_file: code, self.arrays_file: arrays}


class StatedScore(Strict):
    """A tabular policy has an exact value. Any other has a mean over students, with an interval."""

    exact: Number | None
    normalized: Number
    value: Number | None = None
    low: Number | None = None
    high: Number | None = None


class StatedRun(Strict):
    """One run's scores. The curve is the submitter's word, since only the last policy is stored."""

    task: Short
    seed: int
    original: StatedScore
    strong: StatedScore | None = None
    weak: StatedScore | None = None
    curve: Curve = []

    @property
    def scores(self) -> dict[str, StatedScore]:
        return {group: score for group in GROUPS if (score := getattr(self, group))}


class TaskHashes(Strict):
    model: Sha256
    datasets: list[Sha256]


class AgentEntry(Entry):
    """An ednet-gym leaderboard entry: entry.json, beside agent.py and policies.npz.

    Version 1 has no params and only tables. Version 3 adds the learning curves.
    """

    code_file: ClassVar[str] = "agent.py"
    arrays_file: ClassVar[str] = "policies.npz"

    format_version: Literal[1, 2, 3]
    params: Annotated[Params, Field(description="The keywords that train was given.")] = {}
    reference: Annotated[bool, Field(description="The agent was given the true model.")]
    versions: Annotated[dict[Short, Short], Field(max_length=100)]
    training_seconds: Annotated[float, Field(ge=0, le=1e9, description="Summed over the runs.")]
    agent_sha256: Sha256
    policies_sha256: Sha256
    tasks: dict[Short, TaskHashes]
    runs: list[StatedRun]

    def normalized(self, suite: Suite) -> dict[str, dict[str, list[float]]]:
        """The scores by group of students, task and seed, in the suite's order."""
        runs = {(run.task, run.seed): run.scores for run in self.runs}
        return {
            group: {
                task: [runs[task, seed][group].normalized for seed in suite.seeds]
                for task in suite.task_names
                if task in self.tasks
            }
            for group in suite.tasks[0].groups
        }


class EstimatorEntry(Entry):
    code_file: ClassVar[str] = "estimator.py"
    arrays_file: ClassVar[str] = "estimates.npz"

    format_version: Literal[1]
    version: Short
    candidates: Sha256
    estimator_sha256: Sha256
    estimates_sha256: Sha256


Schema = TypeVar("Schema", bound=BaseModel)
Kind = TypeVar("Kind", bound=Entry)


@dataclass(frozen=True)
class EntryFolder(Generic[Kind]):
    path: Path
    entry: Kind
    code: bytes

    @property
    def code_path(self) -> Path:
        return self.path / self.entry.code_file

    @property
    def arrays_path(self) -> Path:
        return self.path / self.entry.arrays_file


def open_entry(folder: Path, kind: type[Kind], max_bytes: int) -> EntryFolder[Kind]:
    """Check the folder's files against their limits, the schema and their hashes."""
    if folder.is_symlink() or not folder.is_dir():
        raise EdNetError(f"{folder} is not a plain folder, as an entry must be.")
    names = (ENTRY_FILE, kind.code_file, kind.arrays_file)
    for path in (folder / name for name in names):
        if path.is_symlink() or not path.is_file():
            raise EdNetError(f"{path} is missing, or is not a plain file.")
    if extra := {path.name for path in folder.iterdir()} - {*names, "__pycache__", ".DS_Store"}:
        raise EdNetError(f"{folder / min(extra)} does not belong in an entry. Remove it.")
    sizes = {path: path.lstat().st_size for path in folder.rglob("*") if path.is_file()}
    require_size(max(sizes, key=sizes.__getitem__), sum(sizes.values()), max_bytes)
    require_size(folder / kind.code_file, sizes[folder / kind.code_file], MAX_TEXT_BYTES)

    entry = read_validated(kind, folder / ENTRY_FILE)
    if entry.name != folder.name:
        raise EdNetError(f"{folder / ENTRY_FILE}: the name {entry.name!r} is not the folder's.")
    contents = {name: (folder / name).read_bytes() for name in names[1:]}
    for name, content in contents.items():
        if sha256(content).hexdigest() != getattr(entry, _hash_field(name)):
            raise EdNetError(f"{folder / name} does not match its hash in {ENTRY_FILE}.")
    return EntryFolder(folder, entry, contents[kind.code_file])


def require_size(culprit: object, size: int, limit: int) -> None:
    if size > limit:
        raise EdNetError(
            f"{culprit}: {size:,} bytes are too many; the limit is {limit / 1e6:g} MB."
        )


def read_validated(schema: type[Schema], path: Path) -> Schema:
    require_size(path, path.stat().st_size, MAX_TEXT_BYTES)
    try:
        return schema.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise EdNetError(f"{path} does not fit the schema: {_explain(error)}.") from None


def validated(schema: type[Schema], **given: Any) -> Schema:
    """Check what is about to be submitted against its schema."""
    try:
        return schema.model_validate(given)
    except ValidationError as error:
        raise EdNetError(f"Cannot submit: {_explain(error)}.") from None


def entry_schema() -> dict[str, Any]:
    draft = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": draft, **AgentEntry.model_json_schema()}


def first_difference(stated: Any, true: Any, where: str = "") -> str | None:
    """The path to the first place where two JSON values differ by more than the tolerance."""
    if isinstance(true, dict) and isinstance(stated, dict) and stated.keys() == true.keys():
        pairs = [(key, stated[key], true[key]) for key in true]
    elif isinstance(true, list) and isinstance(stated, list) and len(stated) == len(true):
        pairs = [(i, *pair) for i, pair in enumerate(zip(stated, true, strict=True))]
    else:
        numbers = isinstance(true, float) and isinstance(stated, float)
        same = abs(stated - true) <= TOLERANCE + 1e-9 * abs(true) if numbers else stated == true
        return None if same else where or "the top"
    differences = (first_difference(a, b, f"{where}.{key}".lstrip(".")) for key, a, b in pairs)
    return next(filter(None, differences), None)


def _hash_field(file: str) -> str:
    return f"{Path(file).stem}_sha256"


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    field = ".".join(map(str, first["loc"]))
    if field in _RULES and first["type"] == "string_pattern_mismatch":
        return f"the {field} {str(first['input'])[:80]!r} is not allowed: {_RULES[field]}"
    return f"{field[:200] or 'the file'}: {first['msg']}"
