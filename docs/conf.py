"""The site: ``pip install ".[docs]"``, then ``python -m sphinx -W docs OUT``. It needs no data and no network."""

import sys
from pathlib import Path

import pragmatics

sys.path.insert(0, str(Path(__file__).parent / "_tools"))

project = "pragmatics"
release = pragmatics.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx.ext.viewcode",
    "sphinx_copybutton",
    "sphinx_gallery.gen_gallery",
    "site_markdown",
    "site_reference",
]
exclude_patterns = ["gallery/index.rst", "gallery/backreferences"]  # examples/README.md is the gallery's index.

myst_heading_anchors = 3
smartquotes = False  # They would turn --out into a dash.
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # The docstrings say what is accepted, in words.
autodoc_preserve_defaults = True
napoleon_use_ivar = True
python_maximum_signature_line_length = 90
toc_object_entries_show_parents = "hide"

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py$",
    "abort_on_example_error": True,
    "backreferences_dir": "gallery/backreferences",
    "doc_module": ("pragmatics",),
    "reference_url": {"pragmatics": None},
    "minigallery_sort_order": "site_markdown.place_in_gallery",
    "capture_repr": (),
    "download_all_examples": False,
    "show_signature": False,
    "write_computation_times": False,
}

html_theme = "furo"
html_title = "pragmatics"
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_show_copyright = False
copybutton_prompt_text = r">>> |\.\.\. |\$ "
copybutton_prompt_is_regexp = True
copybutton_selector = "div:not(.output, .sphx-glr-script-out) > div.highlight pre"
