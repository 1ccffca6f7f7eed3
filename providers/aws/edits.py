"""Writes that take one piece of a resource from a known value to another, so that they can be confirmed and undone."""

import json
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self, TypeVar, cast

from pydantic import BaseModel

from providers.aws.client.clients import OWNER_TAG, Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.steps import Read, Wait, Write
from providers.outcomes import Change, NotYet, OperationFailed
from providers.steps import Pending, step_types

T = TypeVar("T")

# Mostly the arguments of the AWS call that sets it.
Value = dict[str, Any]
# Keys of a value that say which resource it is and which run made it.
ID = "Id"
OWNER = "Owner"
MAX_DETAIL = 500


def covers(actual: Any, wanted: Any, *, exact: bool = True) -> bool:
    """Whether `actual` has all that is wanted. AWS adds defaults and reorders lists, so neither counts against it.

    A wanted None means "not set", or, unless `exact`, "whatever AWS makes of it".
    """
    if wanted is None:
        return actual is None or not exact
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(covers(actual.get(k), v, exact=exact) for k, v in wanted.items())
    if isinstance(wanted, list):
        grid = [[covers(have, want, exact=exact) for have in actual or []] for want in wanted]
        return len(actual or []) == len(wanted) and all(map(any, [*grid, *zip(*grid, strict=True)]))
    return bool(actual == wanted)


def drop_nones(value: Any) -> Any:
    """Removes the keys whose value is None, at any depth."""
    if isinstance(value, dict):
        return {key: drop_nones(each) for key, each in value.items() if each is not None}
    return [drop_nones(each) for each in value] if isinstance(value, list) else value


def picked(raw: Mapping[str, Any], *keys: str) -> Value:
    return {key: raw[key] for key in keys if raw.get(key) not in (None, "")}


def tag_map(tags: Iterable[Any]) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value") or "" for tag in tags}


def tag_list(tags: Mapping[str, Any]) -> list[Any]:
    return [{"Key": key, "Value": value} for key, value in tags.items()]


class ReadCache:
    """Makes each read once, however many edits ask for it."""

    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._seen: dict[Hashable, Any] = {}

    def __call__(self, read: Callable[..., T], *arguments: Hashable) -> T:
        if (read, arguments) not in self._seen:
            self._seen[read, arguments] = read(self._aws, *arguments)
        return cast(T, self._seen[read, arguments])


class Edit(Write[str | None]):
    """Sets a value as a whole. None stands for "absent"."""

    kind: ClassVar[str]
    uncompared: ClassVar[tuple[str, ...]] = (ID,)

    name: str
    before: Value | None = None
    after: Value | None

    @abstractmethod
    def current(self, read: ReadCache) -> Value | None: ...

    @abstractmethod
    def put(self, aws: Aws, value: Value) -> str | None:
        """Writes the value. It may return AWS's receipt for the change."""

    def remove(self, aws: Aws, value: Value) -> str | None:
        raise OperationFailed("UNSUPPORTED", f"AWS cannot unset this part of {self.label()} in {self.at}.")

    def run(self, aws: Aws) -> str | None:
        if self.after is not None:
            return self.put(aws, drop_nones(self.after))
        with ignoring(Kind.MISSING):
            return self.remove(aws, self.before or {})
        return None

    def is_shown_by(self, current: Value | None, *, exact: bool = False) -> bool:
        if self.after is None:
            return current is None
        wanted = {key: value for key, value in self.after.items() if key not in self.uncompared}
        return covers(current, wanted, exact=exact)

    def starting_from(self, current: Value | None) -> Self | None:
        """This edit with its `before` filled in, or None when there is nothing to change."""
        return None if self.is_shown_by(current, exact=True) else self.between(current, self.after)

    def reversal(self, current: Value | None) -> tuple[Self | None, bool]:
        """What restores the part that is still as this wrote it, and whether someone else has changed the rest."""
        back = self.between(current, self.before)
        if self.is_shown_by(current):
            return (None if current == self.before else back), False
        return None, not back.is_shown_by(current)

    def between(self, before: Value | None, after: Value | None) -> Self:
        return self.model_copy(update={"before": before, "after": after})

    def is_destructive(self) -> bool:
        return self.after is None

    def label(self) -> str:
        return self.name

    def change(self) -> Change:
        detail = self.detail()
        return self.at.change(self.kind, self.label(), detail[:MAX_DETAIL] + "..." * (len(detail) > MAX_DETAIL))

    def detail(self) -> str:
        if self.after is None:
            return "present -> deleted"
        shown = {key: value for key, value in self.after.items() if key not in (*self.uncompared, OWNER)}
        if self.before is None:
            return f"absent -> {_text(drop_nones(shown))}"
        changed = [key for key, value in shown.items() if not covers(self.before.get(key), value)]
        return "; ".join(f"{key}: {_text(self.before.get(key))} -> {_text(shown[key])}" for key in changed or shown)


