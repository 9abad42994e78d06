import pytest

from fuzzyseg.cli import main


def printed(capsys, *arguments, status=0):
    with pytest.raises(SystemExit) as stop:
        main(list(arguments))
    assert stop.value.code == status
    return capsys.readouterr().out


def test_no_summary_of_a_command_is_cut_short(capsys):
    assert "..." not in printed(capsys, "--help").partition("Commands:")[2]


def test_the_keys_can_be_searched_without_the_manual(capsys):
    found = printed(capsys, "params", "Cloud")
    assert "input.clouds = auto  (auto, keep)" in found and "segment.window" not in found
    assert "segment.window" in printed(capsys, "params")
    printed(capsys, "params", "no such word", status=2)
