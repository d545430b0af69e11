"""The form in which every contender's counts are compared: pixels by (reference, predicted)."""

import json


def cells_of(matrix, rows=None, columns=None):
    """The cells that are not 0. By default a row or a column is its class's code."""
    rows = range(len(matrix)) if rows is None else rows
    columns = rows if columns is None else columns
    return {
        (int(row), int(column)): int(pixels)
        for row, line in zip(rows, matrix, strict=True)
        for column, pixels in zip(columns, line, strict=True)
        if pixels
    }


def labelled(label, cells):
    """Keep the cells of one map, grain or zone apart from those of the others."""
    return {(label, *key): pixels for key, pixels in cells.items()}


def print_answer(cells):
    print(json.dumps(list(cells.items())))


def parse_answer(text):
    return {tuple(key): pixels for key, pixels in json.loads(text)}
