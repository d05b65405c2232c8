"""F6: clearing a list takes constant time, unless its elements hold references."""

from typing import Any, NamedTuple

import numpy as np
import pytest

from claims.jit_folding import lists

ARTICLE = "for a million: number 795 ns, struct 348, string 658,540, struct with a string 1,230,372"
SHORT = 100


class Point(NamedTuple):
    x: float
    y: float


class Label(NamedTuple):
    x: float
    text: str


class Element(NamedTuple):
    item: Any
    blank: Any
    holds_references: bool


ELEMENTS = {
    "number": Element(7, 0, holds_references=False),
    "struct": Element(Point(1.0, 2.0), Point(0.0, 0.0), holds_references=False),
    "string": Element("seven", "", holds_references=True),
    "struct-with-string": Element(Label(1.0, "seven"), Label(0.0, ""), holds_references=True),
}

elements = pytest.mark.parametrize("element", ELEMENTS.values(), ids=ELEMENTS)
sizes = pytest.mark.parametrize("count", [1_000, 3_000, 10_000])


def clearing(jitfold, method, element, count):
    return jitfold.fresh(method, lambda: (lists.filled(element.item, count),))


def check_cost_per_item(jitfold, element, count, call_for):
    further = call_for(count).executed.instructions - call_for(SHORT).executed.instructions
    bound = {"at_least": 1} if element.holds_references else {"exactly": 0}
    jitfold.check("instructions for each further item", further / (count - SHORT), **bound, exact=True)


@pytest.mark.claim("`clear()` visits the items only if they hold references", id="F6", article=ARTICLE)
@elements
@sizes
def test_clear(jitfold, element, count):
    with jitfold.refuted("`clear()` deletes the items one by one", when=not element.holds_references):
        check_cost_per_item(
            jitfold, element, count, lambda n: clearing(jitfold, lists.clear_by_method, element, n)
        )


@pytest.mark.claim("`del items[:]` is far faster if the items hold no references", id="F6", article=ARTICLE)
@pytest.mark.parametrize(("plain", "counted"), [("number", "string"), ("struct", "struct-with-string")])
@sizes
def test_delete_slice(jitfold, plain, counted, count):
    """Not quite constant time, since the storage goes back to the C allocator."""
    fast = clearing(jitfold, lists.clear_by_slice, ELEMENTS[plain], count)
    slow = clearing(jitfold, lists.clear_by_slice, ELEMENTS[counted], count)
    jitfold.check("items left", fast.result + slow.result, exactly=0, exact=True)
    fast.assert_faster_than(slow, by=3)


@pytest.mark.claim("Model: a test of the element type removes the clearing loop", id="F6", article=ARTICLE)
@elements
@sizes
def test_model(jitfold, element, count):
    def call_for(n):
        return jitfold.fresh(
            lists.clear_by_model, lambda: (lists.filled(element.item, n), np.array([n]), element.blank)
        )

    check_cost_per_item(jitfold, element, count, call_for)
