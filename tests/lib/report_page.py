"""Uses the HTML report as a reader does: by pointer and keyboard, and by reading what it shows."""

from contextlib import contextmanager

from harness import wallprof
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput

FLAME_ROW = 20
AXIS_HEIGHT = 18


class ReportPage:
    def __init__(self, browser, capture, *options, **window):
        self.browser = browser
        self.path = capture.path.with_suffix(".html")
        wallprof("report", capture.path, *options, "-o", self.path)
        browser.open(self.path, **window)
        browser.until(lambda: self.texts("#loading") == [] or "cannot" in self.text("#loading"))
        assert self.texts("#loading") == []

    def texts(self, selector):
        """Of the elements that are not hidden."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter((element) => !element.closest("[hidden]")).map((each) => each.textContent)"""
        return [text.replace("\xa0", " ") for text in self.browser.run(script, selector)]

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def ns(self, selector):
        script = "return document.querySelector(arguments[0]).dataset.ns"
        return int(self.browser.run(script, selector))

    def total(self, graph):
        return self.ns(f"#{graph} .total")

    def place(self, selector):
        """Scrolls the element into view, and returns its bounds."""
        script = """const element = document.querySelector(arguments[0]);
            element.scrollIntoView({block: "center"});
            return element.getBoundingClientRect().toJSON()"""
        return self.browser.run(script, selector)

    def top(self, selector):
        """In the viewport, as the page stands."""
        script = "return document.querySelector(arguments[0]).getBoundingClientRect().top"
        return self.browser.run(script, selector)

    def labels(self, selector):
        script = """return [...document.querySelectorAll(arguments[0])]
            .map((each) => each.getAttribute("aria-label"))"""
        return [label.replace("\xa0", " ") for label in self.browser.run(script, selector)]

    def has_focus(self, selector):
        return self.browser.run("return document.activeElement.matches(arguments[0])", selector)

    @contextmanager
    def _pointer(self, point, kind="mouse"):
        actions = ActionBuilder(self.browser.driver, PointerInput(kind, kind), duration=0)
        yield actions.pointer_action.move_to_location(*point)
        actions.perform()

    def _point(self, selector, across, down):
        box = self.place(selector)
        down = box["height"] / 2 if down is None else down
        return round(box["left"] + box["width"] * across), round(box["top"] + down)

    def click(self, selector, across=0.5, down=None, clicks=1, kind="mouse"):
        """`across` is a share of the element's width, and `down` is in pixels."""
        with self._pointer(self._point(selector, across, down), kind) as pointer:
            for _ in range(clicks):
                pointer.pointer_down().pointer_up()

    def hover(self, selector, across, down):
        """Returns the tooltip's lines."""
        with self._pointer(self._point(selector, across, down)):
            pass
        return self.texts("#tooltip > *")

    def drag(self, selector, start, end):
        to = self._point(selector, end, None)
        with self._pointer(self._point(selector, start, None)) as pointer:
            pointer.pointer_down().move_to_location(*to).pointer_up()

    def frame(self, graph, row, across=0.5):
        return self.hover(f"#{graph} canvas", across, (row + 0.5) * FLAME_ROW)

    def zoom(self, graph, row, across=0.5):
        self.click(f"#{graph} canvas", across, (row + 0.5) * FLAME_ROW)

    def keys(self, *keys, into=None):
        if into:
            self.browser.run("document.querySelector(arguments[0]).focus()", into)
        self.browser.actions().send_keys(*keys).perform()

    def type(self, field, text):
        """Types into a filter's field, and waits until the page has taken all of it."""
        self.keys(text, into=f"#{field}")
        self.browser.until(lambda: text in self.text(f"#chips [data-key={field}]"))

    def colour(self, graph, row, across):
        script = """const [selector, across, y] = arguments;
            const canvas = document.querySelector(selector);
            const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(canvas, -Math.round(canvas.width * across), -y);
            return [...copy.getImageData(0, 0, 1, 1).data]"""
        return tuple(self.browser.run(script, f"#{graph} canvas", across, row * FLAME_ROW + 1))
