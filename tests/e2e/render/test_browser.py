"""The browser fixture must notice what the tests of pages rely on it to notice."""

import pytest
from servers import HOST, free_port

pytestmark = pytest.mark.clockless


def test_console_error_and_network_request_are_noticed(each_page, tmp_path):
    address = f"http://{HOST}:{free_port()}/pixel"
    path = tmp_path / "bad.html"
    path.write_text(f'<script>throw new Error("planted")</script><img src="{address}">')
    each_page.open(path)
    complaints = each_page.complaints()
    assert any("planted" in complaint for complaint in complaints)
    assert f"requested {address}" in complaints


def test_the_page_gets_the_size_and_the_theme_asked_for(each_page, tmp_path):
    path = tmp_path / "blank.html"
    path.write_text("<!doctype html>")
    script = "return [innerWidth, innerHeight, matchMedia('(prefers-color-scheme: dark)').matches]"
    for window in ([360, 740, True], [1366, 900, False]):
        each_page.open(path, *window)
        assert each_page.run(script) == window
