"""Driving the dashboard in Chromium."""

ran, broken = [], set()


class Greeting:
    """A mixin for a job with a `text`. It fails while that text is in `broken`."""

    def perform(self):
        if self.text in broken:
            raise (KeyError if self.text == "key" else ValueError)(self.text)
        ran.append(self.text)
        return self.text


def expect(locator):
    from playwright import sync_api

    sync_api.expect.set_options(timeout=60_000)
    return sync_api.expect(locator)


def poll(page):
    """Wind the page's clock on until it asks for fresh data."""
    asked = []
    page.once("request", lambda request: asked.append(request))
    for _ in range(600):
        page.clock.run_for(500)
        if asked:
            return
    raise AssertionError("The page did not poll.")


def button(where, name):
    return where.get_by_role("button", name=name, exact=True)


def lose_answers(page, path, times):
    """The server gets the next requests to `path`, and the page does not hear back."""
    page.route(f"**/api/{path}", lambda route: (route.fetch(), route.abort()), times=times)