class KeyedEdit(Edit):
    """Sets some keys of a map, such as tags, and leaves the rest. A key set to None is removed."""

    uncompared: ClassVar[tuple[str, ...]] = ()

    def remove_keys(self, aws: Aws, keys: list[str]) -> None:
        raise OperationFailed("UNSUPPORTED", f"AWS cannot unset {', '.join(keys)} of {self.label()} in {self.at}.")

    def run(self, aws: Aws) -> str | None:
        if kept := drop_nones(self.after):
            self.put(aws, kept)
        if removed := self._removed():
            self.remove_keys(aws, removed)
        return None

    def is_shown_by(self, current: Value | None, *, exact: bool = False) -> bool:
        return covers(current, self.after)

    def starting_from(self, current: Value | None) -> Self | None:
        have = current or {}
        return self._setting(have, {k: v for k, v in (self.after or {}).items() if not covers(have.get(k), v)})

    def reversal(self, current: Value | None) -> tuple[Self | None, bool]:
        if current is None:
            return None, False
        before, after = self.before or {}, self.after or {}
        moved = [key for key in after if current.get(key) != before.get(key)]
        ours = {key: before.get(key) for key in moved if covers(current.get(key), after[key])}
        return self._setting(current, ours), len(ours) < len(moved)

    def is_destructive(self) -> bool:
        return bool(self._removed())

    def detail(self) -> str:
        before = self.before or {}
        return "; ".join(f"{k}: {_text(before.get(k))} -> {_text(v)}" for k, v in (self.after or {}).items())

    def _removed(self) -> list[str]:
        return [key for key, value in (self.after or {}).items() if value is None]

    def _setting(self, current: Value, after: Value) -> Self | None:
        return self.between({key: current.get(key) for key in after}, after) if after else None


class Existence(Edit):
    """Creates or deletes a whole resource. Its `current` gives ID and OWNER, and only OWNER is compared."""

    @abstractmethod
    def create(self, aws: Aws, arguments: Value, tags: list[Any]) -> None: ...

    def put(self, aws: Aws, value: Value) -> None:
        arguments = {key: each for key, each in value.items() if key != OWNER}
        with ignoring(Kind.DUPLICATE):
            self.create(aws, arguments, tag_list({OWNER_TAG: value[OWNER]}))
        # Even success proves nothing: AWS answers so for someone else's resource with the same settings.
        current = self.current(ReadCache(aws))
        # A resource can be listed before its tags are.
        if current is None or current.get(OWNER) is None:
            raise NotYet("AWS does not list it with this run's tag. Someone else may have just made one of that name")
        if not self.is_shown_by(current):
            raise OperationFailed("NAME_TAKEN", f"Someone else has just made {self.name} in {self.at}. Try again.")

    def is_shown_by(self, current: Value | None, *, exact: bool = False) -> bool:
        if self.after is None or current is None:
            return self.after is None and (current is None or current[ID] != (self.before or current)[ID])
        return bool(current.get(OWNER) == self.after[OWNER])

    def reversal(self, current: Value | None) -> tuple[Self | None, bool]:
        return (self.between(current, None) if self.is_shown_by(current) else None), False

    def detail(self) -> str:
        return "present -> deleted" if self.after is None else "absent -> created"


class AnyEdit(BaseModel):
    """An edit of any class, as part of another step."""

    type: str
    fields: dict[str, Any]

    @classmethod
    def of(cls, edits: Sequence[Edit]) -> list[Self]:
        return [cls(type=edit.activity_name, fields=edit.to_wire()) for edit in edits]


def _edits(packed: list[AnyEdit]) -> list[Edit]:
    types = step_types()
    return [cast(Edit, types[each.type].model_validate(each.fields)) for each in packed]


def _subjects(packed: list[AnyEdit]) -> str:
    first = _edits(packed[:1])[0]
    return f"{first.kind} {first.label()}" + (f" and {len(packed) - 1} more" if packed[1:] else "")


def _text(value: Any) -> str:
    if value is None or value == {}:
        return "absent" if value is None else "present"
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)


class ReadCurrentValues(Read[list[Value | None]]):
    edits: list[AnyEdit]

    def summary(self) -> str:
        return f"Read {_subjects(self.edits)} in {self.at}"

    def run(self, aws: Aws) -> list[Value | None]:
        read = ReadCache(aws)
        return [edit.current(read) for edit in _edits(self.edits)]


class AwaitEditsShown(Wait):
    timeout_code: ClassVar[str] = "NOT_CONFIRMED"

    edits: list[AnyEdit]

    def summary(self) -> str:
        return f"Confirm {_subjects(self.edits)} in {self.at}"

    def check(self, aws: Aws) -> Pending | None:
        read = ReadCache(aws)
        for edit in _edits(self.edits):
            if not edit.is_shown_by(edit.current(read)):
                return Pending(detail=f"AWS not showing {edit.kind} {edit.label()} as written")
        return None
