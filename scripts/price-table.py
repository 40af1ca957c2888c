"""Prints the prices for text in genai-prices, in the form that package price reads: one model to a line."""

import dataclasses
import datetime
import importlib.metadata
import json
import re

from genai_prices.data import providers

RATES = {
    "input": "input_mtok",
    "cached_input": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_hour": "cache_write_1h_mtok",
    "output": "output_mtok",
}


def rule(clause):
    (field,) = dataclasses.fields(clause)
    value = getattr(clause, field.name)
    if isinstance(value, list):
        return rule(value[0]) if len(value) == 1 else {field.name.rstrip("_"): [rule(each) for each in value]}
    # Go has no look-ahead.
    if field.name == "regex" and (excluded := re.fullmatch(r"\^\(\?!(.*)\)", value)):
        return {"not": {"regex": "^" + excluded[1]}}
    return {field.name: value if field.name == "regex" else value.lower()}


def rates(listed, tokens):
    found = {}
    for ours, theirs in RATES.items():
        value = vars(listed).get(theirs)
        if hasattr(value, "tiers"):
            value = ([value.base] + [tier.price for tier in value.tiers if tokens > tier.start])[-1]
        if value is not None:
            found[ours] = float(value)
    found.setdefault("cached_input", found.get("input", 0))
    found.setdefault("cache_write", found.get("input", 0))
    found.setdefault("cache_write_hour", found["cache_write"])
    return found


def minute(time):
    moment = datetime.datetime.combine(datetime.date(2000, 1, 2), time).astimezone(datetime.UTC)
    return 60 * moment.hour + moment.minute


def period(listed, constraint):
    found = rates(listed, 0)
    values = [vars(listed).get(name) for name in RATES.values()]
    starts = sorted({tier.start for value in values for tier in getattr(value, "tiers", [])})
    if starts:
        found["tiers"] = [{"above": start} | rates(listed, start + 1) for start in starts]
    if hasattr(constraint, "start_date"):
        found["since"] = constraint.start_date.isoformat()
    elif constraint:
        found["daily"] = [minute(constraint.start_time), minute(constraint.end_time)]
    return found


def model(described):
    listed = described.prices
    pairs = [(each.prices, each.constraint) for each in listed] if isinstance(listed, list) else [(listed, None)]
    # A model that is paid for by the hour or the page has no price here. One with no prices at all is free.
    if any(any(vars(prices).values()) and vars(prices).get("input_mtok") is None for prices, _ in pairs):
        return None
    first, *later = [period(*pair) for pair in pairs]
    first.pop("since", None)
    first.pop("daily", None)
    return {"match": rule(described.match), "price": first | ({"periods": later} if later else {})}


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def provider(described):
    # Go has no look-ahead. The first provider that matches wins, which does the same here.
    url = re.sub(r"\(\?!claude[^)]*\)\)", "", described.api_pattern)
    head = compact({"id": described.id, "url": url, "resells": described.fallback_model_providers or []})
    models = [compact(each) for each in map(model, described.models) if each]
    return head[:-1] + ',"models":[\n' + ",\n".join(models) + "\n]}"


source = f"genai-prices {importlib.metadata.version('genai-prices')}, by Pydantic, under the MIT licence"
print('{"source":' + compact(source) + ',"providers":[\n' + ",\n".join(map(provider, providers)) + "\n]}")
