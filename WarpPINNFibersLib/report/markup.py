"""HTML builders for the report and the cohort's index. Plain strings are escaped, and `Html` instances are not."""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

_ASSETS_DIRECTORY = Path(__file__).with_name("assets")
# The page may load nothing outside its own file.
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; img-src data: blob:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"
)
_RESEARCH_USE_NOTICE = "For research use only. Not for diagnosis or treatment."


class Html(str):
    """Text that is already markup, and is not escaped again."""

    __slots__ = ()


def render_tag(name: str, /, *content: str, **attributes: object) -> Html:
    """Build an element.

    Args:
        name: The tag name.
        *content: Text and markup.
        **attributes: `class_="a"` gives class="a", and `data_value=1` gives data-value="1". None is omitted.

    Returns:
        The element.
    """
    attribute_text = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{name}{attribute_text}>{join_html(content)}</{name}>")


def join_html(parts: Iterable[str]) -> Html:
    """Concatenate content.

    Args:
        parts: Markup, and plain text, which is escaped.

    Returns:
        The markup.
    """
    return Html("".join(part if isinstance(part, Html) else escape(part, quote=False) for part in parts))


def render_section(title: str, *content: str, class_: str | None = None) -> Html:
    """Build a section with a heading.

    Args:
        title: The heading, from which the section's ID is derived.
        *content: Text and markup.
        class_: The CSS class.

    Returns:
        The element.
    """
    return render_tag("section", render_tag("h2", title), *content, id=title.lower().replace(" ", "-"), class_=class_)


def render_caption(text: str) -> Html:
    """Build a paragraph in small print.

    Args:
        text: The content.

    Returns:
        The element.
    """
    return render_tag("p", text, class_="caption")


def render_table(column_names: Sequence[str], rows: Iterable[Html | Sequence[Html]], class_: str | None = None) -> Html:
    """Build a table that scrolls horizontally when it overflows.

    Args:
        column_names: The header cells.
        rows: Each a `tr` element, or a sequence of cell elements.
        class_: The table's CSS class.

    Returns:
        The table in its scroll container.
    """
    header = render_tag("thead", render_tag("tr", *(render_tag("th", name, scope="col") for name in column_names)))
    body = render_tag("tbody", *(row if isinstance(row, Html) else render_tag("tr", *row) for row in rows))
    return render_tag("div", render_tag("table", header, body, class_=class_), class_="scrolls")


def render_figure(name: str, svg_text: str) -> Html:
    """Build a figure element.

    Args:
        name: The base name under which save.js saves it.
        svg_text: An SVG document.

    Returns:
        The element.
    """
    return render_tag("figure", Html(svg_text), data_name=name)


def render_page(
    title: str,
    subtitle: str,
    body: Iterable[str],
    assets: Sequence[str | Path],
    subject: str = "",
    navigation: str = "",
) -> str:
    """Build a self-contained page.

    Args:
        title: The page's title.
        subtitle: The line below the title.
        body: The text and markup of the main content.
        assets: The .js and .css files to inline: names in assets/, or absolute paths.
        subject: Prefixes the title on the page and on each printed sheet, and the names of saved figures.
        navigation: Markup between the header and the main content.

    Returns:
        The HTML document.
    """
    paths = [_ASSETS_DIRECTORY / name for name in ("page.css", *assets)]
    styles, scripts = (
        [Html(path.read_text(encoding="utf-8")) for path in paths if path.suffix == suffix]
        for suffix in (".css", ".js")
    )
    heading = f"{subject}: {title.lower()}" if subject else title
    escaped_heading = "".join(f"\\{ord(character):06x}" for character in heading)
    styles.append(Html(f'@page {{ @top-left {{ content: "{escaped_heading}"; }} }}'))
    header = render_tag(
        "header",
        render_tag("h1", heading),
        render_tag("p", subtitle),
        render_tag("p", _RESEARCH_USE_NOTICE, class_="disclaimer"),
    )
    parts = [header, navigation, render_tag("main", *body), *(render_tag("script", script) for script in scripts)]
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_CONTENT_SECURITY_POLICY}">'
        f"{render_tag('title', heading)}{render_tag('style', *styles)}</head>\n"
        f"{render_tag('body', *parts, data_subject=subject or None)}</html>\n"
    )
