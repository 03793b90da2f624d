import pytest
import wordfreq

from gateway.recall.text.rarity import word_list


@pytest.mark.parametrize("language", ["en", "zh", "ar"])
def test_a_word_list_is_read_as_its_own_package_reads_it(language):
    assert word_list(language) == wordfreq.read_cBpack(wordfreq.available_languages("small")[language])
