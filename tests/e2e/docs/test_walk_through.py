"""The walk-through's commands, run as they stand on the page, show what it says that they do."""

import re

import walk_through

CHAIN = r" 1\. lock stock_lock.*check_stock.*held by reprice.*fetch_price.*pricer.*tape_seek"


def test_the_commands_lead_from_the_symptom_to_a_diff_that_shows_the_fix(tmp_path):
    steps = walk_through.run(tmp_path)

    def output_of(words):
        [output] = [output for command, _, output in steps if words in command]
        return output

    assert not [step for step in steps if step[1] != 0]
    assert re.search(CHAIN, output_of("-o before.wallprof"), re.S)
    assert re.search(r"^(gone|shrank) .* lock stock_lock", output_of("wallprof diff"), re.M)
    for name in walk_through.PICTURES:
        [picture] = tmp_path.glob(f"*/{name}")
        assert "<svg" in picture.read_text() or "<html" in picture.read_text()
