"""Reads the console's pages and sends their forms, with no browser."""

import time
from dataclasses import dataclass, field
from html.parser import HTMLParser

from tests.support.cli import eventually

EMPTY = {"input", "meta", "link", "img", "br"}


@dataclass
class Element:
    tag: str = ""
    attributes: dict = field(default_factory=dict)
    children: list = field(default_factory=list)

    @property
    def text(self):
        return " ".join("".join(self._texts()).split())

    def _texts(self):
        for each in self.children:
            gap = "" if isinstance(each, str) or each.tag in ("a", "code", "span", "strong", "time") else " "
            yield from [each] if isinstance(each, str) else [gap, *each._texts(), gap]

    def all(self, tag=None, **attributes):
        found = []
        for each in (each for each in self.children if isinstance(each, Element)):
            if tag in (None, each.tag) and all(each.attributes.get(key) == value for key, value in attributes.items()):
                found.append(each)
            found += each.all(tag, **attributes)
        return found

    def __getitem__(self, id):
        found = self.all(id=id)
        assert len(found) == 1, (id, self.text)
        return found[0]

    def link(self, text):
        return next(each for each in self.all("a") if text in each.text).attributes["href"]

    @property
    def fields(self):
        """What a browser would send for this form."""
        sent = {}
        for each in self.all("input"):
            if each.attributes.get("type") != "checkbox" or "checked" in each.attributes:
                sent[each.attributes["name"]] = each.attributes.get("value", "")
        for each in self.all("select"):
            options = [one.attributes for one in each.all("option")]
            sent[each.attributes["name"]] = next((one for one in options if "selected" in one), options[0])["value"]
        return sent | {each.attributes["name"]: "".join(each.children) for each in self.all("textarea")}


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element()]

    def handle_starttag(self, tag, attributes):
        self.open[-1].children.append(element := Element(tag, dict(attributes)))
        if tag not in EMPTY:
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, text):
        self.open[-1].children.append(text)


def parsed(reply):
    parser = _Parser()
    parser.feed(reply.text)
    page = parser.open[0]
    page.url, page.status = reply.url, reply.status_code
    return page


class Pages:
    def __init__(self, http):
        self.http = http

    def open(self, address, *texts, without="Still loading", **query):
        """The page, once it has loaded and says each of the texts."""
        seen = []

        def look():
            seen[:] = [page := parsed(self.http.get(address, params=query or None))]
            text = page["main"].text
            loading = any(each in text for each in (without, "Still loading", "still being read", "It is reading the"))
            if not loading and all(each in text for each in texts):
                return page
            time.sleep(0.3)
            return None

        try:
            return eventually(look, 90)
        except AssertionError as error:
            raise AssertionError(f"{error}: {seen and seen[0].text}") from None

    def send(self, form, **typed):
        """Takes a form, or the element that holds one."""
        (form,) = [form] if form.tag == "form" else form.all("form")
        return parsed(self.http.post(form.attributes["action"], data=form.fields | typed, follow_redirects=True))

    def form(self, verb, service, **query):
        return self.open(
            "/change", "Show the plan", **{"verb": verb, "account": "local", "service": service.name} | query
        )

    def plan(self, form_page, **typed):
        """The plan, or the form again with its mistakes."""
        return self.open(self.send(form_page["change"], **typed).url)

    def confirm(self, plan):
        """The id of the run."""
        assert [each.text for each in plan.all(role="alert")] == []
        return self.send(plan["confirm"]).url.params["id"]

    def ended(self, id, **query):
        """A run's page, once it shows what came of the run."""
        return self.open("/run", "Took", without="So far", id=id, **query)
