"""Markdown tables."""


def table_head(*columns):
    return f"{table_row(*columns)}\n{'|---' * len(columns)}|"


def table_row(*cells):
    return f"| {' | '.join(map(str, cells))} |"


def verdict(met):
    return "met" if met else "**missed**"
