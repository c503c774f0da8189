"""What the user asked for, once the flags are checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from tdbert.data.rating_scale import Scale
from tdbert.files.tables import PathLike

from .grouping.topics_file import Topic


@dataclass(frozen=True, kw_only=True)
class Request:
    """The flags of `report` that bear on its figures. `topics` is `None` for none, and empty to find them."""

    text_columns: Sequence[str] = ()
    id_column: str | None = None
    group_by: Sequence[str] = ()
    date_column: str | None = None
    rating_column: str | None = None
    rating_scale: Scale | None = None
    target_groups: Mapping[str, str] | None = None
    date_order: str | None = None
    period: str | None = None
    since: date | None = None
    language: str | None = None
    praise: str | Sequence[str] | None = None
    criticism: str | Sequence[str] | None = None
    skip_doubtful: bool = False
    topics: list[Topic] | None = None
    topic_model: PathLike | None = None
    precision: str = "auto"
    # Whether topics were asked for, so that a model without opinions gets them too.
    wants_topics: bool = False
    keep_contacts: bool = False

    @property
    def columns(self) -> list[tuple[str, str]]:
        """The flag and the name of each column besides the texts."""
        single = {"id_column": self.id_column, "date_column": self.date_column, "rating_column": self.rating_column}
        named = [(flag, name) for flag, name in single.items() if name]
        return named + [("group_by", name) for name in self.group_by]


@dataclass(frozen=True)
class Predicting:
    """How to predict, for a table that holds only reviews. Without a `model`, the texts' languages choose one."""

    model: PathLike | None
    heading: str | None
    precision: str
    device: str | None
    skip_bad_rows: bool
