"""Prices for replies that recorded no cost: from `config.toml`, else from the table in `genai-prices`.

Importing that package takes longer than a whole command, so the prices that were looked up are cached
next to the index. Only its bundled table is used: its updater, which would download one, is never started.
"""

import contextlib
import os
import sys
from datetime import UTC, date, datetime, time
from importlib.util import find_spec
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from oc_tui.config import ModelPrice, load_config
from oc_tui.index.derived.usage import CONTEXT_TIER_LIMITS
from oc_tui.user_data.private_files import open_private_file

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_CACHE_FILE_NAME = "prices.json"
_TIER_PROMPT_SIZES = [(low + high) // 2 for low, high in pairwise((0, *CONTEXT_TIER_LIMITS, 2_000_000))]


class PricePeriod(NamedTuple):
    """From the ISO date `first_day` on: for each context tier, dollars per million tokens of each kind."""

    first_day: str
    rates_by_tier: list[list[float]]


def find_prices(
    models: set[tuple[str, str]], cache_directory: str
) -> dict[tuple[str, str], list[PricePeriod]]:
    """Return the periods of each (provider, model), oldest first. An unknown model has none."""
    prices = _find_configured_prices(models)
    if other_models := models - prices.keys():
        prices |= _find_list_prices(other_models, cache_directory)
    return prices


def needs_price_table(models: set[tuple[str, str]], cache_directory: str) -> bool:
    """Return whether `find_prices` would have to import `genai-prices`."""
    if "genai_prices" in sys.modules:
        return False
    cached = _read_cache(os.path.join(cache_directory, _CACHE_FILE_NAME), _get_package_signature())
    return bool(models - cached.keys() - _find_configured_prices(models).keys())


def _find_configured_prices(models: set[tuple[str, str]]) -> dict[tuple[str, str], list[PricePeriod]]:
    configured_prices = load_config().prices
    return {
        (provider, model): [PricePeriod("", [_list_rates(price)] * len(_TIER_PROMPT_SIZES))]
        for provider, model in models
        if (price := configured_prices.get(f"{provider}/{model}") or configured_prices.get(model))
    }


def _list_rates(price: ModelPrice) -> list[float]:
    cache_rates = [price.input if rate is None else rate for rate in (price.cache_read, price.cache_write)]
    return [price.input, price.output, *cache_rates]


def _find_list_prices(
    models: set[tuple[str, str]], cache_directory: str
) -> dict[tuple[str, str], list[PricePeriod]]:
    path, signature = os.path.join(cache_directory, _CACHE_FILE_NAME), _get_package_signature()
    cached = _read_cache(path, signature)
    if missing_models := models - cached.keys():
        cached |= {key: _look_up_periods(*key) for key in missing_models}
        _write_cache(path, signature, cached)
    return {key: cached[key] for key in models}


def _get_package_signature() -> str:
    """Return a text that changes when `genai-prices` is upgraded, without importing it."""
    spec = find_spec("genai_prices")
    status = os.stat(spec.origin) if spec and spec.origin else None
    return repr(status and (status.st_ino, status.st_mtime_ns))


def _read_cache(path: str, signature: str) -> dict[tuple[str, str], list[PricePeriod]]:
    try:
        with open(path, "rb") as file:
            cached_signature, rows = orjson.loads(file.read())
    except (OSError, ValueError):
        return {}
    return {
        (provider, model): [PricePeriod(*period) for period in periods]
        for provider, model, periods in (rows if cached_signature == signature else ())
    }


def _write_cache(path: str, signature: str, prices: dict[tuple[str, str], list[PricePeriod]]) -> None:
    """A read-only directory only makes the next lookup slow, and a partial file is read as an empty one."""
    rows = [(*key, [tuple(period) for period in periods]) for key, periods in prices.items()]
    with contextlib.suppress(OSError), open(path, "wb", opener=open_private_file) as file:
        file.write(orjson.dumps([signature, rows]))


def _look_up_periods(provider: str, model: str) -> list[PricePeriod]:
    from genai_prices.types import StartDateConstraint

    if not (model_info := _find_model(provider, model)):
        return []
    conditions = model_info.prices if isinstance(model_info.prices, list) else []
    start_dates = sorted(
        {
            price.constraint.start_date
            for price in conditions
            if isinstance(price.constraint, StartDateConstraint)
        }
    )
    periods: list[PricePeriod] = []
    for first_day in [date.min, *start_dates]:
        price = model_info.get_prices(datetime.combine(first_day, time(12), UTC))
        rates_by_tier = [_list_rates(_convert_price(price, size)) for size in _TIER_PROMPT_SIZES]
        periods.append(PricePeriod(first_day.isoformat() if periods else "", rates_by_tier))
    return periods


def _find_model(provider: str, model: str) -> "ModelInfo | None":
    """A subscription or proxy is no provider in the table, so the model's vendor is tried next."""
    from genai_prices import Usage, calc_price

    for provider_id, model_name in ((provider or None, model), (None, model.rpartition("/")[2])):
        with contextlib.suppress(LookupError):
            return calc_price(Usage(), model_name, provider_id=provider_id).model
    return None


def _convert_price(price: Any, prompt_size: int) -> ModelPrice:
    from genai_prices.types import TieredPrices

    def get_rate(name: str) -> float | None:
        rate = getattr(price, name, None)
        if isinstance(rate, TieredPrices):
            rate = [rate.base, *(tier.price for tier in rate.tiers if prompt_size > tier.start)][-1]
        return None if rate is None else float(rate)

    return ModelPrice(
        get_rate("input_mtok") or 0.0,
        get_rate("output_mtok") or 0.0,
        get_rate("cache_read_mtok"),
        get_rate("cache_write_mtok"),
    )
