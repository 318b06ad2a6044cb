"""Starting the editor, and working in one of its tabs as a person would."""

from contextlib import contextmanager

import numpy as np

import coseg


class Tab:
    """Places are in the pixels of the open picture, which is fitted to the stage."""

    def __init__(self, browser, url, session=None):
        self.page, self.session, self.size = browser.new_page(), session, (480, 360)
        self.page.goto(url.strip())
        self.settle()

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def until(self, condition):
        self.page.wait_for_function(f"() => {condition}", timeout=90_000)

    def saved(self):
        self.until(
            "document.querySelector('#status').textContent != 'Saving' && "
            "document.querySelector('#stage').ariaBusy == 'false'"
        )

    def settle(self):
        self.saved()  # Or the status would be that from before the last action.
        self.until("document.querySelector('#status').textContent == 'Up to date'")
        self.saved()

    def found(self, index):
        return self.session.found(index)[0]

    def card(self, name):
        return self.page.locator(".card", has_text=name)

    def show(self, name):
        self.card(name).click()
        self.saved()

    def place(self, x, y):
        box, (width, height) = self["#stage canvas"].bounding_box(), self.size
        zoom = 0.95 * min(box["width"] / width, box["height"] / height)
        return (
            box["x"] + box["width"] / 2 + (x - width / 2) * zoom,
            box["y"] + box["height"] / 2 + (y - height / 2) * zoom,
        )

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.saved()

    def click(self, x, y, button="left"):
        self.page.mouse.click(*self.place(x, y), button=button)
        self.saved()

    def drag(self, *points, meanwhile=None):
        self.page.mouse.move(*self.place(*points[0]))
        self.page.mouse.down()
        for point in points[1:]:
            self.page.mouse.move(*self.place(*point), steps=2)
        if meanwhile:
            self.page.keyboard.press(meanwhile)
        self.page.mouse.up()
        self.saved()

    def touch(self, kind, finger, x, y, **more):
        """Browsers' drivers have neither a second finger nor a palm."""
        left, top = self.place(x, y)
        event = {"pointerId": finger, "pointerType": "touch", "clientX": left, "clientY": top}
        self["#stage canvas"].dispatch_event(f"pointer{kind}", event | more)

    def colour(self, x, y):
        """Once the page has drawn again."""
        read = """async (canvas, [x, y]) => {
            await new Promise(requestAnimationFrame);
            const { left, top } = canvas.getBoundingClientRect();
            return [...canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data];
        }"""
        return np.array(self["#stage canvas"].evaluate(read, list(map(float, self.place(x, y)))))

    def listed(self):
        cards = self[".card"].all()
        cards.sort(key=lambda card: [card.bounding_box()[axis] for axis in "yx"])
        return [card.locator("span").text_content() for card in cards]

    @property
    def actions(self):
        return self.session.state()["revision"]


@contextmanager
def editor(browser, inputs, quality="fast", **options):
    options |= {"output": inputs.parent / "out", "quality": quality}
    with coseg.edit(inputs, browser=False, block=False, **options) as running:
        tab = Tab(browser, running.url, running._session)
        yield tab
        tab.page.close()
