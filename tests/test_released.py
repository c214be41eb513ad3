"""A program written against commit bbbbd86 keeps working."""

import json
import re

from icds_core.catalog.entries import load_catalog
from tests.support import released
from tests.support.commands import CHECKOUT

RELEASED = json.loads((CHECKOUT / "tests/data/released.json").read_text())


def test_the_public_functions_keep_their_arguments():
    now = released.signatures()
    for name, parameters in RELEASED["signatures"].items():
        # These two now follow from the other settings, and are the cosine and English where those say nothing.
        parameters = [re.sub("(similarity|language) '(cosine|en)'", r"\1 None", each) for each in parameters]
        assert [each for each in now[name] if each in parameters] == parameters
        assert all(each.startswith("KEYWORD_ONLY") and "_empty" not in each for each in {*now[name]} - {*parameters})


def test_every_command_keeps_its_flags_and_the_catalog_its_names():
    now = released.flags()
    assert {
        command: [each for each in own if each in now[command]] for command, own in RELEASED["flags"].items()
    } == RELEASED["flags"]
    assert set(RELEASED["catalog"]) <= set(load_catalog().names())
