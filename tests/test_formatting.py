import time
from collections.abc import Callable
from typing import Any

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from oc_tui import formatting
from oc_tui.models import MessagePart, UsageTotals
from tests.builder import parse_timestamp


@pytest.mark.parametrize(
    ("function", "value", "expected"),
    [
        (formatting.format_size, 999, "999 B"),
        (formatting.format_size, 999_600, "1.0 MB"),
        (formatting.format_size, 444_000_000, "444 MB"),
        (formatting.format_count, 12_345, "12.3k"),
        (formatting.format_count, 99_960, "100k"),
        (formatting.format_cost, None, "unpriced"),
        (formatting.format_cost, 0.0042, "$0.0042"),
        (formatting.format_cost, 1234.5, "$1,234.50"),
        (formatting.format_total_cost, UsageTotals("", unpriced_count=2), "unpriced"),
        (formatting.format_total_cost, UsageTotals("", cost=0.5, unpriced_count=2), "$0.50+"),
        (formatting.format_total_cost, UsageTotals(""), "$0.00"),
        (formatting.format_duration, 200, "0.2 s"),
        (formatting.format_duration, 59_600, "1 min 0 s"),
        (formatting.format_duration, 3_720_000, "1 h 2 min"),
        (formatting.format_outcome, MessagePart("output", "", exit_code=1, failed=True), "✗ exit 1"),
        (formatting.format_outcome, MessagePart("output", "", failed=True), "✗ failed"),
        (formatting.format_outcome, MessagePart("output", "", exit_code=0, duration_ms=200), "✓ 0.2 s"),
        (formatting.format_outcome, MessagePart("output", "", is_running=True), "? outcome unknown"),
        (formatting.format_outcome, None, "? outcome unknown"),
        (formatting.format_iso_time, parse_timestamp("2020-03-12 14:02"), "2020-03-12T14:02:00+00:00"),
        (formatting.format_datetime, parse_timestamp("2020-03-12 14:02"), "2020-03-12 14:02"),
        (formatting.format_short_time, parse_timestamp("2020-03-12 14:02"), "12 Mar 2020"),
        (formatting.format_short_time, 0, ""),
        (formatting.format_datetime, 10**30, ""),
    ],
)
def test_format_value(function: Callable[[Any], str], value: object, expected: str) -> None:
    assert function(value) == expected


def test_format_short_time_omits_current_day_and_year(monkeypatch: pytest.MonkeyPatch) -> None:
    localtime, now = time.localtime, parse_timestamp("2026-05-04 18:00") / 1000
    monkeypatch.setattr(time, "localtime", lambda seconds=now: localtime(seconds))
    assert formatting.format_short_time(parse_timestamp("2026-05-04 09:05")) == "09:05"
    assert formatting.format_short_time(parse_timestamp("2026-03-12 09:05")) == "12 Mar"


@pytest.mark.parametrize(
    ("text", "width", "expected"),
    [
        pytest.param("abcde", 5, "abcde", id="fits exactly"),
        pytest.param("abcdef", 5, "abcd…", id="one too long"),
        pytest.param("反代证书", 8, "反代证书", id="wide, fits"),
        pytest.param("反代证书", 6, "反代…", id="never half a character"),
        pytest.param("cafe\u0301", 4, "cafe\u0301", id="combining accent"),
        pytest.param("❤\ufe0f" * 60, 7, "❤\ufe0f" * 3 + "…", id="variation selector"),
        pytest.param("abc", 0, "", id="zero width"),
    ],
)
def test_truncate_to_width_counts_cells(text: str, width: int, expected: str) -> None:
    assert formatting.truncate_to_width(text, width) == expected


@pytest.mark.parametrize("text", ["👨\u200d👩\u200d👧", "👍🏽", "❤\ufe0f", "反代 é", "✓ ok"])
def test_measure_cell_width_matches_rich(text: str) -> None:
    assert formatting.measure_cell_width(text) == cell_len(text)


@given(
    st.lists(st.sampled_from(["a", " ", "反", "e\u0301", "❤\ufe0f", "👍🏽", "👨\u200d👩"])),
    st.integers(0, 12),
)
def test_truncate_to_width_never_exceeds_width(graphemes, width):
    text = "".join(graphemes)
    truncated = formatting.truncate_to_width(text, width)
    assert cell_len(truncated) <= width
    assert text.startswith(truncated.removesuffix("…"))
    assert (truncated == text) == (cell_len(text) <= width)
