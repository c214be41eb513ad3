import math

import wordfreq

from tests.support import toys
from tests.support.commands import icds


def test_a_table_built_to_obey_properties_1_and_2_scores_1_on_both():
    angles = {"gato": 0, "casa": 0.3, "de": 0.8, "agua": 1.9, "perro": 2.4}
    norms = {word: math.sqrt(-math.log(wordfreq.get_frequency_dict("es")[word])) for word in angles}
    toys.write_vectors(
        "es.txt", {word: [norms[word] * math.cos(a), norms[word] * math.sin(a)] for word, a in angles.items()}
    )
    toys.write_pairs("pares.tsv", [("gato", word, 5 - angle) for word, angle in angles.items()] + [("gato", "búho", 0)])
    lines = icds("properties", "--embedder", "es.txt", "--language", "es", "--pairs", "pares.tsv").stdout.splitlines()
    assert [line.split()[-4:] for line in lines[3:5]] == [
        ["1.0000", "1.0000", "5", "9,995"],
        ["1.0000", "1.0000", "5", "1"],
    ]


def test_a_language_with_no_frequencies_does_not_get_anothers(toy):
    assert (
        "no frequencies for the language eu"
        in icds("properties", "--embedder", "vectors.txt", "--language", "eu", fails=True).stderr
    )
