"""MkDocs hooks for the pages that come from the code, or from files outside this folder."""

import html
import inspect
import json
import re
from collections import defaultdict
from pathlib import Path

import click
from mkdocs.structure.files import File

import segeval
from segeval.cli.group import main

ROOT = Path(__file__).parent.parent
INTERFACE = ROOT / "tests" / "known" / "interface.json"
OUTSIDE = {
    "index.md": ROOT / "README.md",
    "CHANGELOG.md": ROOT / "CHANGELOG.md",
    "fixtures/README.md": ROOT / "fixtures" / "README.md",
    "tests/known/interface.json": INTERFACE,
    **{f"notebooks/{path.name}": path for path in ROOT.glob("notebooks/*.ipynb")},
}


def on_files(files, config):
    for name, path in OUTSIDE.items():
        files.append(File.generated(config, name, abs_src_path=str(path)))
    return files


def on_page_markdown(markdown, page, **_):
    # The links are written for the repository. In the site, all these files share one folder.
    markdown = re.sub(r"\]\((docs/|\.\./)", "](", markdown).replace("](README.md", "](index.md")
    generated = {"flags.md": flags, "api.md": api, "json.md": json_keys}.get(page.file.src_uri)
    return "\n\n".join([markdown, *generated()]) if generated else markdown


def flags():
    """Each verb with its flags, under the headings that its help gives them."""
    for name, verb in main.commands.items():
        context = click.Context(verb, info_name=name)
        yield f"## segeval {name}"
        yield f"`segeval {name} {' '.join(verb.collect_usage_pieces(context))}`"
        yield _as_text(inspect.cleandoc(verb.help))
        rows = {flag.name: row for flag in verb.params if (row := flag.get_help_record(context))}
        for heading, keywords in verb.sections().items():
            listed = [rows[keyword] for keyword in keywords]
            yield f"### {name}: {heading[0].lower()}{heading[1:]}"
            yield "\n".join(f"- `{flag}`: {_as_text(text)}" for flag, text in listed)


def _as_text(help_text):
    escaped = re.sub(r"([*\[\]_])", r"\\\1", html.escape(help_text, quote=False))
    return re.sub(r"--[a-z][a-z-]*", r"`\g<0>`", escaped)


def api():
    """A directive of mkdocstrings for each public name, with the functions first."""
    names = sorted(segeval.__all__, key=lambda name: (name[0].isupper(), "Error" in name, name))
    for name in [*names, "plot", "torch.ICELoss"]:
        yield f"::: segeval.{name}"


def json_keys():
    """The keys that the tests pin, under the path of the object that holds them."""
    yield "## Every JSON key"
    yield "A `*` stands for the name of any metric. Each verb gives only some of these keys."
    keys = defaultdict(set)
    for paths in json.loads(INTERFACE.read_text("utf-8"))["json"].values():
        for path in paths:
            holder, _, key = path.rpartition(".")
            keys[holder].add(f"`{key}`")
    for holder, own in sorted(keys.items()):
        where = f"In `{holder}`" if holder else "At the top"
        yield f"- **{where}:** {', '.join(sorted(own))}"
