"""How time and memory grow with the history."""

from benchmarks import measurements
from benchmarks.histories import LAYOUTS
from benchmarks.markdown import format_columns, format_number, format_size
from benchmarks.processes import log_progress, measure_peak_memory
from benchmarks.queries import build_comparison_cases

SIZES = (10, 100, 1000)


def measure_sizes(context, sizes):
    for size in sizes:
        history_pair = context.get_histories(size)
        cases = build_comparison_cases(history_pair[0])
        yield (
            size,
            {
                history.layout: _measure_history(history, context.get_oc_tui(history), cases)
                for history in history_pair
            },
        )


def _measure_history(history, tool, cases):
    log_progress(f"scale: {history.root.name}")
    history.warm_page_cache()
    metrics = measurements.measure_first_index(tool) | measurements.measure_searches(tool, cases)
    queries = [*measurements.TYPED_QUERIES, cases["planted"][0]["query"]]
    metrics["search peak, MB"] = max(
        measure_peak_memory(tool.build_search_command(query), tool.env)[1] for query in queries
    )
    return metrics | measurements.measure_browser(tool)


def format_tables(results):
    yield "In brackets: the ratio to the column before."
    for layout in LAYOUTS:
        columns, previous, previous_size = {}, {}, None
        for size, layouts in results.items():
            heading = format_size(size) + (f" ({size / previous_size:g} ×)" if previous_size else "")
            metrics = layouts[layout]
            columns[heading] = {
                name: _format_cell(value, previous.get(name)) for name, value in metrics.items()
            }
            previous, previous_size = metrics, size
        yield format_columns(layout, columns, lambda cells, name: cells.get(name, ""))


def _format_cell(value, previous):
    return format_number(value) + (f" ({value / previous:.1f} ×)" if previous else "")
