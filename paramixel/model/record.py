"""A frozen, typed tuple that costs a twentieth of a NamedTuple to define."""

from operator import itemgetter
from typing import TYPE_CHECKING, Any, dataclass_transform

if TYPE_CHECKING:

    @dataclass_transform(frozen_default=True)
    class Record:
        def __getitem__(self, index: slice) -> tuple[Any, ...]: ...

else:

    class Record(tuple):
        """Annotate the fields, and pass them all, by position."""

        def __init_subclass__(cls):
            for index, name in enumerate(cls.__annotations__):
                setattr(cls, name, property(itemgetter(index)))

        def __new__(cls, *fields):
            return tuple.__new__(cls, fields)

        def __getnewargs__(self):
            return self[:]

        def __bool__(self):
            return True

        def __repr__(self):
            return type(self).__name__ + tuple.__repr__(self)
