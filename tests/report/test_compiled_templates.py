"""Templates are compiled once, and again when they change."""

import jinja2
import pytest

from fuzzyseg.report import page


@pytest.fixture
def render(tmp_path, monkeypatch):
    """Renders a template as a new process would."""
    (tmp_path / "templates").mkdir()
    (tmp_path / "page.py").write_text("")
    monkeypatch.setattr(page, "HERE", tmp_path / "page.py")

    def render(source):
        (tmp_path / "templates/a.html").write_text(source)
        return page._environment.__wrapped__().get_template("a.html").render(name="<b>")

    return render


def test_a_compiled_template_is_kept_until_it_is_edited(render, monkeypatch):
    render("{{ name }}")
    assert render("{{ name }}!") == "&lt;b&gt;!"
    monkeypatch.delattr(jinja2.Environment, "compile")
    assert render("{{ name }}!") == "&lt;b&gt;!"


def test_an_install_that_cannot_be_written_to_still_renders(render, tmp_path):
    (tmp_path / "__pycache__").symlink_to(tmp_path / "nowhere")
    assert render("{{ name }}") == "&lt;b&gt;"
