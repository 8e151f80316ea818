"""An MkDocs hook for links that leave docs/, such as those to the README and to the examples.

The pages use plain relative links, which work on a git host. MkDocs publishes only docs/, so this hook gives
each linked file outside it a page below repository/ in the site, and points the links there.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

OUTSIDE = "repository"
"""The site's folder for files from outside docs/."""

RELATIVE_LINK = re.compile(r"(?<=\]\()(?![a-z]+:|/)[^)#\s]+")
"""The path in a Markdown link, without its anchor."""


def _site_path(file: Path, docs: Path) -> str:
    """Where a file of the repository is, among the site's sources."""
    if file.is_relative_to(docs):
        return file.relative_to(docs).as_posix()
    return f"{OUTSIDE}/{file.relative_to(docs.parent).as_posix().removesuffix('.md')}.md"


def _linked_file(page: Path, link: str, docs: Path) -> Path | None:
    """The file of the repository that a link leads to. If there is none, MkDocs reports the link."""
    file = (page.parent / link).resolve()
    return file if file.is_file() and file.is_relative_to(docs.parent) else None


def _relinked(markdown: str, page: Path, docs: Path) -> str:
    """A page's text, with each link leading to its target's place in the site."""
    folder = Path(_site_path(page, docs)).parent

    def relink(link: re.Match[str]) -> str:
        file = _linked_file(page, link[0], docs)
        return os.path.relpath(_site_path(file, docs), folder) if file else link[0]

    return RELATIVE_LINK.sub(relink, markdown)


def _as_page(file: Path, docs: Path) -> str:
    """A Markdown file as it is, or any other as a listing."""
    text = file.read_text(encoding="utf-8")
    if file.suffix == ".md":
        return _relinked(text, file, docs)
    return f"# `{file.relative_to(docs.parent)}`\n\n````{file.suffix.lstrip('.')}\n{text}\n````\n"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Adds a page for each file outside docs/ that can be reached by following links."""
    docs = Path(config.docs_dir).resolve()
    unread = [docs / page.src_uri for page in files.documentation_pages()]
    while unread:
        page = unread.pop()
        for link in RELATIVE_LINK.findall(page.read_text(encoding="utf-8")):
            file = _linked_file(page, link, docs)
            if file is None or file.is_relative_to(docs) or _site_path(file, docs) in files.src_uris:
                continue
            files.append(File.generated(config, _site_path(file, docs), content=_as_page(file, docs)))
            if file.suffix == ".md":
                unread.append(file)
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    if page.file.src_uri.startswith(f"{OUTSIDE}/"):  # `on_files` has relinked these.
        return markdown
    docs = Path(config.docs_dir).resolve()
    return _relinked(markdown, docs / page.file.src_uri, docs)
