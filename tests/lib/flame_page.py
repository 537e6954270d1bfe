"""Reads and drives a flame graph in a browser."""


def frame(page, name):
    return page.find(f'.frame[data-name="{name}"]')


def width(page, name):
    """0 if the frame is not shown."""
    script = """const [frame] = arguments;
        return getComputedStyle(frame).display === "none" ? 0 : frame.children[1].getBBox().width"""
    return page.run(script, frame(page, name))


def text(page, selector):
    return page.run("return document.querySelector(arguments[0]).textContent", selector)


def click(page, element):
    page.actions().move_to_element(element).click().perform()


def press(page, *keys):
    page.actions().send_keys(*keys).perform()
