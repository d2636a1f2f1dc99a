"""A flipped bit costs at most the work that it touches."""

import pytest

import evowalk


def total(x):
    return abs(x - 1).sum()


def studied(path):
    task = evowalk.objective(total, start=[0.0], sigma=1, minimize=True, vectorized=False)
    search = {"task": task, "max_evaluations": 5}
    return evowalk.study(search=search, replicates=3, seed=0, workers=1, output=path)


def test_a_high_bit_anywhere_in_a_row_costs_no_result(tmp_path):
    table = studied(path := tmp_path / "t.csv")
    whole = path.read_bytes()
    start = whole.index(b"\n1,") + 1
    for at in range(start, whole.index(b"\n2,"), 17):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 128]) + whole[at + 1 :])
        assert studied(path) == table
        assert path.read_bytes() == whole


def test_a_note_in_another_encoding_is_not_taken_for_damage(tmp_path):
    studied(path := tmp_path / "t.csv")
    header, first, *rest = path.read_text().splitlines()
    path.write_text("\n".join([f"{header},note", f"{first},café", *rest]), encoding="cp1252")
    with pytest.raises(evowalk.InputError, match="not UTF-8"):
        studied(path)


@pytest.mark.parametrize("at", [18, 19])
def test_a_checkpoint_whose_header_names_an_unknown_version_is_repaired(tmp_path, at):
    def minimized(count, folder):
        return evowalk.minimize(total, [3.0], 1, seed=0, max_evaluations=count, checkpoint=folder).search

    minimized(40, tmp_path)
    data = bytearray((file := tmp_path / "searches.sqlite").read_bytes())
    data[at] ^= 16
    file.write_bytes(data)
    assert minimized(60, tmp_path) == minimized(60, None)
