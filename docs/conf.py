"""Sphinx's settings. The pages are plain Markdown, and what only the site needs is added to them here."""

import inspect
import re
import shutil
from pathlib import Path

from docutils import nodes
from latex2mathml.converter import convert

import novelty_envs
import rllib_novelty

project = html_title = "rllib-novelty"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**.md", "results/README.md"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4
default_role = "code"  # as in the docstrings
autodoc_member_order = "bysource"
autodoc_typehints = "none"
html_theme = "furo"
html_show_copyright = html_copy_source = False
html_math_renderer = "mathml"
html_static_path, html_css_files = ["site.css"], ["site.css"]

# Of these classes, only some members are public.
OF_A_LEARNER = "build, extra_loss, update, add_network, log, setup, saved, device, behaviour, behaviour_class"
MEMBERS = {
    "PpoLearner": OF_A_LEARNER,
    "ReplayLearner": "extra_rewards",
    "HappoLearner": "",
    "PqnLearner": "",
    "NoveltyTrainable": "",
    "Run": "variant, task_name, solved_at, score, final, visit_maps",
    "Steps": "observations, before, after, actions, first, valid",
}


def navigation(source: Path) -> str:
    """The sidebar has the sections and the links of docs/README.md."""
    _, *sections = (source / "docs/README.md").read_text(encoding="utf-8").split("\n## ")
    text = "\n```{toctree}\n:hidden:\n\ndocs/README\n```\n"
    for section in sections:
        pages = "".join(
            f"{title} <docs/{page}>\n" for title, page in re.findall(r"- \[(.*?)\]\((\S+)\.md\)", section)
        )
        text += f"\n```{{toctree}}\n:hidden:\n:caption: {section.splitlines()[0]}\n\n{pages}```\n"
    return text


def api() -> str:
    text = "\n## Every public name\n\n```{eval-rst}\n"
    for package, known in ((rllib_novelty, ()), (novelty_envs, rllib_novelty.__all__)):
        for name in sorted(set(package.__all__).difference(known), key=str.lower):
            is_class, members = inspect.isclass(getattr(package, name)), MEMBERS.get(name)
            text += f".. auto{'class' if is_class else 'function'}:: {package.__name__}.{name}\n"
            if is_class and members != "":
                text += f"   :members: {members or ''}\n" + "   :inherited-members:\n" * (members == OF_A_LEARNER)
            text += "\n"
    return text + "```\n"


def add_to_page(app, name, source):
    if name == "README":
        source[0] += navigation(app.srcdir)
    elif name == "docs/reference/python":
        source[0] += api()


def as_mathml(display):
    """Browsers draw MathML themselves, so the site loads nothing from elsewhere."""

    def visit(translator, node):
        formula = convert(node.astext(), display=display)
        translator.body.append(f'<div class="formula">{formula}</div>' if display == "block" else formula)
        raise nodes.SkipNode

    return visit, None


def add_front_page(app, error):
    if not error:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app):
    app.connect("source-read", add_to_page)
    app.connect("build-finished", add_front_page)
    app.add_html_math_renderer("mathml", as_mathml("inline"), as_mathml("block"))
