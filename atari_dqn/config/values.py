"""Kinds of values, as people type them: `1M`, `8h`, `0:1,20k:0.01`."""

import json
import math
import re
from collections.abc import Collection
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

MULTIPLIERS = {"k": 10**3, "m": 10**6}
SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
MAX_COUNT = 10**12
MOST_DEPTH = 32
MOST_WORKERS = 256


def parse_count(value: Any) -> int:
    text = str(value).strip().lower()
    multiplier = MULTIPLIERS.get(text[-1:], 1)
    try:
        number = Decimal(text[:-1] if multiplier > 1 else text)
        if number.copy_abs() > MAX_COUNT // multiplier:
            raise ValueError(f"must be at most {MAX_COUNT:,}")
        if number * multiplier == int(number * multiplier):
            return int(number * multiplier)
    except InvalidOperation:
        pass
    raise ValueError("must be a whole number, such as 1000000, 1_000_000, 1e6 or 1M")


def parse_count_or_auto(value: Any, most: int) -> int | str:
    if str(value).strip().lower() == "auto":
        return "auto"
    with suppress(ValueError):
        if 0 <= (count := parse_count(value)) <= most:
            return count
    raise ValueError(f"must be auto, or a whole number from 0 to {most:,}")


def parse_seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = value.replace(" ", "").lower()
    if clock := re.fullmatch(r"(\d+):(\d\d):(\d\d)", text):
        text = "{}h{}m{}s".format(*clock.groups())
    if re.fullmatch(r"(\d+(\.\d+)?[dhms])+", text):
        return sum(float(number) * SECONDS[unit] for number, unit in re.findall(r"([\d.]+)(\w)", text))
    try:
        return float(text)
    except ValueError:
        raise ValueError("must be a duration, such as 90s, 30m, 8h, 1h30m or 08:00:00") from None


def parse_schedule(value: Any) -> list[tuple[int, float]]:
    if isinstance(value, str):
        value = [point.split(":") for point in value.split(",")] if ":" in value else [(0, value)]
    try:
        points: Any = [(0, value)] if np.isscalar(value) else value
        schedule = [(parse_count(step), float(level)) for step, level in points]
    except TypeError, ValueError:
        raise ValueError("must be a number, or step:value points such as 0:1,20k:0.01") from None
    steps = [step for step, _ in schedule]
    if steps[:1] != [0] or steps != sorted(set(steps)):
        raise ValueError("must start at step 0 and go on in rising steps, such as 0:1,20k:0.01")
    if not all(0 <= level <= 1 for _, level in schedule):
        raise ValueError("must stay between 0 and 1")
    return schedule


def parse_widths(value: Any) -> Any:
    if isinstance(value, str):
        if re.search(r"(?<!\d)\d,\d{3}(?!\d)|,0\d", value):
            raise ValueError(
                "must have no separator of thousands; write 1024 for one layer, or '8, 192' for two"
            )
        return value.strip("[]() ").replace(",", " ").split()
    return [value] if isinstance(value, int) else value


def parse_steps(value: Any) -> list[int]:
    if isinstance(value, str):
        value = re.sub(r"^(none|off)$", "", value.strip("[]() ").lower()).replace(",", " ").split()
    steps = [parse_count(each) for each in (value if isinstance(value, list | tuple) else [value])]
    if steps != sorted(steps):
        raise ValueError("must be steps in rising order, with no separator of thousands, such as 800k,2M")
    return steps


def parse_table(value: Any) -> Any:
    try:
        table = json.loads(value if isinstance(value, str) else json.dumps(value))
        if depth(table) > MOST_DEPTH:
            raise RecursionError
        return table
    except RecursionError:
        raise ValueError(f"must be nested at most {MOST_DEPTH} deep") from None
    except TypeError, ValueError:
        raise ValueError("""must be a JSON object, such as '{"gravity": -5}'""") from None


def depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)


def refuse_null(value: Any) -> Any:
    if value is None:
        raise ValueError("cannot hold null, which TOML lacks; leave that argument out")
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            refuse_null(item)
    return value


def holds_switch(value: Any) -> bool:
    """Python and pydantic would take true for the number 1."""
    return any(map(holds_switch, value)) if isinstance(value, list | tuple) else isinstance(value, bool)


def one_of(names: Collection[str]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in names:
            raise ValueError(f"must be one of {', '.join(names)}")
        return name

    return AfterValidator(check)


LowerCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
NoneByName = BeforeValidator(lambda value: None if str(value).lower() in ("none", "off") else value)

Count = Annotated[int, Field(ge=0), BeforeValidator(parse_count)]
PositiveCount = Annotated[int, Field(ge=1), BeforeValidator(parse_count)]
Workers = Annotated[int | Literal["auto"], BeforeValidator(partial(parse_count_or_auto, most=MOST_WORKERS))]
Period = Annotated[int | Literal["auto"], BeforeValidator(partial(parse_count_or_auto, most=MAX_COUNT))]
Probability = Annotated[float, Field(ge=0, le=1)]
Seconds = Annotated[float, Field(ge=0), BeforeValidator(parse_seconds)]
Schedule = Annotated[tuple[tuple[int, float], ...], BeforeValidator(parse_schedule)]
Width = Annotated[int, Field(ge=1, le=8192), BeforeValidator(parse_count)]
Widths = Annotated[tuple[Width, ...], Field(min_length=1, max_length=100), BeforeValidator(parse_widths)]
Milestones = Annotated[tuple[Count, ...], Field(max_length=8), BeforeValidator(parse_steps)]
Table = Annotated[dict[str, Any], BeforeValidator(parse_table), AfterValidator(refuse_null)]


def value_at(schedule: Schedule, step: int, exponential: bool = False) -> float:
    """Interpolates between the points, and holds the first and last values outside them."""
    for (start, first), (end, last) in zip(schedule, schedule[1:], strict=False):
        if step < end:
            done = max(0, step - start) / (end - start)
            return first * math.pow(last / first, done) if exponential else first + (last - first) * done
    return schedule[-1][1]


def remainder(schedule: Schedule, step: int, exponential: bool = False) -> Schedule:
    """The schedule as it goes on from this step."""
    later = ((point - step, level) for point, level in schedule if point > step)
    return (0, value_at(schedule, step, exponential)), *later


def crossings(before: int, after: int, period: int) -> int:
    """How many multiples of `period` lie in (before, after]. A period of 0 is off."""
    return max(0, after) // period - max(0, before) // period if period else 0


def as_typed(value: Any) -> str:
    """A setting's value as it would be typed on the command line."""
    if isinstance(value, tuple | list) and value and isinstance(value[0], tuple | list):
        if len(value) == 1:
            return f"{value[0][1]:g}"
        return ",".join(f"{step}:{level:g}" for step, level in value)
    if isinstance(value, tuple | list):
        return ",".join(map(str, value))
    if isinstance(value, dict | bool):
        return json.dumps(value)
    return "none" if value is None else str(value)


def short_duration(seconds: float) -> str:
    """In the largest unit that it is a whole number of."""
    unit = next((unit for unit, size in SECONDS.items() if not seconds % size), "s")
    return f"{seconds / SECONDS[unit]:g}{unit}"
