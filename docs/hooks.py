"""What MkDocs adds to the pages: the model cards, the changelog and the commands' help."""

import re
from importlib import import_module
from pathlib import Path
from posixpath import dirname, relpath
from typing import Any

import typer
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page
from typer.cli import get_docs_for_click

ROOT = Path(__file__).resolve().parents[1]
_CARDS = sorted(ROOT.glob("models/*/*/README.md"))
# Pages that lie outside docs/, by their place in the site.
_OUTSIDE = {f"models/{card.parent.name}.md": card for card in _CARDS} | {
    "changelog.md": ROOT / "CHANGELOG.md"
}


def on_config(config: MkDocsConfig) -> None:
    sections = {title: pages for entry in config["nav"] for title, pages in entry.items()}
    sections["Evidence"] += [
        {f"Model: {card.parent.name}": f"models/{card.parent.name}.md"} for card in _CARDS
    ]
    sections["Development"] += [{"Changelog": "changelog.md"}]


def on_files(files: Files, config: MkDocsConfig) -> None:
    for uri, source in _OUTSIDE.items():
        files.append(File.generated(config, uri, abs_src_path=str(source)))


def on_page_markdown(markdown: str, page: Page, files: Files, **_: Any) -> str:
    sources = {Path(file.abs_src_path).resolve(): file.src_uri for file in files if file.abs_src_path}

    def relink(link: re.Match[str]) -> str:
        """Links are written for a code host. One to a file that the site lacks becomes its path."""
        text, path, anchor = link.groups("")
        target = (Path(str(page.file.abs_src_path)).parent / path).resolve()
        if target in sources:
            return f"[{text}]({relpath(sources[target], dirname(page.file.src_uri))}{anchor})"
        if not target.exists():
            return link[0]  # MkDocs reports it.
        name = f"`{target.relative_to(ROOT).as_posix()}`"
        return name if name.endswith(text.lstrip("`")) else f"{text} ({name})"

    markdown = re.sub(r"\[([^]]*)\]\(([^):#]+)(#[^)]*)?\)", relink, markdown)
    return re.sub(r"<!-- help of (\S+) in (\S+) -->", lambda marker: _help(*marker.groups()), markdown)


def _help(name: str, module: str) -> str:
    command = typer.main.get_command(import_module(module).app)
    return get_docs_for_click(obj=command, ctx=typer.Context(command), name=name, indent=1)
