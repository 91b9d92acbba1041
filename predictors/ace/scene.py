"""An AR scene, in the terms of ACE's taxonomy: objects, motion, layout and triggers."""

import hashlib
import tomllib
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError, model_validator

from tilecast.arrays import Floats
from tilecast.errors import InputError
from tilecast.options import FieldOfView
from tilecast.sphere.viewport import Viewport
from tilecast.stored import require_file
from tilecast.traces.axes import FROM_UPRIGHT
from tilecast.traces.read import Source

SHIPPED = ("planets", "apples", "garden", "shelves", "playroom")
MAX_OBJECTS = 500
MAX_FILE_BYTES = 1 << 20

Place = tuple[float, float, float]  # metres forward, right and up
_Megabytes = Annotated[float, Field(ge=0.001, le=100_000)]


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Trigger(_Strict):
    """Traces record no taps, so an action is to watch an object from near by, for a while."""

    kind: Literal["time", "distance", "action"]
    effect: Literal["appear", "move"] = "appear"
    after_s: float = Field(1.0, ge=0)  # from the start, or of watching
    within_m: PositiveFloat = 1.5
    on: str | None = None  # the object that is neared or watched, if not this one


class Thing(_Strict):
    name: str
    position_m: Place
    radius_m: PositiveFloat = 0.15
    path_m: list[Place] = []  # it goes through these and back to its position, again and again
    period_s: PositiveFloat = 10
    trigger: Trigger | None = None
    megabytes: Annotated[list[_Megabytes], Field(min_length=1)] = [20, 5, 1]  # best first


class ArScene(_Strict):
    layout: Literal["linear", "circular", "multi-row", "stratified", "random"] = "random"
    fov_deg: FieldOfView = (60, 45)
    reach_m: PositiveFloat = 4  # the depth of the frustum
    objects: Annotated[list[Thing], Field(min_length=1, max_length=MAX_OBJECTS)]

    @classmethod
    def read(cls, source: Source) -> Self:
        """A TOML file, or a shipped scene's name."""
        if source in SHIPPED:
            data = (files(__package__) / "scenes" / f"{source}.toml").read_bytes()
        elif not (path := Path(source)).exists():
            raise InputError(f"{source} is no scene file, and none of {', '.join(SHIPPED)}")
        else:
            require_file(path)
            if path.stat().st_size > MAX_FILE_BYTES:
                raise InputError(f"{path} passes the limit of 1 MiB for a scene")
            data = path.read_bytes()
        try:
            return cls.model_validate(tomllib.loads(data.decode("utf-8-sig")))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{source} is not TOML in UTF-8: {error}") from None
        except ValidationError as error:
            problem = error.errors()[0]
            place = " ".join(str(p + 1 if isinstance(p, int) else p) for p in problem["loc"])
            cause = problem["msg"].removeprefix("Value error, ")
            raise InputError(": ".join(filter(None, [str(source), place, cause]))) from None

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if len(set(self.names)) < len(self.names):
            raise ValueError("two objects have one name")
        for each in self.objects:
            if trigger := each.trigger:
                if (on := trigger.on or each.name) not in self.names:
                    raise ValueError(
                        f"the trigger of {each.name} is on an object that is not there"
                    )
                if (trigger.kind, trigger.effect, on) == ("action", "appear", each.name):
                    raise ValueError(
                        f"{each.name} is hidden until it is watched, so it never shows"
                    )
            is_falling = each.megabytes == sorted(each.megabytes, reverse=True)
            if not is_falling or len(each.megabytes) != len(self.objects[0].megabytes):
                raise ValueError(f"{each.name} needs as many megabytes as the rest, largest first")
        return self

    @cached_property
    def names(self) -> list[str]:
        return [each.name for each in self.objects]

    @cached_property
    def view(self) -> Viewport:
        return Viewport(*self.fov_deg)

    @property
    def fingerprint(self) -> str:
        """Of all that decides what is watched."""
        decisive = self.model_dump_json(
            exclude={"layout": True, "objects": {"__all__": {"megabytes"}}}
        )
        return hashlib.sha256(decisive.encode()).hexdigest()[:10]

    def places_m(self, times_s: Floats, fired_s: Floats, hides: bool = True) -> Floats:
        """Where each object is, or NaN while it is hidden, given when each trigger fired.

        Shapes: [...], [..., objects] -> [..., objects, 3], forward, right and down.
        """
        places = np.empty((*times_s.shape, len(self.objects), 3))
        for index, each in enumerate(self.objects):
            since_s = times_s - fired_s[..., index] if each.trigger else times_s
            places[..., index, :] = each.position_m
            if each.path_m:
                loop = np.array([each.position_m, *each.path_m, each.position_m])
                laps, marks = (
                    np.maximum(since_s, 0) / each.period_s % 1,
                    np.linspace(0, 1, len(loop)),
                )
                places[..., index, :] = np.stack([np.interp(laps, marks, a) for a in loop.T], -1)
            if hides and each.trigger and each.trigger.effect == "appear":
                places[since_s < 0, index] = np.nan
        return places @ FROM_UPRIGHT
