import numpy as np
import polars as pl

from icds_core.evaluation.predicting import bag_numbers


def test_order_and_case_leave_a_bag_the_same_and_repeats_and_marks_do_not():
    texts = ["Dogs bite men.", "men bite dogs .", "dogs bite men", "dogs bite dogs men", "dogs bitemen", "", " "]
    numbers = bag_numbers(pl.Series(texts)).tolist()
    assert [numbers.index(each) for each in numbers] == [0, 0, 2, 3, 4, 5, 5]


def test_the_bags_of_many_texts_are_those_of_their_sorted_words():
    drawn = np.random.default_rng(0).integers(30, size=(120_000, 4)).tolist()
    numbers = bag_numbers(pl.Series([" ".join(f"w{word}" for word in words) for words in drawn])).tolist()
    bags = [tuple(sorted(words)) for words in drawn]
    assert len(set(numbers)) == len(set(bags)) == len(set(zip(numbers, bags, strict=True)))
