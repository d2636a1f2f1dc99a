"""`KindSpec`, the base of the specs of tasks and algorithms, and how a name such as "walker" becomes one.

That name is the spec's *kind*. A user's kind is stored with a stamp (see `stamps.py`) under the key `STAMP`.
"""

import inspect
import sys
from collections.abc import Mapping
from reprlib import repr as short_repr
from typing import Any, ClassVar, Self

from pydantic import ConfigDict
from pydantic_core import to_jsonable_python

from . import registry
from .errors import InputError
from .functions import is_same_function, note_other_version
from .registry import Role
from .spec import Spec
from .stamps import Stamp, module_name, source_digest

STAMP = "defined_by"


class KindSpec(Spec):
    """A task or an algorithm. Defining a subclass registers it; without a `kind`, `SlopeSpec` is 'slope'.

    Attributes:
        code_version: Stored with results, in place of a digest of the class's module. If you set it,
            checkpoints and studies of another version are refused, and those of the same one go on.
    """

    role: ClassVar[Role]
    code_version: ClassVar[str | None] = None
    _source_digest: ClassVar[str] = ""

    kind: str

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Otherwise it would pass for its parent, once stored or sent.
        if "kind" not in (annotations := inspect.get_annotations(cls)):
            cls.__annotations__ = annotations | {"kind": str}
            cls.kind = vars(cls).get("kind") or cls.__name__.removesuffix("Spec").lower()

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        for name in cls.model_fields.keys() & {name for base in cls.__mro__ for name in vars(base)}:
            raise InputError(name, f"evowalk uses this name for itself; rename the field of {cls.__name__}")
        # Now, since the files may be edited while this code still runs.
        modules = dict.fromkeys(base.__module__ for base in cls.__mro__ if issubclass(base, KindSpec))
        cls._source_digest = source_digest(
            *(sys.modules.get(name) for name in modules if not registry.is_ours(name))
        )
        is_unloaded = STAMP in cls.model_fields
        if not (is_unloaded or inspect.isabstract(cls) or cls.model_fields["kind"].is_required()):
            registry.define(cls.role, cls.model_fields["kind"].default, cls.class_path(), cls)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, KindSpec) or type(other) is not type(self):
            return False
        ours, theirs = self.named_functions(), other.named_functions()
        if ours.keys() != theirs.keys() or not all(map(is_same_function, ours.values(), theirs.values())):
            return False
        return (vars(self), self.model_extra) == (vars(other) | ours, other.model_extra)

    def __hash__(self) -> int:
        return hash(self.kind)

    @classmethod
    def class_path(cls) -> str:
        """Return `module:Name`."""
        return f"{module_name(cls.__module__)}:{cls.__name__}"

    @classmethod
    def code_stamp(cls) -> Stamp:
        """Return `module:Name#version`."""
        return Stamp.of(cls, cls.class_path(), cls.code_version or cls._source_digest)

    def stamp(self) -> dict[str, str]:
        """Return `{STAMP: stamp}` for a user's class, to be stored with its fields, or `{}` for ours."""
        return {} if registry.is_ours(type(self).__module__) else {STAMP: self.code_stamp()}

    def loaded(self) -> Self:
        """Return this spec, able to run. See `Unloaded`."""
        return self


class Unloaded(KindSpec):
    """A placeholder that keeps the fields of a stored spec whose class is not imported, or has changed."""

    model_config = ConfigDict(extra="allow")

    defined_by: str = ""

    def stamp(self) -> dict[str, str]:
        return {STAMP: self.defined_by}

    def added_fields(self) -> dict[str, Any]:
        """Return, as JSON data, the defaults of the fields that its class has gained, if that is imported."""
        spec = registry.find(self.role, self.defined_by.partition("#")[0])
        fields = spec.model_fields.items() if spec else ()
        added = {
            name: field.get_default(call_default_factory=True)
            for name, field in fields
            if not hasattr(self, name)
        }
        return to_jsonable_python(added, fallback=repr)

    def loaded(self) -> Any:
        """Return the real spec. Its class must be imported or installed, since a file may not import code."""
        path = self.defined_by.partition("#")[0]
        spec = registry.find(self.role, path) or registry.find(self.role, self.kind)
        try:
            if spec is None and (not path or registry.is_declared(self.role, path)):
                spec = registry.load(self.role, path or self.kind.partition(":")[0])
            elif spec is None and self.kind in registry.kinds(self.role):
                spec = registry.load(self.role, self.kind)
            if spec is None:
                module = path.partition(":")[0]
                remedy = f"define or import it first (with a command: --import {module})"
                raise InputError("", f"'{self.kind}' is the class {path}, which is not loaded; {remedy}")
            real = spec.parse(self.model_dump(exclude={"kind", STAMP}, exclude_unset=True), folder=None)
        except InputError as error:
            raise error.within(self.role) from None
        if path and real.stamp() != self.stamp():
            note_other_version(self.defined_by)
        return real


def kind_name(role: Role, value: Any) -> str:
    """Return the name in a string, or in a dict of fields. A dict without `kind` is of the default one."""
    if not isinstance(value, str | Mapping):
        hint = ""
        if isinstance(value, type):
            hint = f"; call the class, as in {value.__name__}()"
        elif role == "task" and callable(value):
            hint = "; a function needs bounds, so give evowalk.objective(function, lower=..., upper=...)"
        elif isinstance(value, Spec):
            hint = f"; derive its class from evowalk.{role.title()}Spec"
        raise InputError("", f"give a name, a dict with 'kind' or a spec, not {short_repr(value)}{hint}")
    name = (value if isinstance(value, str) else str(value.get("kind", registry.default_kind(role)))).strip()
    return name if ":" in name else name.lower()


def parse_kind(unloaded: type[Unloaded], value: Any, context: Mapping[str, Any]) -> Any:
    """Return the task or algorithm that a name, a dict with `kind` or a spec stands for.

    Args:
        unloaded: The `Unloaded` of the role that is wanted.
        value: What was given.
        context: As for `Spec.parse`. Without a `folder` nothing is imported, and an unknown kind is unloaded.
            With `elsewhere` it is unloaded too, since a server may know it.
    """
    role, folder = unloaded.role, context.get("folder")
    if isinstance(value, KindSpec) and value.role == role:
        return value
    # In a grid of kinds, a value is `name@stamp`.
    name, _, stamp = kind_name(role, value).partition("@")
    fields = {} if isinstance(value, str) else {key: item for key, item in value.items() if key != "kind"}
    if isinstance(beside := fields.pop(STAMP, None), Stamp) and not stamp:
        return beside.code.parse(fields, **context)
    stamp = stamp or str(beside or "")
    found = registry.versions(role, stamp.partition("#")[0] or name)
    spec = next((each for each in found if not stamp or each.code_stamp() == stamp), None)
    may_import = folder is not None and not stamp
    if spec is None and may_import and (not context.get("elsewhere") or name in registry.kinds(role)):
        spec = registry.load(role, name, folder)
    if spec:
        return spec.parse(fields, **context)
    return unloaded.parse({**fields, "kind": name, STAMP: stamp})
