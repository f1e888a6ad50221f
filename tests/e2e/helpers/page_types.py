"""Checks JSON against the page's TypeScript declarations, of which it reads a small subset."""

import re

PLAIN = {"string": (str,), "number": (int, float), "boolean": (bool,), "null": (type(None),)}


class Types:
    """A type is a tuple that starts with its kind. `unseen` has each declared field that no checked
    value has had yet, so that a test can tell that it has covered them all."""

    def __init__(self, path):
        text = re.sub(r"/\*.*?\*/|//[^\n]*", "", path.read_text(), flags=re.DOTALL)
        self.words = re.findall(r'"[^"]*"|\w+|\S', text)[::-1]
        self.named, self.unseen = {}, set()
        while self.words:
            keyword, name = self.words.pop(), self.words.pop()
            if keyword == "type":
                self.expect("=")
                self.named[name] = self.union(name)
                self.expect(";")
            else:
                inherited = self.named[self.words.pop()][1] if self.take("extends") else {}
                self.named[name] = ("object", inherited | self.single(name)[1])

    def take(self, word):
        return self.words[-1] == word and self.words.pop()

    def expect(self, word):
        assert self.take(word), f"expected {word} at {self.words[:-6:-1]}"

    def union(self, owner):
        choices = [self.listed(owner)]
        while self.take("|"):
            choices.append(self.listed(owner))
        return ("union", choices) if len(choices) > 1 else choices[0]

    def listed(self, owner):
        item = self.single(owner)
        while self.take("["):
            self.expect("]")
            item = ("list", item)
        return item

    def members(self, owner, end):
        members = {}
        while not self.take(end):
            name, is_optional = self.words.pop(), self.take("?")
            self.expect(":")
            members[name] = (f"{owner}.{name}", is_optional, self.union(f"{owner}.{name}"))
            self.take(";") or self.take(",")
        return members

    def single(self, owner):
        word = self.words.pop()
        if word == "{":
            members = self.members(owner, "}")
            self.unseen |= {place for place, _, _ in members.values()}
            return ("object", members)
        if word == "[":
            return ("tuple", [kind for _, _, kind in self.members(owner, "]").values()])
        if word == "Record":
            for each in ("<", "string", ","):
                self.expect(each)
            values = self.union(owner)
            self.expect(">")
            return ("record", values)
        return ("literal", word[1:-1]) if word.startswith('"') else ("name", word)

    def faults(self, value, expected, place=""):
        """What doesn't fit, as texts. `expected` is a type, or its name."""
        kind, detail = ("name", expected) if isinstance(expected, str) else expected
        parts = None
        if kind == "name" and detail not in PLAIN:
            return self.faults(value, self.named[detail], place or detail)
        if kind == "union":
            found = [self.faults(value, choice, place) for choice in detail]
            return [] if [] in found else max(found, key=lambda each: len(each[0]))
        if (kind == "name" and type(value) in PLAIN[detail]) or (kind, detail) == (
            "literal",
            value,
        ):
            return []
        if kind == "object" and isinstance(value, dict):
            return self.member_faults(value, detail)
        if kind == "record" and isinstance(value, dict):
            parts = [(each, detail) for each in value.values()]
        elif kind == "list" and isinstance(value, list):
            parts = [(each, detail) for each in value]
        elif kind == "tuple" and isinstance(value, list) and len(value) == len(detail):
            parts = zip(value, detail, strict=True)
        if parts is None:
            return [f"{place} is {value!r:.60}"]
        return [fault for each, own in parts for fault in self.faults(each, own, place)]

    def member_faults(self, value, members):
        found = []
        for name, (place, is_optional, expected) in members.items():
            if name in value:
                self.unseen.discard(place)
                found += self.faults(value[name], expected, place)
            elif not is_optional:
                found.append(f"{place} is missing")
        return found
